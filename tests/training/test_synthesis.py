import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import save, scene, tree, write_coco, write_voc, write_yolo

import hazewatch
from hazewatch.training.synthesis import OPTICAL_DEPTHS, Atmosphere, draw_atmosphere


@pytest.mark.parametrize(("gamma", "expected"), [(1.0, 0.25 * 0.2 + 0.75 * 0.8), (2.0, 0.7)])
def test_the_scattering_model_by_hand(gamma, expected):
    # With gamma 2: the root of 0.25 · 0.2² + 0.75 · 0.8².
    air = Atmosphere(np.full((4, 4, 3), 0.25, "f4"), np.full((4, 4, 3), 0.8, "f4"), gamma)
    assert air.veil(np.full((5, 7, 3), 51, np.uint8)) == pytest.approx(255 * expected, abs=0.51)


@given(st.integers(0, 10_000), st.sampled_from(["light", "medium", "heavy"]))
def test_overhead_haze_is_patchy_blue_and_at_its_stated_level(seed, level):
    low, high = OPTICAL_DEPTHS["overhead"][level]
    air = draw_atmosphere(np.random.default_rng(seed), "overhead", (low, high))
    red, green, blue = -np.log(air.transmission).transpose(2, 0, 1)
    assert low - 1e-4 <= green.mean() <= high + 1e-4
    assert (blue > red).all()
    assert 0 < np.abs(np.diff(green)).mean() < green.std() / 4


@pytest.mark.parametrize(
    ("write", "place"),
    [(write_voc, "annotations"), (write_yolo, "labels"), (write_coco, "images.json")],
)
def test_labels_come_along(foggy_streets, red_cars, write, place):
    images, truth = foggy_streets
    write(images.parent / place, truth)
    hazewatch.synthesize(images, out="made", mode="overhead", level="light")
    summary = hazewatch.detect("made/images", detector=red_cars, map_report=True, settle=0)
    assert summary.comparison.variants[0].mean.objects == 18


def test_the_seed_decides_the_haze(tmp_path):
    save(tmp_path / "in/a.png", scene())
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        hazewatch.synthesize("in", out=out, seed=seed)
    assert tree(tmp_path / "a") == tree(tmp_path / "b") != tree(tmp_path / "c")
