"""What the refiner learns from: frames as cameras save them, and patches of those."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.frames.pixels import Pixels
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainSettings
from hazewatch.training.augmentation import further_away
from hazewatch.training.contrast import softened, with_bold_objects, with_even_contrast
from hazewatch.training.datasets import Dataset, Loader, Scene
from hazewatch.training.frames import Size
from hazewatch.training.mosaics import mosaic
from hazewatch.training.roads import draw_road_fog
from hazewatch.training.synthesis import Random, degrade, draw_haze


def damaged_frame(
    dataset: Dataset, scene: Scene, load: Loader, settings: TrainSettings, random: Random
) -> tuple[Pixels, Pixels, Labels]:
    """A hazy frame at the detector's size, what it should look like, and its labels."""
    size = settings.detector_size, settings.detector_size * 9 // 16
    poor = random.random() < (0.15 if scene.hazy else 0.6)
    record = _by_a_poor_camera if poor else _by_a_good_camera
    hazy, clear, labels = record(dataset, scene, load, size, random)
    clear = cv2.resize(clear, size)
    if not scene.hazy:
        if dataset.settings.road and labels.classes and random.random() < 0.65:
            haze = draw_road_fog(random, labels)
        else:
            haze = draw_haze(random, settings.haze)
            haze = replace(haze, transmission=haze.transmission * random.uniform(0.4, 1))
        # What fog has erased stays erased, or noise would be amplified to stand in for it.
        # Lamps stay too: they may be all that is seen of a car.
        thinner = replace(haze, glow=0.5 * haze.glow, light=1.0)
        hazy, clear = haze.veil(hazy), thinner.veil(clear, settings.max_gain)
    elif not scene.clear:
        clear = with_even_contrast(clear)
        if random.random() < 0.7:
            hazy = further_away(hazy, random)
    hazy, clear = degrade(hazy, random, poor or random.random() < 0.3), with_bold_objects(clear)
    return cv2.resize(hazy, size), softened(clear) if poor else clear, labels


def patch_corners(
    labels: Labels, size: Size, side: int, count: int, random: Random
) -> NDArray[np.int64]:
    """The left and top of each patch: on the frame's objects, if any, and oftener on larger."""
    centres = random.uniform(0, size, (count, 2))
    if labels.classes:
        boxes = labels.boxes.reshape(-1, 2, 2) * size
        chances = np.sqrt(np.ptp(boxes, axis=1).prod(axis=1)).clip(4, 40)
        centres = random.choice(boxes.mean(axis=1), count, p=chances / chances.sum())
        centres += random.uniform(-0.3, 0.3, (count, 2)) * side
    return (centres - side / 2).clip(0, np.subtract(size, side)).astype(np.int64)


def _by_a_poor_camera(
    dataset: Dataset, scene: Scene, load: Loader, size: Size, random: Random
) -> tuple[Pixels, Pixels, Labels]:
    """No more detail than a detector sees, and often less."""
    # Without labels there are no roads: tiles make what is in a photo as small as on one.
    across = 1 if scene.hazy or scene.labels else int(random.choice([1, 2, 2, 3]))
    scenes = _with_others(scene, dataset, across, random)
    images, labels = mosaic(scenes, load, size, random, most_zoom=(1, 1.9)[random.integers(2)])
    scale = 1 if random.random() < 0.25 else np.exp(random.uniform(-0.25, 0.7))
    recorded = cv2.resize(images[0], None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    return recorded, images[-1], labels


def _by_a_good_camera(
    dataset: Dataset, scene: Scene, load: Loader, size: Size, random: Random
) -> tuple[Pixels, Pixels, Labels]:
    """Up to twice the detector's size: reduced, it is sharp, and its faults are averaged."""
    scale = random.uniform(1.5, 2.1) * random.choice([1, 1, 1, 0.7])
    width, height = int(scale * size[0]), int(scale * size[1])
    across = np.clip(round(width / load(scene.paths[0]).shape[1]), 1, 4)
    most_zoom = 1 if scene.hazy or across == 1 else 1.9
    scenes = _with_others(scene, dataset, across, random)
    images, labels = mosaic(scenes, load, (width, height), random, most_zoom)
    return images[0], images[-1], labels


def _with_others(scene: Scene, dataset: Dataset, across: int, random: Random) -> list[list[Scene]]:
    numbers = random.integers(len(dataset.training), size=(across, across))
    scenes = [[dataset.training[number] for number in row] for row in numbers]
    scenes[0][0] = scene
    return scenes
