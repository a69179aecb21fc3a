import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import randoms

from hazewatch.scoring.labels.types import Labels
from hazewatch.training.contrast import softened, with_bold_objects
from hazewatch.training.patches import patch_corners


@given(st.floats(0, 0.98), st.floats(0, 0.98), randoms)
def test_patches_lie_in_the_frame_and_hold_its_object(left, top, random):
    box = np.array([[left, top, left + 0.02, top + 0.02]])
    labels = Labels(box, ("car",), np.zeros(1, bool), relative=True)
    corners = patch_corners(labels, (640, 360), 128, 5, random)
    assert (corners >= 0).all() and (corners + 128 <= (640, 360)).all()
    near, far = box.reshape(2, 2) * (640, 360)
    assert (corners <= near).all() and (far <= corners + 128).all()


def test_the_softened_bold_look_is_darker_and_raises_a_faint_car_more_than_noise():
    fog = np.full((128, 128, 3), 150, np.uint8)
    fog[56:72, 56:72] = 140
    fog[:24:2, :24:2] = 140
    bold = softened(with_bold_objects(fog)).astype(int)
    assert bold.mean() < fog.mean() - 20
    car, noise = bold[64, 46, 0] - bold[64, 64, 0], bold[11, 11, 0] - bold[10, 10, 0]
    assert car > 15 and car > noise


def test_the_bold_look_is_as_pale_as_the_refiner_makes_frames():
    halves = np.full((64, 64, 3), (120, 97, 84), np.uint8)
    halves[:, 32:] = (84, 107, 120)
    red, _, blue = with_bold_objects(halves)[32, 4].astype(int)
    assert red - blue == pytest.approx(0.35 * 36, abs=2)
