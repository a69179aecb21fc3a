"""Real haze, measured on a pair and varied, to be laid over other scenes."""

import cv2
import numpy as np

from hazewatch.dehazing.correction import Correction
from hazewatch.frames.pixels import Pixels
from hazewatch.training.synthesis import Floats, Random, clouds, layered_noise

_CELLS = 32
_WISP_CELLS = 128


def measure_haze(hazy: Pixels, clear: Pixels) -> Correction:
    """The haze of a real 8-bit pair, as fields that lay it over any other scene."""

    def mean(image: np.ndarray) -> np.ndarray:
        cells = cv2.resize(image, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(cells, (0, 0), 1)

    after, before = (each * np.float32(1 / 255) for each in (hazy, clear))
    mean_after, mean_before = mean(after), mean(before)
    covariance = (mean(after * before) - mean_after * mean_before).sum(axis=2)
    variance = (mean(before * before) - mean_before**2).sum(axis=2)
    prior = 0.002  # where the scene is flat, take the transmission of the whole frame
    overall = covariance.sum() / (variance.sum() + prior)
    transmission = np.dstack([((covariance + prior * overall) / (variance + prior)).clip(0, 1)] * 3)
    return Correction(transmission, mean_after - transmission * mean_before)


def drifted(haze: Correction, random: Random) -> Correction:
    """Measured haze a moment later: the same airlight, but other patches."""
    patches = random.uniform(0, 0.5) * cv2.resize(clouds(random), (_CELLS, _CELLS))
    return _thickened(haze, _airlight(haze), random.normal(0, 0.25) + patches)


def with_wisps(haze: Correction, random: Random) -> Correction:
    """Measuring smooths wisps away, and without them, all fine detail would seem to be scenery."""
    size = (_WISP_CELLS, _WISP_CELLS)
    gain, offset, airlight = (
        cv2.resize(x, size) for x in (haze.gain, haze.offset, _airlight(haze))
    )
    wisps = _fractal(random, random.uniform(0.6, 1.2))
    wisps *= (1 + 0.6 * cv2.resize(clouds(random), size)).clip(0)
    wispy = _thickened(Correction(gain, offset), airlight, random.uniform(0, 0.35) * wisps)
    shading = random.uniform(0, 0.035) * (wisps + _fractal(random, 1))[..., None]
    return Correction(wispy.gain, wispy.offset + shading * airlight * (1 - wispy.gain))


def _thickened(haze: Correction, airlight: Floats, log_factor: Floats) -> Correction:
    """With its optical depth multiplied by a factor for each cell."""
    before = _transmission(haze)
    after = before ** np.exp(log_factor, dtype=np.float32)[..., None]
    return Correction(after, haze.offset + (before - after) * airlight)


def _transmission(haze: Correction) -> Floats:
    return haze.gain.clip(0.03, 0.95)


def _airlight(haze: Correction) -> Floats:
    veil, opacity = (cv2.GaussianBlur(x, (0, 0), 3) for x in (haze.offset, 1 - _transmission(haze)))
    return veil / opacity


def _fractal(random: Random, slope: float) -> Floats:
    """Noise with a deviation of 1; the steeper the `slope`, the weaker its finer scales."""
    noise = layered_noise(random, _WISP_CELLS, {cells: cells**-slope for cells in (6, 12, 24, 48)})
    return noise / noise.std()
