import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import scene
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from hazewatch.scoring.quality import MAX_PSNR, psnr, ssim


@given(st.integers(11, 700), st.integers(11, 300), st.sampled_from([np.uint8, np.uint16]))
def test_psnr_and_ssim_are_scikit_images(width, height, dtype):
    top = np.iinfo(dtype).max
    clear = scene(width, width, height).astype(dtype) * dtype(top // 255)
    noise = np.random.default_rng(height).normal(0, top / 20, clear.shape)
    noisy = (0.8 * clear + noise).clip(0, top).astype(dtype)
    expected = structural_similarity(
        noisy,
        clear,
        data_range=top,
        channel_axis=2,
        gaussian_weights=True,
        use_sample_covariance=False,
    )
    assert psnr(noisy, clear) == pytest.approx(peak_signal_noise_ratio(clear, noisy))
    assert ssim(noisy, clear) == pytest.approx(expected, abs=1e-4)


def test_a_perfect_picture_has_a_finite_score():
    assert psnr(scene(), scene()) == MAX_PSNR
