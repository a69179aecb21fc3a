"""Model-label the road users that pipelines/road-users.toml trains on.

python benchmarks/model_labels.py
"""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import hazewatch
from hazewatch.frames.decoding import read_frame
from hazewatch.scoring.labels.locating import require_labels
from hazewatch.scoring.labels.types import Labels
from hazewatch.training.likeness import DETR

DATA, OUT = Path("data"), Path("runs/labels")
CLASSES = ("person", "car", "bus", "truck")
LIKELY, SURE = 0.8, 0.9  # confidences: a frame is used if one of its objects is sure


def label(name: str, photos: Iterable[Path], persons: dict[str, Labels] | None = None) -> None:
    """Write a YOLO set. Where its authors have labelled the `persons`, theirs are used."""
    wanted = CLASSES[1:] if persons else CLASSES
    detr = hazewatch.Pipeline("none", DETR, conf=LIKELY, classes=wanted, size=576)
    images, labels = OUT / name / "images", OUT / name / "labels"
    for folder in (images, labels):
        folder.mkdir(parents=True, exist_ok=True)
    (labels / "classes.txt").write_text("\n".join(CLASSES))
    for photo in photos:
        frame = read_frame(photo)
        found = detr.detect(frame.pixels)
        boxes, classes = found.boxes, found.classes
        if persons:
            theirs = persons[photo.stem]
            boxes, classes = np.vstack([boxes, theirs.boxes]), classes + theirs.classes
        elif not len(found.above(SURE)):
            continue
        corners = (boxes.reshape(-1, 2, 2) / (frame.width, frame.height)).clip(0, 1)
        rows = np.hstack([corners.mean(axis=1), np.ptp(corners, axis=1)])
        lines = (
            f"{CLASSES.index(kind)} {' '.join(f'{share:.4f}' for share in row)}\n"
            for kind, row in zip(classes, rows, strict=True)
        )
        (labels / f"{photo.stem}.txt").write_text("".join(lines))
        photo.copy_into(images)


def is_for_choosing(photo: Path) -> bool:
    """Two fifths of the real fog stay unlabelled, so that weights can be compared on them."""
    return zlib.crc32(photo.as_posix().encode()) % 5 < 2


def main() -> None:
    fog = (DATA / "fog-unlabelled").iterdir()
    label("fog-unlabelled", (photo for photo in fog if not is_for_choosing(photo)))
    people = DATA / "fog-people/train/images"
    label("fog-people", people.iterdir(), require_labels(people, None).frames)
    label("clear-people", (DATA / "clear-people").iterdir())


if __name__ == "__main__":
    main()
