"""Training frames for a detector to look at: not squeezed, and with a camera's faults."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hazewatch.frames.pixels import Pixels, fitted_size
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import HazeMode, TrainSettings
from hazewatch.training.augmentation import around_an_object, further_away, part_of
from hazewatch.training.contrast import with_even_contrast
from hazewatch.training.datasets import Loader, Scene
from hazewatch.training.roads import draw_road_fog
from hazewatch.training.synthesis import Floats, Random, degrade, draw_haze

Size = tuple[int, int]  # width and height

_GRID = 64
_BACKGROUND = 0.1  # its emphasis, where that of an object is 1


def labelled_frame(
    scene: Scene, load: Loader, settings: TrainSettings, random: Random
) -> tuple[Pixels, Labels]:
    """A hazy frame, and its labels in shares of its size."""
    labels = scene.labels
    assert labels
    pixels = load(scene.paths[0])
    pixels = cv2.resize(pixels, draw_size(pixels.shape[1::-1], settings, random))
    if random.random() < 0.5:
        mirrored = labels.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
        pixels, labels = cv2.flip(pixels, 1), replace(labels, boxes=mirrored)
    if not scene.hazy:
        pixels = degrade(draw_haze(random, settings.haze).veil(pixels), random)
    elif random.random() < 0.5:
        pixels = degrade(further_away(pixels, random), random)
    return pixels, labels


def twin_frames(
    scene: Scene, road: bool, load: Loader, size: Size, haze: HazeMode, random: Random
) -> tuple[Pixels, Pixels, Floats]:
    """A hazy frame, what it should look like, and a map of how much each place counts."""
    images, labels = framed(scene, load, size, random, most_zoom=1.9)
    # A camera's faults come before its frame is reduced for the detector.
    recorded = np.multiply(size, random.uniform(1.1, 1.6)).astype(int).tolist()
    images = [cv2.resize(each, recorded) for each in images]
    hazy, clear = images[0], images[-1]
    if not scene.hazy:
        if road and labels and labels.classes and random.random() < 0.6:
            hazy = draw_road_fog(random, labels).veil(clear)
        else:
            hazy = further_away(draw_haze(random, haze).veil(clear), random)
        hazy = degrade(hazy, random)
    elif not scene.clear:
        clear = with_even_contrast(hazy)
        if random.random() < 0.7:
            hazy = further_away(hazy, random)
        if random.random() < 0.4:
            hazy = degrade(hazy, random)
    hazy, clear = cv2.resize(hazy, size), cv2.resize(clear, size)
    across = np.s_[:, :: random.choice([1, -1])]
    return hazy[across], clear[across], emphasis_of(labels)[across]


def framed(
    scene: Scene, load: Loader, shape: Size, random: Random, most_zoom: float
) -> tuple[list[Pixels], Labels | None]:
    """A part of that shape of the scene's images. If it has objects, one is zoomed in on."""
    images, labels = [load(path) for path in scene.paths], scene.labels
    shares = np.divide(shape, images[0].shape[1::-1])
    shares /= shares.max()
    if labels and labels.classes:
        return around_an_object(images, labels, random, shares, most_zoom)
    starts = random.uniform(0, 1 - shares)
    return [part_of(each, starts[::-1], shares[::-1]) for each in images], labels


def emphasis_of(labels: Labels | None) -> Floats:
    """The boxes and a little around them, on a grid over the frame. Without any, it is even."""
    emphasis = np.full((_GRID, _GRID), _BACKGROUND, np.float32)
    for left, top, right, bottom in (labels.boxes * _GRID).astype(int) if labels else ():
        emphasis[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2] = 1
    return emphasis


def draw_size(shape: Sequence[int], settings: TrainSettings, random: Random) -> Size:
    """Near that shape, and at most the detector's size."""
    size = fitted_size(shape[0], shape[1], int(settings.detector_size * random.uniform(0.7, 1)))
    width, height = (max(round(side / 32), 2) * 32 for side in size)
    return width, height
