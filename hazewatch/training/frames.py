"""Training frames for a detector to look at: in their own shape, and with a camera's faults."""

from dataclasses import replace

import cv2
import numpy as np

from hazewatch.frames.pixels import Pixels, fitted_size
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainSettings
from hazewatch.training.augmentation import around_an_object, further_away
from hazewatch.training.contrast import with_even_contrast
from hazewatch.training.datasets import Loader, Scene
from hazewatch.training.roads import draw_road_fog
from hazewatch.training.synthesis import Floats, Random, degrade, draw_haze

_GRID = 64
_BACKGROUND = 0.1  # its emphasis, where that of an object is 1


def labelled_frame(
    scene: Scene, load: Loader, settings: TrainSettings, random: Random
) -> tuple[Pixels, Labels]:
    """A hazy frame, and its labels in shares of its size."""
    labels = scene.labels
    assert labels
    [pixels] = _at_detector_size([load(scene.paths[0])], settings, random)
    if random.random() < 0.5:
        mirrored = labels.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
        pixels, labels = cv2.flip(pixels, 1), replace(labels, boxes=mirrored)
    if not scene.hazy:
        pixels = degrade(draw_haze(random, settings.haze).veil(pixels), random)
    elif random.random() < 0.5:
        pixels = degrade(further_away(pixels, random), random)
    return pixels, labels


def twin_frames(
    scene: Scene, road: bool, load: Loader, settings: TrainSettings, random: Random
) -> tuple[Pixels, Pixels, Floats]:
    """A hazy frame, what it should look like, and a map of how much each place counts."""
    images, labels = [load(path) for path in scene.paths], scene.labels
    if len(images) == 1 and labels and labels.classes:
        part, labels = around_an_object(images[0], labels, random)
        images = [cv2.resize(part, images[0].shape[1::-1])]
    hazy, clear = images[0], images[-1]
    if not scene.hazy:
        if road and labels and labels.classes and random.random() < 0.6:
            hazy = draw_road_fog(random, labels).veil(clear)
        else:
            hazy = further_away(draw_haze(random, settings.haze).veil(clear), random)
        hazy = degrade(hazy, random)
    elif not scene.clear:
        clear = with_even_contrast(hazy)
        if random.random() < 0.7:
            hazy = further_away(hazy, random)
        if random.random() < 0.4:
            hazy = degrade(hazy, random)
    hazy, clear = _at_detector_size([hazy, clear], settings, random)
    across = np.s_[:, :: random.choice([1, -1])]
    return hazy[across], clear[across], _emphasis(labels)[across]


def _emphasis(labels: Labels | None) -> Floats:
    """The boxes and a little around them, on a grid over the frame. Without any, it is even."""
    emphasis = np.full((_GRID, _GRID), _BACKGROUND, np.float32)
    for left, top, right, bottom in (labels.boxes * _GRID).astype(int) if labels else ():
        emphasis[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2] = 1
    return emphasis


def _at_detector_size(
    images: list[Pixels], settings: TrainSettings, random: Random
) -> list[Pixels]:
    height, width = images[0].shape[:2]
    size = fitted_size(width, height, int(settings.detector_size * random.uniform(0.7, 1)))
    return [cv2.resize(each, [max(round(n / 32), 2) * 32 for n in size]) for each in images]
