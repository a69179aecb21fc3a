"""A smooth correction, clear = gain · hazy + offset, and how it is applied at any size."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.dehazing.blending import ROWS, blend
from hazewatch.frames.pixels import THUMBNAIL_SIDE, Pixels

SAMPLED_SIDE = 128  # the fast generator predicts a correction from this many rows and columns
SAMPLES = slice(1, None, THUMBNAIL_SIDE // SAMPLED_SIDE)  # which ones, of a thumbnail's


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
        """Upsample bilinearly and apply, in one pass over the integer pixels.

        The fields are worked out only between thin bands of rows, and go linearly across each.
        They stay floats: rounded to 8 bits, they would draw steps across skies.
        """
        height, width = pixels.shape[:2]
        left, top, scene_width, scene_height = window or Window(0, 0, width, height)
        cells, offset = len(self.gain), self.offset * np.iinfo(pixels.dtype).max
        band = next((rows for rows in (16, 8, 4) if 2 * rows * cells <= scene_height), 1)
        hazy = pixels.reshape(height, -1)
        clear = np.empty(hazy.shape, hazy.dtype)
        edges = top + np.arange(0, height + ROWS, band, dtype=np.float32)
        places = ((edges + 0.5) * (cells / scene_height) - 0.5).clip(0, cells - 1)
        above, share = np.floor(places).astype(int), (places % 1)[:, None, None]
        below = np.minimum(above + 1, cells - 1)
        fields = [each[above] * (1 - share) + each[below] * share for each in (self.gain, offset)]

        def across(field: NDArray[np.float32], start: int) -> NDArray[np.float32]:
            rows = field[start // band : (start + ROWS) // band + 1]
            wide = cv2.resize(rows, (scene_width, len(rows)))
            return wide[:, left : left + width].reshape(len(rows), -1)

        for start in range(0, height, ROWS):
            strip = slice(start, start + ROWS)
            blend(
                hazy[strip], band, across(fields[0], start), across(fields[1], start), clear[strip]
            )
        return clear.reshape(pixels.shape)
