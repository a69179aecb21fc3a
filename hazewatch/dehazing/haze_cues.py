"""Signs of haze in a thumbnail. Each is a ratio, so exposure does not matter."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.frames.pixels import Thumbnail

BANNER = 16  # rows at the top and bottom, where cameras print their name and the time
_HEIGHTS = np.linspace(-1, 1, 14, dtype=np.float32)[:, None].repeat(16, axis=1)  # of the cells


class Cues(NamedTuple):
    """Each is shifted and scaled to lie near 0."""

    frame: NDArray[np.float32]  # (6,)
    cells: NDArray[np.float32]  # (14, 16, 13), each of 8×8 averaged pixels


def haze_cues(thumbnail: Thumbnail, monochrome: bool) -> Cues:
    """Haze flattens even the sharpest band of a frame, washes out colours, and lifts its black."""
    scene = thumbnail[BANNER:-BANNER]
    # Averaged, so that resolution and noise do not matter.
    small = cv2.resize(scene, (128, 112)).astype(np.float32) + 4
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    surround = cv2.blur(grey, (7, 7))
    contrast = cv2.absdiff(grey, surround) / surround
    hue = _shrunk(small, 2)
    hue = cv2.log(hue) @ np.array([[1, 0], [-1, -1], [0, 1]], np.float32)  # red, blue over green
    hue_contrast = cv2.absdiff(hue, cv2.blur(hue, (7, 7)))
    colourfulness = _shrunk(hue_contrast[..., 0] + hue_contrast[..., 1], 4)
    level, dark = _shrunk(grey, 8), dark_channel(scene[::2, ::2], 1)
    white = quantile(level, 0.9)

    rows = cv2.blur(contrast.mean(axis=1), (1, 7)).ravel()
    distant, anywhere = (np.sort(each)[-8:].mean() for each in (rows[: len(rows) * 5 // 8], rows))
    frame = [
        math.log(distant + 0.003) + 2.8,
        # A dashboard or a railing is sharp in any fog, so the foreground has only so much say.
        math.log(min(anywhere, 0.15) + 0.003) + 2.5,
        math.log(max(colourfulness.mean(), 0.02) + 0.02) + 2.6,
        monochrome,  # then the lack of colour is the camera's, and not the haze's
        min(max(10 * quantile(dark, 0.001) / white - 0.7, 0), 1) - 0.5,
        1,
    ]
    cells = np.dstack(
        [
            cv2.log(_shrunk(contrast, 8) + 0.004) + 3,
            cv2.log(colourfulness + 0.02) + 2.6,
            cv2.erode(dark, np.ones((8, 8), np.uint8))[4::8, 4::8] * np.float32(4 / white) - 2,
            level * (4 / white) - 2,
            5 * _shrunk(hue, 4),
        ]
    )
    return Cues(np.array(frame, np.float32), np.dstack([cells, cv2.blur(cells, (5, 3)), _HEIGHTS]))


def is_monochrome(thumbnail: Thumbnail) -> bool:
    """Whether a frame is infrared or grey, give or take what JPEG does to it."""
    red, green, blue = cv2.split(thumbnail[BANNER:-BANNER:4])
    return max(cv2.norm(red, green, cv2.NORM_L1), cv2.norm(blue, green, cv2.NORM_L1)) < red.size / 2


def dark_channel(image: NDArray, window: int) -> NDArray:
    """The least value of any colour around each pixel."""
    darkest = np.minimum(np.minimum(image[..., 0], image[..., 1]), image[..., 2])
    return cv2.erode(darkest, np.ones((window, window), np.uint8))


def quantile(values: NDArray, share: float) -> float:
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])


def _shrunk(image: NDArray, times: int) -> NDArray:
    return cv2.resize(image, None, fx=1 / times, fy=1 / times, interpolation=cv2.INTER_AREA)
