"""Small photos side by side, which make a frame as large and as sharp as a good camera's."""

from itertools import batched

import cv2
import numpy as np

from hazewatch.frames.pixels import Pixels
from hazewatch.scoring.labels.types import Labels
from hazewatch.training.datasets import Loader, Scene
from hazewatch.training.frames import Size, framed
from hazewatch.training.synthesis import Random

_LEVELLING = 0.7  # how far each tile's fog moves towards that of the first


def mosaic(
    scenes: list[list[Scene]], load: Loader, size: Size, random: Random, most_zoom: float
) -> tuple[list[Pixels], Labels]:
    """A square table of scenes, as one of about that size: its images, and its labels in shares."""
    across = len(scenes)
    cell = size[0] // across, size[1] // across
    tiles, boxes, classes = [], [np.empty((0, 4))], list[str]()
    for row, column in np.ndindex(across, across):
        images, labels = framed(scenes[row][column], load, size, random, most_zoom)
        tiles.append([_resized(image, cell) for image in images])
        if labels:
            boxes.append((labels.boxes + [column, row] * 2) / across)
            classes += labels.classes
    if not scenes[0][0].clear:
        level = np.array(cv2.mean(tiles[0][0]))
        tiles = [[cv2.add(fog, tuple(_LEVELLING * (level - cv2.mean(fog))))] for [fog] in tiles]
    images = [_joined(side, across) for side in zip(*tiles, strict=True)]
    ignored = np.zeros(len(classes), np.bool_)
    return images, Labels(np.vstack(boxes), tuple(classes), ignored, relative=True)


def _resized(image: Pixels, size: Size) -> Pixels:
    method = cv2.INTER_AREA if image.shape[1] > size[0] else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=method)


def _joined(tiles: tuple[Pixels, ...], across: int) -> Pixels:
    return np.vstack([np.hstack(row) for row in batched(tiles, across)])
