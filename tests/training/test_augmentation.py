import numpy as np
import pytest
from hypothesis import given
from samples import hazed, randoms, scene, street

from hazewatch.scoring.labels.types import Labels
from hazewatch.training.augmentation import around_an_object, at_dusk
from hazewatch.training.contrast import with_even_contrast
from hazewatch.training.roads import draw_road_fog


def cars(*boxes):
    return Labels(np.array(boxes), ("car",) * len(boxes), np.zeros(len(boxes), bool), relative=True)


@given(randoms)
def test_boxes_follow_a_crop(random):
    pixels, boxes = street(cars=3)
    [part], labels = around_an_object([pixels], cars(*np.divide(boxes, [160, 120] * 2)), random)
    assert labels.classes
    for left, top, right, bottom in labels.in_pixels(*part.shape[1::-1]).boxes:
        assert tuple(part[int(top + bottom) // 2, int(left + right) // 2]) == (230, 20, 20)


@given(randoms)
def test_on_a_road_the_smaller_car_is_deeper_in_the_fog(random):
    fog = draw_road_fog(random, cars([0.05, 0.4, 0.35, 0.9], [0.6, 0.45, 0.63, 0.49]))
    side = len(fog.transmission)
    near, far = (
        fog.transmission[int(y * side), int(x * side), 0] for x, y in [(0.2, 0.6), (0.61, 0.47)]
    )
    assert far < near


@given(randoms)
def test_dusk_dims_and_tints_both_images_of_a_pair_alike(random):
    white, grey = at_dusk([np.full((1, 1, 3), level, np.uint8) for level in (240, 120)], random)
    assert white.max() <= 240 and np.ptp(white) > 10
    assert np.abs(white / 2 - grey).max() <= 1


def test_even_contrast_amplifies_faint_detail_but_not_colour():
    faint = hazed(scene(), 0.1)
    even = with_even_contrast(faint)
    assert even.std() > 2.5 * faint.std()
    spread = np.ptp(even, axis=2).mean()
    assert spread == pytest.approx(np.ptp(faint, axis=2).mean(), abs=1)
