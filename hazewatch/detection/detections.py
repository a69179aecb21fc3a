"""What a detector returns, and what a detector is."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hazewatch.frames.pixels import Pixels

_VOC_NAMES = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


@dataclass(frozen=True)
class Detections:
    """Objects found in one frame."""

    boxes: NDArray[np.float32]  # (n, 4): x_min, y_min, x_max, y_max, in pixels of the upright frame
    confidences: NDArray[np.float32]
    classes: tuple[str, ...]
    corners: NDArray[np.float32] | None = None  # (n, 4, 2), from oriented-box models

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: NDArray) -> Detections:
        return Detections(
            self.boxes[chosen],
            self.confidences[chosen],
            tuple(self.classes[index] for index in np.arange(len(self))[chosen].tolist()),
            None if self.corners is None else self.corners[chosen],
        )

    def above(self, confidence: float) -> Detections:
        return self[self.confidences >= confidence]

    def moved(
        self, scale: tuple[float, float] = (1, 1), shift: tuple[float, float] = (0, 0)
    ) -> Detections:
        """Scaled, then shifted, in x and y."""
        factor, step = np.array(scale, np.float32), np.array(shift, np.float32)
        boxes = (self.boxes.reshape(-1, 2, 2) * factor + step).reshape(-1, 4)
        corners = None if self.corners is None else self.corners * factor + step
        return replace(self, boxes=boxes, corners=corners)

    def within(self, width: int, height: int) -> Detections:
        """Clipped to a frame, without the boxes that leaves empty or that are not numbers."""
        boxes = self.boxes.clip(0, np.array([width, height] * 2, np.float32))
        return replace(self, boxes=boxes)[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 0]

    def outlines(self) -> NDArray[np.float32]:
        """(n, 4, 2): the corners of each box, oriented or not."""
        return outline(self.boxes) if self.corners is None else self.corners

    def packed(self) -> bytes:
        """Boxes, confidences and classes, compactly: a line of JSON, then little-endian floats."""
        names = sorted(set(self.classes))
        indices = [names.index(name) for name in self.classes]
        rows = np.column_stack([self.boxes, self.confidences, indices]).astype("<f4")
        return json.dumps(names).encode() + b"\n" + rows.tobytes()

    @staticmethod
    def unpacked(packed: bytes) -> Detections:
        header, _, numbers = packed.partition(b"\n")
        names, rows = json.loads(header), np.frombuffer(numbers, "<f4").reshape(-1, 6)
        return Detections(
            rows[:, :4], rows[:, 4], tuple(names[int(i)] for i in rows[:, 5].tolist())
        )

    @staticmethod
    def joined(parts: Sequence[Detections]) -> Detections:
        corners = [part.corners for part in parts if part.corners is not None]
        return Detections(
            np.concatenate([np.empty((0, 4), np.float32), *(part.boxes for part in parts)]),
            np.concatenate([np.empty(0, np.float32), *(part.confidences for part in parts)]),
            tuple(name for part in parts for name in part.classes),
            np.concatenate(corners) if corners else None,
        )


def outline(boxes: NDArray) -> NDArray[np.float32]:
    """(…, 4) boxes as (…, 4, 2) corners."""
    return np.ascontiguousarray(boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]], np.float32)


def class_key(name: str) -> str:
    """Names match whatever their case, and whether words are joined by space, - or _."""
    key = " ".join(name.casefold().replace("_", " ").replace("-", " ").split())
    return _VOC_NAMES.get(key, key)


class Detector(Protocol):
    """Safe to call from several threads; a frame's boxes never depend on the other frames."""

    classes: tuple[str, ...]
    size: int  # the longer side of its input: more pixels than this are wasted on it

    def __call__(
        self, frames: Sequence[Pixels], confidence: float, wanted: Sequence[int]
    ) -> list[Detections]:
        """Objects of the `wanted` class indices, at least that confident, in each 8-bit frame."""
