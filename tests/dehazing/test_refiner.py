import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from samples import hazed, in_floats, scene
from torch.nn import functional as F

from hazewatch.dehazing.correction import Window
from hazewatch.dehazing.dehazer import open_dehazer
from hazewatch.dehazing.generator import Generator
from hazewatch.dehazing.layers import luma
from hazewatch.dehazing.refinement import Refinement
from hazewatch.dehazing.refiner import Refiner
from hazewatch.dehazing.weights import open_weights
from hazewatch.frames.pixels import thumbnail_of


@pytest.fixture(scope="module")
def refine():
    return Refinement(open_weights("detect"), "cpu")


@pytest.fixture(scope="module")
def refiner():
    return open_weights("detect").load().refiner


def test_an_untrained_refiner_only_pales_colours_at_any_size():
    image = torch.rand(2, 3, 37, 50)
    refined = Refiner()(image)
    assert torch.allclose(luma(refined), luma(image), atol=1e-6)
    assert torch.allclose(refined.diff(dim=1), 0.35 * image.diff(dim=1), atol=1e-6)


def test_the_first_waves_join_into_the_smooth_picture_that_they_were_split_from():
    refiner, places = Refiner(), torch.arange(64.0)
    picture = (torch.sin(places / 3)[:, None] * torch.cos(places / 2))[None, None]
    joined = F.pixel_shuffle(refiner.join(refiner.split(picture)), 4)
    assert torch.allclose(joined[..., 6:-6, 6:-6], picture[..., 4:-4, 4:-4], atol=0.08)


@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from([np.uint8, np.uint16]))
def test_refinement_equals_the_float_network_at_any_size(refine, refiner, width, height, dtype):
    level = np.iinfo(dtype).max // 255
    pixels = hazed(scene(width, width, height), 0.6).astype(dtype) * dtype(level)
    assert np.abs(refine(pixels.copy(), 1) - in_floats(refiner, pixels)).max() < level


def test_refinement_fades_in(refine):
    pixels = hazed(scene(), 0.5)
    none, half, full = (refine(pixels.copy(), each) - pixels.astype(int) for each in (0, 0.5, 1))
    assert not none.any() and np.abs(full).mean() > 10
    assert np.abs(half - full / 2).mean() < 0.5


def test_a_detector_sees_the_same_whether_a_frame_is_reduced_before_or_after(refine):
    large = cv2.GaussianBlur(hazed(scene(width=1920, height=1080), 0.5), (0, 0), 2)
    before = refine(cv2.resize(large, (640, 360)), 1)
    assert cv2.absdiff(cv2.resize(refine(large, 1), (640, 360)), before).mean() < 0.5


def test_tiles_are_refined_like_the_whole_frame_and_the_callers_pixels_stay():
    dehazer, hazy = open_dehazer("detect"), hazed(scene())
    [plan] = dehazer.plan([thumbnail_of(hazy)])
    halves = [dehazer.apply(plan, hazy[:, x : x + 80], Window(x, 0, 160, 120)) for x in (0, 80)]
    assert cv2.absdiff(np.hstack(halves), plan.correction.apply(hazy)).mean() > 5
    assert cv2.absdiff(np.hstack(halves), dehazer.apply(plan, hazy)).mean() < 2
    assert np.array_equal(hazy, hazed(scene()))


def test_weights_of_format_1_open_without_a_refiner():
    header = json.dumps({"format": 1, "preset": "luma", "width": 4, "texture": False})
    save_file(Generator("luma", 4).state_dict(), "old", {"hazewatch": header})
    assert open_weights("old").load().refiner is None
