"""`hazewatch demo`."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from hazewatch.archive.folder import RUNS, claimed, write_run
from hazewatch.detection.drawing import draw
from hazewatch.detection.loading import DownloadError, locate_detector
from hazewatch.files import copy_whole, write_whole
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.encoding import encode_jpeg
from hazewatch.frames.pixels import shrink
from hazewatch.jobs import detect
from hazewatch.pipeline import Pipeline
from hazewatch.settings import DemoSettings, DetectSettings
from hazewatch.training.synthesis import draw_atmosphere
from hazewatch.watching import Summary, Watcher

FALLBACK_DETECTOR = "facebook/detr-resnet-50"
REMARK = "The haze here is synthetic, added to the sample photos that ship with Ultralytics."
# A morning on which fog rolls in and lifts: the optical depth at each hour.
_MORNING = {5: 0.01, 6: 2.2, 7: 3.6, 8: 3.0, 9: 1.2, 10: 0.01}
_CONFIDENCE = 0.6  # DETR is sure of much that is not there
_WORST_HOUR = max(_MORNING, key=_MORNING.__getitem__)


def run(settings: DemoSettings, watcher: Watcher) -> Summary:
    detector = settings.detector or _available_detector(watcher)
    watcher.note(REMARK)
    ultralytics = find_spec("ultralytics")
    assert ultralytics and ultralytics.origin
    photos = Path(ultralytics.origin).with_name("assets")
    summary = Summary("demo", settings.out or RUNS / "demo")
    out = summary.out
    with claimed(out, "demo", photos, moved=True):  # the photos move with the environment
        pipeline = Pipeline("detect", detector, conf=_CONFIDENCE, device=settings.device)
        raw = Pipeline("none", detector, conf=_CONFIDENCE, device=settings.device)
        for_people = Pipeline("view", device=settings.device)
        for photo in sorted(photos.glob("*.jpg")):
            clear = shrink(read_frame(photo).pixels, 960)
            for hour, depth in _MORNING.items():
                atmosphere = draw_atmosphere(np.random.default_rng(4), "ground", (depth, depth))
                hazy = atmosphere.veil(clear)
                path = out / "frames" / photo.stem / f"2026-01-15_{hour:02}00.jpg"
                write_whole(path, encode_jpeg(hazy))
                if hour == _WORST_HOUR:
                    before, after = raw.detect(hazy), pipeline.detect(hazy)
                    sides = [(hazy, before), (for_people.dehaze(hazy), after)]
                    picture = np.hstack([draw(pixels, found) for pixels, found in sides])
                    write_whole(out / f"{photo.stem}-before-after.jpg", encode_jpeg(picture))
                    counts = {"found in haze": len(before), "found after dehazing": len(after)}
                    summary.rows.append({"picture": f"{photo.stem}-before-after.jpg"} | counts)
        chain = DetectSettings(
            source=out / "frames",
            out=out / "results",
            detector=detector,
            device=settings.device,
            conf=_CONFIDENCE,
            settle=0,
        )
        # An earlier demo's results may be those of another detector.
        shutil.rmtree(out / "results", ignore_errors=True)
        summary.totals = detect.run(chain, watcher, REMARK).totals
        copy_whole(out / "results" / "report.html", out / "report.html")
        write_run(summary, settings, {})
    return summary


def _available_detector(watcher: Watcher) -> str:
    try:
        locate_detector(DetectSettings.detector)
    except DownloadError:
        watcher.note(f"{DetectSettings.detector} cannot be downloaded; using {FALLBACK_DETECTOR}.")
        return FALLBACK_DETECTOR
    return DetectSettings.detector
