"""A smooth correction, clear = gain · hazy + offset, and how it is applied at any size."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.dehazing.blending import ROWS, blend
from hazewatch.frames.pixels import Pixels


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
    on_luma: bool = False  # the gain acts on luma alone, and differences between colours stay

    def towards(self, other: Correction, share: float) -> Correction:
        return Correction(
            cv2.addWeighted(self.gain, 1 - share, other.gain, share, 0),
            cv2.addWeighted(self.offset, 1 - share, other.offset, share, 0),
            self.on_luma,
        )

    def faded(self, strength: float) -> Correction:
        return replace(self, gain=1 + strength * (self.gain - 1), offset=strength * self.offset)

    def colourless(self) -> Correction:
        average = np.full((3, 3), 1 / 3, np.float32)
        return replace(self, gain=self.gain @ average, offset=self.offset @ average)

    def apply(self, pixels: Pixels, window: Window | None = None, reuse: bool = False) -> Pixels:
        """Upsample bilinearly and apply, in one pass over the integer pixels; `reuse`, in place.

        The fields are worked out only between thin bands of rows, and go linearly across each.
        They stay floats: rounded to 8 bits, they would draw steps across skies.
        """
        height, width = pixels.shape[:2]
        left, top, scene_width, scene_height = window or Window(0, 0, width, height)
        cells, offset = len(self.gain), self.offset * np.iinfo(pixels.dtype).max + 0.5
        band = next((rows for rows in (90, 30, 15, 5) if 2 * rows * cells <= scene_height), 1)
        clear = (pixels if reuse else np.empty(pixels.shape, pixels.dtype)).reshape(height, -1)
        starts = np.arange(0, height, ROWS)
        edges = (top + starts[:, None] + np.arange(0, ROWS + 1, band)).astype(np.float32)
        places = ((edges + 0.5) * (cells / scene_height) - 0.5).clip(0, cells - 1)
        above, share = np.floor(places).astype(int), (places % 1)[..., None, None]
        below = np.minimum(above + 1, cells - 1)
        fields = [each[above] * (1 - share) + each[below] * share for each in (self.gain, offset)]

        def across(rows: NDArray[np.float32]) -> NDArray[np.float32]:
            wide = cv2.resize(rows, (scene_width, len(rows)))
            return wide[:, left : left + width].reshape(len(rows), -1)

        for start, gains, offsets in zip(starts, *fields, strict=True):
            strip = slice(start, start + ROWS)
            inputs = [pixels[strip]]
            if self.on_luma:
                inputs.append(cv2.merge([cv2.cvtColor(inputs[0], cv2.COLOR_RGB2GRAY)] * 3))
            blend(inputs, band, across(gains), across(offsets), clear[strip])
        return clear.reshape(pixels.shape)
