"""Making many training crops out of few images."""

from itertools import compress

import cv2
import numpy as np
from numpy.typing import ArrayLike

from hazewatch.frames.pixels import Pixels
from hazewatch.scoring.labels.types import Labels
from hazewatch.training.synthesis import Random


def vary(
    images: list[Pixels], size: int, random: Random, upright: bool, hard: bool
) -> list[Pixels]:
    """The same part of each image, squeezed square, with the same turn and change of colour."""
    shares = np.minimum(random.uniform(0.3 if hard else 0.5, 1.25, 2), 1)
    starts = random.uniform(0, 1 - shares)
    images = [cv2.resize(part_of(image, starts, shares), (size, size)) for image in images]
    if random.random() < 0.5:
        images = [cv2.flip(image, 1) for image in images]
    if not upright or (hard and random.random() < 0.6):
        turns = int(random.integers(4))
        images = [np.ascontiguousarray(np.rot90(image, turns)) for image in images]
    # Colours change, but greys stay grey, so the haze stays what it was.
    mixing = random.normal(0, 0.15, (3, 3)) + random.uniform(-0.3, 0.3) * np.eye(3)
    mixing = np.eye(3) + mixing - mixing.mean(axis=1, keepdims=True)
    exposure = random.uniform(0.94, 1.02) * (random.lognormal(0, 0.1) if hard else 1)
    return [cv2.transform(image, exposure * mixing) for image in images]


def around_an_object(
    images: list[Pixels],
    labels: Labels,
    random: Random,
    largest: ArrayLike = (1, 1),
    most_zoom: float = 1.9,
) -> tuple[list[Pixels], Labels]:
    """The same part of each image, with one of the objects in it.

    Boxes, before and after, and the `largest` part are in shares of the width and height.
    """
    shares = np.divide(largest, random.uniform(1, most_zoom))
    centre = random.choice(labels.boxes).reshape(2, 2).mean(axis=0)
    start = (centre - shares * random.uniform(0.25, 0.75, 2)).clip(0, 1 - shares)
    whole = (labels.boxes - np.tile(start, 2)) / np.tile(shares, 2)
    boxes = whole.clip(0, 1)
    areas, seen = ((each[:, 2:] - each[:, :2]).prod(axis=1) for each in (whole, boxes))
    kept = seen > 0.25 * areas
    classes = tuple(compress(labels.classes, kept))
    parts = [part_of(image, start[::-1], shares[::-1]) for image in images]
    return parts, Labels(boxes[kept], classes, labels.ignored[kept], relative=True)


def at_dusk(images: list[Pixels], random: Random) -> list[Pixels]:
    """The images in the same dim light: mostly that of the blue hour, else of street lamps."""
    tint = np.array([0.15, 0.55, 1] if random.random() < 0.7 else [1, 0.75, 0.35])
    light = random.uniform(0.5, 1) * tint ** (
        random.uniform(0.4, 1.3) * random.lognormal(0, 0.2, 3)
    )
    return [cv2.transform(image, np.diag(light)) for image in images]


def further_away(hazy: Pixels, random: Random) -> Pixels:
    """Real fog, made thicker with its own airlight."""
    airlight, left = np.percentile(hazy[::8, ::8], 85, axis=(0, 1)), random.uniform(0.3, 0.9)
    return cv2.transform(hazy, np.column_stack([left * np.eye(3), (1 - left) * airlight]))


def part_of(image: Pixels, starts: np.ndarray, shares: np.ndarray) -> Pixels:
    top, left = (starts * image.shape[:2]).astype(int)
    height, width = np.ceil(shares * image.shape[:2]).astype(int)
    return image[top : top + height, left : left + width]
