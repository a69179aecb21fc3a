"""Ultralytics YOLO on the fast runtime, with the same letterbox and suppression as stock."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.detection.detections import Detections
from hazewatch.frames.pixels import Pixels, fitted_size
from hazewatch.runtime import Blueprint, open_network
from hazewatch.settings import Device
lazy from hazewatch.detection.yolo_network import Candidates, has_yolo_head, load_yolo

MAX_OVERLAP = 0.7
MAX_DETECTIONS = 1000  # in one frame or tile
_PADDING = (114, 114, 114)


class OtherHead(Exception):
    """The model is one that only Ultralytics' own predictor can run."""


class _Letterbox:
    """A frame resized to a long side, and centred in the next multiples of a stride."""

    def __init__(self, width: int, height: int, long_side: int, stride: int) -> None:
        self._full, self._size = (width, height), fitted_size(width, height, long_side)
        spare_x, spare_y = (-length % stride for length in self._size)
        self._left, self._top = spare_x // 2, spare_y // 2
        self._border = self._top, spare_y - self._top, self._left, spare_x - self._left

    def fit(self, frame: Pixels) -> Pixels:
        resized = cv2.resize(frame, self._size)
        return cv2.copyMakeBorder(resized, *self._border, cv2.BORDER_CONSTANT, value=_PADDING)

    def undo(self, found: Detections) -> Detections:
        scale = self._full[0] / self._size[0], self._full[1] / self._size[1]
        return found.moved(shift=(-self._left, -self._top)).moved(scale).within(*self._full)


class Yolo:
    def __init__(self, path: Path, device: Device, size: int | None) -> None:
        def build() -> tuple:
            yolo = load_yolo(path)
            if not has_yolo_head(yolo) or (module := Candidates(yolo)).facts["final"]:
                raise OtherHead
            return module, module.facts

        code = tuple(map(Path(__file__).with_name, ("yolo_network.py", "sparse_head.py")))
        self._network = open_network(Blueprint(path, code, build, half=True, scalars=1), device)
        facts = self._network.facts
        self.classes = tuple(facts["classes"])
        self._stride, self._oriented = facts["stride"], facts["oriented"]
        self.size: int = -(-(size or facts["size"]) // self._stride) * self._stride

    def __call__(
        self, frames: Sequence[Pixels], confidence: float, wanted: Sequence[int]
    ) -> list[Detections]:
        fits = [_Letterbox(f.shape[1], f.shape[0], self.size, self._stride) for f in frames]
        outputs = self._network(map(_Letterbox.fit, fits, frames, strict=True), confidence)
        return [
            letterbox.undo(self._suppress(rows, confidence, wanted))
            for letterbox, rows in zip(fits, outputs, strict=True)
        ]

    def _suppress(self, rows: NDArray, confidence: float, wanted: Sequence[int]) -> Detections:
        scores = rows[4 : 4 + len(self.classes)]
        best = scores.max(axis=0)
        likely = np.flatnonzero(best >= confidence)
        indices = scores[:, likely].argmax(axis=0)
        chosen = np.isin(indices, wanted)
        likely, indices = likely[chosen], indices[chosen]
        centres, sizes, confidences = rows[:2, likely].T, rows[2:4, likely].T, best[likely]
        corners = None
        if self._oriented:
            rectangles = list(
                zip(centres, sizes, np.degrees(rows[-1, likely]).tolist(), strict=True)
            )
            apart = 4.0 * self.size  # moves classes away from each other
            spread = [
                (c + i * apart, s, a) for (c, s, a), i in zip(rectangles, indices, strict=True)
            ]
            kept = cv2.dnn.NMSBoxesRotated(spread, confidences, 0, MAX_OVERLAP)
        else:
            boxes = np.hstack([centres - sizes / 2, sizes])
            kept = cv2.dnn.NMSBoxesBatched(boxes, confidences, indices, 0, MAX_OVERLAP)
        kept = np.array(kept, int)[:MAX_DETECTIONS]
        low, high = centres[kept] - sizes[kept] / 2, centres[kept] + sizes[kept] / 2
        if self._oriented:
            corners = np.array([cv2.boxPoints(rectangles[k]) for k in kept], "f4").reshape(-1, 4, 2)
            low, high = corners.min(axis=1), corners.max(axis=1)
        classes = tuple(self.classes[index] for index in indices[kept].tolist())
        return Detections(np.hstack([low, high]), confidences[kept], classes, corners)
