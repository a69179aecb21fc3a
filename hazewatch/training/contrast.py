"""The looks that detectors like: even brightness, and the same local contrast everywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from hazewatch.frames.pixels import Pixels

Blur = Callable[[np.ndarray], np.ndarray]

TRAINING_PALING = 0.65  # the refiner learns luma alone, so its losses see little colour
_UNTINTING = 0.4  # the share of the overall tint that goes
_DARKER = (255 * np.linspace(0, 1, 256) ** 1.2).round().astype(np.uint8)


@dataclass(frozen=True)
class _Look:
    surround: Blur  # detail is what differs from this
    spread: Blur  # over which its contrast is measured
    contrast: float  # under which detail is amplified
    most_gain: float
    level: float  # that the surround moves towards
    pull: float  # how far it moves
    paling: float = 0

    def __call__(self, pixels: Pixels) -> Pixels:
        """Luma alone is amplified: in fog, faint colour is mostly JPEG blotches and lamps' glow."""
        image = cv2.cvtColor(pixels * np.float32(1 / 255), cv2.COLOR_RGB2YCrCb)
        luma, *colours = cv2.split(image)
        surround = self.surround(luma)
        detail = luma - surround
        gain = (self.contrast / (self.spread(np.abs(detail)) + 0.01)) ** 0.6
        change = (gain.clip(1, self.most_gain) - 1) * detail + self.pull * (self.level - surround)
        room = np.where(change > 0, 1 - luma, luma) + 0.001
        luma += room * np.tanh(change / room)  # so that nothing clips
        colours = [each - 0.5 - _UNTINTING * (each.mean() - 0.5) for each in colours]
        image = cv2.merge([luma, *(0.5 + (1 - self.paling) * each for each in colours)])
        return cv2.convertScaleAbs(cv2.cvtColor(image, cv2.COLOR_YCrCb2RGB).clip(0), alpha=255)


def with_even_contrast(pixels: Pixels) -> Pixels:
    """What a smooth correction can reach."""
    surround, spread = partial(_blurred, share=0.08), partial(_blurred, share=0.06)
    return _Look(surround, spread, contrast=0.22, most_gain=6, level=0.47, pull=0.4)(pixels)


def with_bold_objects(pixels: Pixels) -> Pixels:
    """The refiner's aim: darker and paler, with more contrast at a far car's size."""
    look = _Look(
        _nearby, _nearby, 0.22, most_gain=3.2, level=0.43, pull=0.5, paling=TRAINING_PALING
    )
    return cv2.LUT(look(pixels), _DARKER)


def softened(pixels: Pixels) -> Pixels:
    """Slightly blurred, which hides what is left of a poor camera's JPEG blocks."""
    return cv2.addWeighted(pixels, 0.7, cv2.GaussianBlur(pixels, (5, 5), 0), 0.3, 0)


def _blurred(image: np.ndarray, share: float) -> np.ndarray:
    """Over a share of the width, and a little more of the height: most frames are wide."""
    cells = cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(cells, (0, 0), 32 * share, sigmaY=48 * share)
    return cv2.resize(blurred, image.shape[::-1])


def _nearby(image: np.ndarray) -> np.ndarray:
    """Blurred over 14 pixels."""
    cells = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(cells, (0, 0), 14 / 4), image.shape[::-1])
