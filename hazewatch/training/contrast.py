"""The looks that detectors like: even brightness, and the same local contrast everywhere."""

from collections.abc import Callable

import cv2
import numpy as np

from hazewatch.frames.pixels import Pixels

_EVENING = 0.4  # how far brightness moves to mid-grey, and the overall tint to none
_DARKER = (255 * np.linspace(0, 1, 256) ** 1.2).round().astype(np.uint8)


def with_even_contrast(pixels: Pixels) -> Pixels:
    """What a smooth correction can reach."""

    def change(luma: np.ndarray) -> np.ndarray:
        surround = _blurred(luma, 0.08)
        gain = (0.22 / (_blurred(np.abs(luma - surround), 0.06) + 0.01)) ** 0.6
        return (gain.clip(1, 6) - 1) * (luma - surround) + _EVENING * (0.47 - surround)

    return _with_luma_changed(pixels, change)


def with_bold_objects(pixels: Pixels) -> Pixels:
    """The refiner's aim: darker, with more contrast at a far car's size, and less at a pixel's."""

    def change(luma: np.ndarray) -> np.ndarray:
        surround = _nearby(luma)
        gain = (0.16 / (_nearby(np.abs(luma - surround)) + 0.01)) ** 0.6
        return (gain.clip(1, 2.5) - 1) * (luma - surround) + 0.5 * (0.38 - surround)

    bold = cv2.LUT(_with_luma_changed(pixels, change), _DARKER)
    return cv2.addWeighted(bold, 0.4, cv2.GaussianBlur(bold, (5, 5), 0), 0.6, 0)


def _with_luma_changed(pixels: Pixels, change_of: Callable[[np.ndarray], np.ndarray]) -> Pixels:
    """Luma alone is amplified: in fog, faint colour is mostly JPEG blotches and lamps' glow."""
    image = cv2.cvtColor(pixels * np.float32(1 / 255), cv2.COLOR_RGB2YCrCb)
    luma, *colours = cv2.split(image)
    change = change_of(luma)
    room = np.where(change > 0, 1 - luma, luma) + 0.001
    luma += room * np.tanh(change / room)  # so that nothing clips
    image = cv2.merge([luma, *(each + _EVENING * (0.5 - each.mean()) for each in colours)])
    return cv2.convertScaleAbs(cv2.cvtColor(image, cv2.COLOR_YCrCb2RGB).clip(0), alpha=255)


def _blurred(image: np.ndarray, share: float) -> np.ndarray:
    """Over a share of the width, and a little more of the height: most frames are wide."""
    cells = cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(cells, (0, 0), 32 * share, sigmaY=48 * share)
    return cv2.resize(blurred, image.shape[::-1])


def _nearby(image: np.ndarray) -> np.ndarray:
    """Blurred over 14 pixels."""
    cells = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(cells, (0, 0), 14 / 4), image.shape[::-1])
