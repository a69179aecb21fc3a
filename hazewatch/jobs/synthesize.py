"""`hazewatch synthesize`."""

import os
import zlib
from pathlib import Path

import numpy as np

from hazewatch.archive.folder import RUNS, claimed, default_out, write_run
from hazewatch.errors import FrameError
from hazewatch.files import copy_whole, write_whole
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.encoding import encode_like
from hazewatch.frames.finding import find, find_images, root_of
from hazewatch.parallel import map_on_cores
from hazewatch.scoring.labels.locating import locate_labels, read_labels
from hazewatch.scoring.labels.types import LabelSet
from hazewatch.scoring.labels.yolo import find_names_file
from hazewatch.settings import SynthesizeSettings
from hazewatch.training.synthesis import draw_haze
from hazewatch.watching import Summary, Watcher


def run(settings: SynthesizeSettings, watcher: Watcher) -> Summary:
    out = settings.out or default_out("synthesize", settings.source)
    images = find_images(settings.source, [out, RUNS / "synthesize"])
    annotations = settings.annotations or locate_labels(settings.source)
    labels = read_labels(annotations) if annotations else None

    def haze(name: str) -> FrameError | None:
        random = np.random.default_rng([settings.seed, zlib.crc32(os.fsencode(name))])
        atmosphere = draw_haze(random, settings.mode, settings.level)
        try:
            frame = read_frame(images[name])
            write_whole(out / "images" / name, encode_like(frame, atmosphere.veil(frame.pixels)))
        except FrameError as error:
            return error
        return None

    summary = Summary("synthesize", out)
    with claimed(out, "synthesize", settings.source):
        for done, error in enumerate(map_on_cores(haze, images), 1):
            if error:
                summary.failed += 1
                watcher.problem(str(error))
            watcher.progress("Hazing", done, len(images))
        if labels:
            watcher.note(f"Labels: {labels.path} ({labels.format}), copied along")
            _copy_labels(labels, out)
        summary.totals = {"images": len(images) - summary.failed, "failed": summary.failed}
        write_run(summary, settings, {})
    return summary


def _copy_labels(labels: LabelSet, out: Path) -> None:
    """Into the places where `detect` looks for the labels of out/images."""
    if labels.format == "COCO":
        copy_whole(labels.path, out / "images.json")
        return
    root = root_of(labels.path)
    folder, suffix = ("labels", ".txt") if labels.format == "YOLO" else ("annotations", ".xml")
    for name in [found.name for found in find(labels.path, (suffix,), [out])]:
        copy_whole(root / name, out / folder / name)
    if labels.format == "YOLO":
        names = find_names_file(root)
        copy_whole(names, out / names.name)
