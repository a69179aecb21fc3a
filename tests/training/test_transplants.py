import numpy as np
from hypothesis import given
from samples import hazed, randoms, scene

from hazewatch.training.transplants import drifted, measure_haze, with_wisps


def test_measured_haze_lays_itself_over_another_scene():
    haze = measure_haze(hazed(scene(0), 0.4), scene(0))
    assert np.abs(haze.apply(scene(1)) - hazed(scene(1), 0.4).astype(int)).mean() < 2


@given(randoms)
def test_drifting_changes_the_thickness_and_not_the_airlight(random):
    haze = drifted(measure_haze(hazed(scene(), 0.4), scene()), random)
    assert haze.gain.std() > 0 and abs(haze.gain - 0.4).max() > 0.001
    assert np.abs(haze.apply(np.full((32, 32, 3), 205, np.uint8)) - 205.0).max() < 4


def test_wisps_add_fine_detail_and_keep_the_overall_haze():
    haze = measure_haze(hazed(scene(), 0.4), scene())
    black = np.zeros((128, 128, 3), np.uint8)
    even = haze.apply(black).astype(int)
    wispy = np.array(
        [with_wisps(haze, np.random.default_rng(n)).apply(black) for n in range(20)], int
    )
    assert np.abs(np.diff(even, axis=1)).mean() < 0.2
    assert np.abs(np.diff(wispy, axis=2)).mean() > 1
    assert np.abs(wispy.mean(axis=(1, 2, 3)) - even.mean()).max() < 8
