"""A smooth correction, clear = gain · hazy + offset, and how it is applied at any size."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.frames.pixels import THUMBNAIL_SIDE, Pixels

SAMPLED_SIDE = 128  # the fast generator predicts a correction from this many rows and columns
SAMPLES = slice(2, None, THUMBNAIL_SIDE // SAMPLED_SIDE)  # which ones, of a thumbnail's
_STRIP_VALUES = 80_000  # three float strips of this size stay in a core's own cache


class Window(NamedTuple):
    """Where some pixels lie in a larger scene."""

    left: int
    top: int
    scene_width: int
    scene_height: int


@dataclass(frozen=True)
class Correction:
    """Coarse fields that cover a whole frame, for values from 0 to 1."""

    gain: NDArray[np.float32]  # (rows, columns, 3), RGB
    offset: NDArray[np.float32]

    def towards(self, other: "Correction", share: float) -> "Correction":
        return Correction(
            cv2.addWeighted(self.gain, 1 - share, other.gain, share, 0),
            cv2.addWeighted(self.offset, 1 - share, other.offset, share, 0),
        )

    def faded(self, strength: float) -> "Correction":
        return replace(self, gain=1 + strength * (self.gain - 1), offset=strength * self.offset)

    def colourless(self) -> "Correction":
        average = np.full((3, 3), 1 / 3, np.float32)
        return Correction(self.gain @ average, self.offset @ average)

    def apply(self, pixels: Pixels, window: Window | None = None) -> Pixels:
        """Upsample bilinearly and apply, a strip at a time: no full-size float array ever exists.

        Fields rounded to 8 bits would be no faster, and would draw bands across skies.
        """
        height, width = pixels.shape[:2]
        left, top, scene_width, scene_height = window or Window(0, 0, width, height)
        rows = len(self.gain)
        gain, offset = (
            cv2.resize(field, (scene_width, rows))[:, left : left + width].reshape(rows, -1)
            for field in (self.gain, self.offset * np.iinfo(pixels.dtype).max)
        )
        # Row y of the frame takes weights[y] of each row of the fields.
        weights = cv2.resize(np.eye(rows, dtype=np.float32), (rows, scene_height))
        weights = weights[top : top + height]
        first = (weights > 0).argmax(axis=1).tolist()
        hazy = pixels.reshape(height, -1)
        clear = np.empty(hazy.shape, hazy.dtype)
        step = min(max(_STRIP_VALUES // hazy.shape[1], 1), height)
        buffers = np.empty((3, step, hazy.shape[1]), np.float32)
        for start in range(0, height, step):
            end = min(start + step, height)
            used = slice(first[start], first[end - 1] + 2)
            values, gains, strip = buffers[:, : end - start]
            np.copyto(values, hazy[start:end])
            np.matmul(weights[start:end, used], gain[used], out=gains)
            np.matmul(weights[start:end, used], offset[used], out=strip)
            cv2.accumulateProduct(gains, values, strip)
            if clear.dtype == np.uint8:
                cv2.threshold(strip, 0, 0, cv2.THRESH_TOZERO, dst=strip)
                cv2.convertScaleAbs(strip, dst=clear[start:end])
            else:
                cv2.add(strip, 0.0, dst=clear[start:end], dtype=cv2.CV_16U)
        return clear.reshape(pixels.shape)
