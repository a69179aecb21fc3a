"""Running the refiner on a frame of any size and depth."""

from pathlib import Path

import cv2
import numpy as np

from hazewatch.dehazing.weights import Weights
from hazewatch.frames.pixels import Pixels, fitted_size, to_8_bits
from hazewatch.runtime import Blueprint, open_network
from hazewatch.settings import Device

SIDE = 512  # the most that it sees: at 640 it finds a little more, but `detect` is a tenth slower
STRIDE = 16  # it halves sizes four times


class Refinement:
    def __init__(self, weights: Weights, device: Device) -> None:
        def build() -> tuple:
            from hazewatch.dehazing.refiner import Change

            refiner = weights.load().refiner
            assert refiner
            return Change(refiner), {}

        code = tuple(map(Path(__file__).with_name, ("refiner.py", "layers.py")))
        self._network = open_network(Blueprint(weights.path, code, build, half=False), device)

    def __call__(self, corrected: Pixels, strength: float) -> Pixels:
        """Refined in place. A large frame keeps its detail: only the change is enlarged."""
        size = corrected.shape[1], corrected.shape[0]
        width, height = fitted_size(*size, min(max(size), SIDE))
        seen = to_8_bits(cv2.resize(corrected, (width, height)))
        padding = (0, -height % STRIDE, 0, -width % STRIDE)
        [change] = self._network(cv2.copyMakeBorder(seen, *padding, cv2.BORDER_REPLICATE)[None])
        change = cv2.resize(change[:height, :width], size, interpolation=cv2.INTER_CUBIC)
        scale = strength * np.iinfo(corrected.dtype).max
        depth = cv2.CV_8U if corrected.dtype == np.uint8 else cv2.CV_16U
        return cv2.addWeighted(corrected, 1, cv2.merge([change] * 3), scale, 0, corrected, depth)
