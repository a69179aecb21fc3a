"""The look that detectors like: even brightness, and the same local contrast everywhere."""

import cv2
import numpy as np

from hazewatch.frames.pixels import Pixels

_CONTRAST = 0.22  # the mean difference from the surroundings above which nothing is amplified
_MAX_GAIN = 6
_EVENING = 0.4  # how far brightness moves to mid-grey, and the overall tint to none


def with_even_contrast(pixels: Pixels) -> Pixels:
    """Luma alone is amplified: in fog, faint colour is mostly JPEG blotches and lamps' glow."""
    image = cv2.cvtColor(pixels * np.float32(1 / 255), cv2.COLOR_RGB2YCrCb)
    luma = image[..., 0]
    surround = _blurred(luma, 0.08)
    gain = (_CONTRAST / (_blurred(np.abs(luma - surround), 0.06) + 0.01)) ** 0.6
    change = (gain.clip(1, _MAX_GAIN) - 1) * (luma - surround) + _EVENING * (0.47 - surround)
    room = np.where(change > 0, 1 - luma, luma) + 0.001
    image[..., 0] += room * np.tanh(change / room)  # so that nothing clips
    image[..., 1:] += _EVENING * (0.5 - np.float32(cv2.mean(image)[1:3]))
    return cv2.convertScaleAbs(cv2.cvtColor(image, cv2.COLOR_YCrCb2RGB).clip(0), alpha=255)


def _blurred(image: np.ndarray, share: float) -> np.ndarray:
    """Over a share of the width, and a little more of the height: most frames are wide."""
    cells = cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(cells, (0, 0), 32 * share, sigmaY=48 * share)
    return cv2.resize(blurred, image.shape[::-1])
