"""Running the refiner on a frame of any size and depth."""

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


class Refinement:
    def __init__(self, weights: Weights, device: Device) -> None:
        def build() -> tuple:
            refiner = weights.load().refiner
            assert refiner
            return Change(refiner), {"stride": REFINER_STRIDE, "channels": 4}

        self._network = open_network(weights.blueprint("refiner.py", build), device)

    def __call__(self, corrected: Pixels, hazy_luma: NDArray, strength: float) -> Pixels:
        """Refined in place. A large frame keeps its detail: only the change is enlarged."""
        size = corrected.shape[1], corrected.shape[0]
        width, height = fitted_size(*size, min(max(size), _SIDE))
        reduced = [to_8_bits(cv2.resize(each, (width, height))) for each in (corrected, hazy_luma)]
        [change] = self._network(pad(cv2.merge(reduced), REFINER_STRIDE)[None])
        change = cv2.resize(change[:height, :width], size, interpolation=cv2.INTER_CUBIC)
        paling, grey = strength * PALING, cv2.cvtColor(corrected, cv2.COLOR_RGB2GRAY)
        scale = strength * np.iinfo(corrected.dtype).max
        added = cv2.merge([cv2.addWeighted(grey, paling, change, scale, 0, dtype=cv2.CV_32F)] * 3)
        depth = cv2.CV_8U if corrected.dtype == np.uint8 else cv2.CV_16U
        return cv2.addWeighted(corrected, 1 - paling, added, 1, 0, corrected, depth)
