"""Small inputs that the tests make for themselves."""

import csv
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import strategies as st
from PIL import Image

from hazewatch.detection.detections import Detections

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
BUS = Path(find_spec("ultralytics").origin).with_name("assets") / "bus.jpg"
COMMAND = [sys.executable, "-m", "hazewatch"]
LONG_AGO = 1_700_000_000
on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)

randoms = st.integers(0, 10_000).map(np.random.default_rng)


def scene(seed=0, width=160, height=120):
    """A clear picture with strong contrast, in every colour but red."""
    random = np.random.default_rng(seed)
    cells = random.choice([5, 40, 130, 220], (12, 16, 1)) * random.uniform(0.7, 1, (12, 16, 3))
    cells[..., 0] = cells.min(axis=2)
    return cv2.resize(cells.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)


def street(seed=0, cars=2):
    """A scene with red cars in it, and their boxes."""
    pixels, random = scene(seed), np.random.default_rng(seed)
    boxes = [
        (10 + 50 * n, y, 40 + 50 * n, y + 20) for n, y in enumerate(random.integers(5, 90, cars))
    ]
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = (230, 20, 20)
    return pixels, [tuple(map(int, box)) for box in boxes]


def hazed(pixels, transmission=0.3):
    return (pixels * transmission + 205 * (1 - transmission)).round().astype(np.uint8)


def in_floats(function, pixels):
    top = np.iinfo(pixels.dtype).max
    image = torch.from_numpy(pixels.astype(np.float32) / top).permute(2, 0, 1)[None]
    with torch.no_grad():
        return function(image)[0].permute(1, 2, 0).clamp(0, 1).numpy() * top


def save(path, pixels, **options):
    """Write an image that looks old enough to have finished uploading."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return aged(path)


def aged(path, seconds=0):
    os.utime(path, (LONG_AGO + seconds, LONG_AGO + seconds))
    return path


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return aged(path)


def hazy_folder(folder, count=3):
    for number in range(count):
        save(folder / f"{number:04}.jpg", hazed(scene(number)))
    return folder


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tree(folder):
    """Every visible result but the two that hold times."""
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in files
        if path.name not in ("run.json", "ledger.sqlite")
    }


def process(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


def found(*objects):
    """Detections from (class, confidence, box) triples."""
    boxes = np.array([box for _, _, box in objects], np.float32).reshape(-1, 4)
    confidences = np.array([confidence for _, confidence, _ in objects], np.float32)
    return Detections(boxes, confidences, tuple(name for name, _, _ in objects))


class RedCars:
    """A detector of dark red patches, which haze defeats as it does a real one."""

    classes, size = ("person", "car"), 160

    def __call__(self, frames, confidence, wanted):
        return [self._find(frame).above(confidence if 1 in wanted else 2) for frame in frames]

    def _find(self, frame):
        redness = frame[..., 0].astype(int) - frame[..., 1:].max(axis=2)
        dark_red = (redness > 15) & (frame[..., 1] < 130)  # the refiner pales colours
        _, _, patches, _ = cv2.connectedComponentsWithStats(dark_red.astype(np.uint8))
        boxes = [(x, y, x + w, y + h) for x, y, w, h, area in patches[1:] if area > 12]
        return found(*(("car", 0.9, box) for box in boxes))


def write_voc(folder, truth):
    """`truth` gives, for each image's name, its (class, box) pairs."""
    for name, objects in truth.items():
        body = "".join(
            f"<object><name>{kind}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            for kind, (x, y, x2, y2) in objects
        )
        put((folder / name).with_suffix(".xml"), f"<annotation>{body}</annotation>")
    return folder


def write_yolo(folder, truth, size=(160, 120)):
    names = sorted({kind for objects in truth.values() for kind, _ in objects})
    put(folder / "classes.txt", "\n".join(names))
    w, h = size
    for name, objects in truth.items():
        lines = [
            f"{names.index(kind)} {(x + x2) / 2 / w} {(y + y2) / 2 / h} "
            f"{(x2 - x) / w} {(y2 - y) / h}"
            for kind, (x, y, x2, y2) in objects
        ]
        put((folder / name).with_suffix(".txt"), "\n".join(lines))
    return folder


def write_coco(path, truth):
    """As some published sets are: ids from 0, no `info`, and class ids of their own."""
    ids = {kind: 70 + n for n, kind in enumerate(sorted({k for o in truth.values() for k, _ in o}))}
    boxes = [
        {"image_id": 10 * number, "category_id": ids[kind], "bbox": [x, y, x2 - x, y2 - y]}
        for number, objects in enumerate(truth.values())
        for kind, (x, y, x2, y2) in objects
    ]
    coco = {
        "images": [{"id": 10 * number, "file_name": name} for number, name in enumerate(truth)],
        "categories": [{"id": number, "name": kind} for kind, number in ids.items()],
        "annotations": [box | {"id": n, "iscrowd": 0, "area": 1} for n, box in enumerate(boxes)],
    }
    return put(path, json.dumps(coco))
