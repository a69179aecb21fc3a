"""Whole processes under the clock, and frames to feed them."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import cv2

from hazewatch.settings import SHIPPED_WEIGHTS

BIN = Path(sys.executable).parent
FOG = Path("data/fog-traffic")
SCRATCH = tempfile.TemporaryDirectory()
ENVIRONMENT = os.environ | {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "0",
    "YOLO_CONFIG_DIR": SCRATCH.name,
    "OPENVINO_TELEMETRY_OPTOUT": "1",
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak


def measure(*command: object) -> Cost:
    # GNU time forks from a small process; a child of this one would inherit its peak.
    report = Path(SCRATCH.name, "peak")
    wrapped = ["time", "-f", "%M", "-o", report, *map(str, command)]
    start = time.perf_counter()
    subprocess.run(wrapped, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
    return Cost(time.perf_counter() - start, int(report.read_text()) / 1024)


def hazewatch(*arguments: object) -> Cost:
    return measure(BIN / "hazewatch", *arguments, "--quiet")


def export_networks(yolo: object) -> None:
    """The first run with a network exports it; the tables time later ones."""
    [(frame, _)] = fog_frames((640, 480), 1)
    for weights in SHIPPED_WEIGHTS:
        hazewatch("detect", frame, "--detector", yolo, "--dehazer", weights, "--out", empty())


def empty(name: str = "out") -> Path:
    folder = Path(SCRATCH.name, name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def fog_frames(
    size: tuple[int, int], count: int, name: str = "{:06}.jpg"
) -> list[tuple[Path, Path]]:
    """The fog photos that get corrected, resized and repeated: each frame, and its original."""
    from hazewatch.dehazing.haze_index import judge_haze
    from hazewatch.frames.pixels import thumbnail_of

    resized = Path(SCRATCH.name, f"{size}")
    if not resized.exists():
        resized.mkdir()
        for photo in sorted((FOG / "images").iterdir()):
            pixels = cv2.resize(cv2.imread(photo), size, interpolation=cv2.INTER_CUBIC)
            if judge_haze(thumbnail_of(pixels[..., ::-1])).strength:
                cv2.imwrite(resized / photo.name, pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])
                os.utime(resized / photo.name, (0, 0))  # long since uploaded
    photos, folder = sorted(resized.iterdir()), empty("set/images")
    frames = [
        (folder / name.format(number), photos[number % len(photos)]) for number in range(count)
    ]
    for frame, photo in frames:
        frame.parent.mkdir(parents=True, exist_ok=True)
        frame.hardlink_to(photo)
    return frames
