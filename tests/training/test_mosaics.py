from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import randoms

from hazewatch.scoring.labels.types import Labels
from hazewatch.training.datasets import Scene
from hazewatch.training.mosaics import mosaic


def square_on_black(path):
    pixels = np.zeros((90, 160, 3), np.uint8)
    pixels[36:63, 48:80] = int(path.name)
    return pixels


def flat(path):
    return np.full((90, 160, 3), int(path.name), np.uint8)


@given(st.integers(1, 4), randoms)
def test_each_label_stays_on_its_object_in_both_images(across, random):
    def scene(level):
        box = np.array([[0.3, 0.4, 0.5, 0.7]])
        labels = Labels(box, (str(level),), np.zeros(1, bool), relative=True)
        return Scene(Path(str(level)), Path(str(level + 1)), labels)

    scenes = [[scene(40 * y + 10 * x + 10) for x in range(across)] for y in range(across)]
    (hazy, clear), labels = mosaic(scenes, square_on_black, (384, 216), random, most_zoom=1.9)
    assert hazy.shape == clear.shape == (216, 384, 3) and len(labels.classes) == across**2
    centres = labels.boxes.reshape(-1, 2, 2).mean(axis=1) * (384, 216)
    for (x, y), name in zip(centres.astype(int), labels.classes, strict=True):
        assert (clear[y, x, 0], hazy[y, x, 0]) == (int(name), int(name) + 1)


def test_tiles_of_real_fog_move_towards_one_level():
    light, dark = (Scene(None, Path(level), None) for level in ("200", "100"))
    [fog], labels = mosaic([[light, dark]] * 2, flat, (64, 36), np.random.default_rng(0), 1)
    assert (fog[:, :32] == 200).all() and (fog[:, 32:] == 170).all() and not labels.classes
