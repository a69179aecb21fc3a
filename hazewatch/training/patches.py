"""What the refiner learns from: frames as a poor camera saves them, and patches of those."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.frames.pixels import Pixels
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainSettings
from hazewatch.training.augmentation import further_away
from hazewatch.training.contrast import with_bold_objects, with_even_contrast
from hazewatch.training.datasets import Dataset, Loader, Scene
from hazewatch.training.frames import Size, framed
from hazewatch.training.roads import draw_road_fog
from hazewatch.training.synthesis import Random, degrade, draw_haze


def damaged_frame(
    dataset: Dataset, scene: Scene, load: Loader, settings: TrainSettings, random: Random
) -> tuple[Pixels, Pixels, Labels | None]:
    """A hazy frame at the detector's size, what it should look like, and its labels."""
    size = settings.detector_size, settings.detector_size * 9 // 16
    images, labels = framed(scene, load, size, random, most_zoom=(1, 1.9)[random.integers(2)])
    if not (scene.hazy or labels):
        images = [_collage(images[0], dataset, load, size, random)]
    # Most cameras record more pixels than a detector sees, which averages their faults.
    scale = 1 if random.random() < 0.25 else np.exp(random.uniform(-0.25, 0.7))
    recorded = np.multiply(size, scale).astype(int).tolist()
    hazy = cv2.resize(images[0], recorded, interpolation=cv2.INTER_CUBIC)
    clear = cv2.resize(images[-1], size, interpolation=cv2.INTER_CUBIC)
    if not scene.hazy:
        if dataset.settings.road and labels and labels.classes and random.random() < 0.65:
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
    return cv2.resize(degrade(hazy, random, worst=True), size), with_bold_objects(clear), labels


def patch_corners(
    labels: Labels | None, size: Size, side: int, count: int, random: Random
) -> NDArray[np.int64]:
    """The left and top of each patch: on the frame's objects, if any, and oftener on larger."""
    centres = random.uniform(0, size, (count, 2))
    if labels and labels.classes:
        boxes = labels.boxes.reshape(-1, 2, 2) * size
        chances = np.sqrt(np.ptp(boxes, axis=1).prod(axis=1)).clip(4, 40)
        centres = random.choice(boxes.mean(axis=1), count, p=chances / chances.sum())
        centres += random.uniform(-0.3, 0.3, (count, 2)) * side
    return (centres - side / 2).clip(0, np.subtract(size, side)).astype(np.int64)


def _collage(first: Pixels, dataset: Dataset, load: Loader, size: Size, random: Random) -> Pixels:
    """Photos side by side, so that what is in them is as small as on a road."""
    count = int(random.choice([1, 2, 2, 3]))
    others = random.integers(len(dataset.training), size=count**2 - 1)
    photos = [first, *(framed(dataset.training[n], load, size, random, 1)[0][0] for n in others)]
    cell = size[0] // count, size[1] // count
    cells = [cv2.resize(each, cell, interpolation=cv2.INTER_AREA) for each in photos]
    return np.vstack([np.hstack(cells[row::count]) for row in range(count)])
