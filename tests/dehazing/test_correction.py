import weakref

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import in_floats

from hazewatch.dehazing.correction import Correction, Window
from hazewatch.dehazing.generator import apply_fields


def random_case(width, height, dtype=np.uint8, on_luma=False):
    """A correction, pixels, and what the float reference makes of them."""
    random = np.random.default_rng(width * height)
    pixels = random.integers(np.iinfo(dtype).max, size=(height, width, 3)).astype(dtype)
    fields = random.uniform([0.5] * 3 + [-1] * 3, [3] * 3 + [0.2] * 3, (8, 8, 6)).astype(np.float32)
    fields = cv2.GaussianBlur(fields, (0, 0), 1)
    as_tensor = torch.from_numpy(fields).permute(2, 0, 1)[None]
    expected = in_floats(lambda image: apply_fields(as_tensor, image, on_luma), pixels)
    return Correction(fields[..., :3], fields[..., 3:], on_luma), pixels, expected


@given(
    st.integers(1, 400) | st.just(128),
    st.integers(1, 600),
    st.sampled_from([np.uint8, np.uint16]),
    st.booleans(),
)
def test_a_correction_equals_the_float_reference_at_any_size(width, height, dtype, on_luma):
    correction, pixels, expected = random_case(width, height, dtype, on_luma)
    error = np.abs(correction.apply(pixels) - expected)
    assert error.mean() < 0.004 * np.iinfo(dtype).max
    if height < 64 and not on_luma:  # bands are single rows, so nothing is approximated
        assert error.max() < 1


@pytest.mark.parametrize("height", [300, 500, 1500])
def test_a_wide_frame_of_odd_width_is_corrected_in_place_to_its_last_column(height):
    correction, pixels, expected = random_case(2051, height)
    correction.apply(pixels, reuse=True)
    assert np.abs(pixels - expected).mean(axis=0).max() < 1


def test_a_window_is_corrected_as_that_part_of_its_scene():
    correction, pixels, expected = random_case(700, 1500)
    part = np.s_[1000:1400, 333:600]
    corrected = correction.apply(pixels[part], Window(333, 1000, 700, 1500))
    assert np.abs(corrected - expected[part]).mean() < 1


def test_no_frame_stays_in_memory_once_it_is_corrected():
    correction, pixels, _ = random_case(128, 270)  # which needs no padded copy
    frames = weakref.ref(pixels), weakref.ref(correction.apply(pixels).base)
    del pixels
    assert all(frame() is None for frame in frames)


def test_a_read_only_view_is_corrected_like_a_copy():
    correction, pixels, _ = random_case(200, 270)
    pixels.flags.writeable = False
    view = pixels[:, :128]
    assert np.array_equal(correction.apply(view), correction.apply(view.copy()))


def test_a_gain_on_luma_leaves_differences_between_colours_alone():
    correction = Correction(np.full((2, 2, 3), 3, "f4"), np.full((2, 2, 3), -0.8, "f4"), True)
    lamp = np.full((4, 4, 3), (140, 100, 100), np.uint8)  # luma 112, and 3 · 112 − 204 is 132
    assert (correction.apply(lamp) == (160, 120, 120)).all()
