"""Running the refiner on a frame of any size and depth."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.dehazing.constants import PALING, REFINER_STRIDE
from hazewatch.dehazing.weights import Weights
from hazewatch.frames.pixels import Pixels, fitted_size, pad, to_8_bits
from hazewatch.runtime import open_network
from hazewatch.settings import Device
lazy from hazewatch.dehazing.refiner import Change

_SIDE = 640  # the most that it sees, as with most detectors


class Corrected(NamedTuple):
    pixels: Pixels
    hazy_luma: NDArray  # from before the correction
    strength: float


class Refinement:
    def __init__(self, weights: Weights, device: Device) -> None:
        def build() -> tuple:
            refiner = weights.load().refiner
            assert refiner
            return Change(refiner), {"stride": REFINER_STRIDE, "channels": 4}

        self._network = open_network(weights.blueprint("refiner.py", build), device)

    def __call__(self, frames: Sequence[Corrected]) -> list[Pixels]:
        """Refined in place. A large frame keeps its detail: only the change is enlarged."""
        return list(map(_changed, frames, self._network(map(_seen, frames)), strict=True))


def _seen_size(frame: Corrected) -> tuple[int, int]:
    height, width = frame.hazy_luma.shape
    return fitted_size(width, height, min(max(width, height), _SIDE))


def _seen(frame: Corrected) -> NDArray[np.uint8]:
    planes = frame.pixels, frame.hazy_luma
    reduced = [to_8_bits(cv2.resize(each, _seen_size(frame))) for each in planes]
    return pad(cv2.merge(reduced), REFINER_STRIDE)


def _changed(frame: Corrected, change: NDArray[np.float32]) -> Pixels:
    pixels, (width, height) = frame.pixels, _seen_size(frame)
    change = cv2.resize(change[:height, :width], pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    paling, grey = frame.strength * PALING, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    scale = frame.strength * np.iinfo(pixels.dtype).max
    added = cv2.merge([cv2.addWeighted(grey, paling, change, scale, 0, dtype=cv2.CV_32F)] * 3)
    depth = cv2.CV_8U if pixels.dtype == np.uint8 else cv2.CV_16U
    return cv2.addWeighted(pixels, 1 - paling, added, 1, 0, pixels, depth)
