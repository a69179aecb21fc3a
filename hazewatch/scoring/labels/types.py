"""Ground truth, whatever format it came in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hazewatch.detection.detections import class_key
from hazewatch.errors import HazewatchError

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Labels:
    """The objects in one frame."""

    boxes: NDArray[np.float64]  # (n, 4): x_min, y_min, x_max, y_max
    classes: tuple[str, ...]  # as class_key spells them
    ignored: NDArray[np.bool_]  # COCO crowds and VOC difficult objects: neither hit nor missed
    relative: bool = False  # boxes are shares of the frame's size, not pixels
    size: tuple[int, int] | None = None  # width and height, where the labels state them

    @staticmethod
    def of(
        objects: Sequence[tuple[str, Box, bool]],
        where: str,
        relative: bool = False,
        size: tuple[int, int] | None = None,
    ) -> Labels:
        boxes = np.array([box for _, box, _ in objects], np.float64).reshape(-1, 4)
        broken = ~np.isfinite(boxes).all(axis=1) | (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
        if broken.any():
            raise HazewatchError(
                f"{where}: the box {boxes[broken][0].tolist()} is inside out or NaN"
            )
        classes = tuple(class_key(name) for name, _, _ in objects)
        ignored = np.array([ignore for _, _, ignore in objects], bool)
        return Labels(boxes, classes, ignored, relative, size)

    def in_pixels(self, width: int, height: int) -> Labels:
        boxes = self.boxes * ([width, height] * 2) if self.relative else self.boxes
        return Labels(boxes, self.classes, self.ignored, size=self.size)


@dataclass(frozen=True)
class LabelSet:
    """Labels by the name that the format gives the image: a path, with or without its suffix."""

    path: Path
    format: str
    frames: dict[str, Labels]
    image_ids: dict[str, int | str] = field(default_factory=dict)  # COCO's own
    category_ids: dict[str, int] = field(default_factory=dict)
