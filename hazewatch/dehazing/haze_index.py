"""How hazy a frame is, from 0 to 1, and how strongly it is therefore corrected."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.frames.pixels import Thumbnail

# A logistic regression of hazy against clear frames on haze_cues; benchmarks/fit_haze_index.py
# prints it. The index is its score at a third of the slope, so that it keeps rising in thick fog.
CUE_WEIGHTS = (-0.58, -3.32, -2.49, 2.18, -20.77)
FADE = (0.43, 0.53)  # indices at which correction starts, and reaches full strength
FOG = 0.7  # the index from which haze is called fog
DUSK = (32.0, 48.0)  # mean levels under which nothing is judged, and over which all is corrected
BURNT_OUT = (252.0, 247.0)  # the same at the bright end
# A camera without colour is probably in night mode, whose gain makes the dark look bright.
NIGHT_MODE = (90.0, 120.0)  # like DUSK, but for the lower quartile of such a frame
_BANNER = 16  # rows at the top and bottom, where cameras print their name and the time


@dataclass(frozen=True)
class Haze:
    index: float | None  # None where the frame is too dark, or too white, to judge
    strength: float  # the share of a learnt correction that the frame gets


def judge_haze(thumbnail: Thumbnail) -> Haze:
    level = sum(cv2.mean(thumbnail[::4])) / 3
    light = min(_ramp(level, *DUSK), _ramp(level, *BURNT_OUT))
    if is_monochrome(thumbnail):
        light *= _ramp(_quantile(thumbnail[::2, ::2, 1], 0.25), *NIGHT_MODE)
    if light == 0:
        return Haze(None, 0.0)
    index = 1 / (1 + math.exp(-float(haze_cues(thumbnail) @ CUE_WEIGHTS) / 3))
    return Haze(index, light * _ramp(index, *FADE))


def level_of(index: float | None) -> str:
    if index is None:
        return "not judged"
    return "clear" if index < FADE[0] else "hazy" if index < FOG else "fog"


def haze_cues(thumbnail: Thumbnail) -> NDArray[np.float64]:
    """Haze flattens even the sharpest band of a frame, washes out colours, and lifts its black.

    Each cue is a ratio, so exposure does not matter, and wide skies and fields count for little.
    """
    scene = thumbnail[_BANNER:-_BANNER]
    # Averaged, so that resolution and noise do not matter.
    small = cv2.resize(scene, (128, 112)).astype(np.float32) + 4
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    surround = cv2.blur(grey, (7, 7))
    contrast = cv2.blur(cv2.absdiff(grey, surround), (7, 7)) / surround
    rows = contrast.mean(axis=1)
    distant, anywhere = (np.sort(each)[-8:].mean() for each in (rows[: len(rows) * 5 // 8], rows))
    # A dashboard or a railing is sharp in any fog, so the foreground has only so much say.
    sharpness = np.log([distant + 0.003, min(anywhere, 0.15) + 0.003])
    hue = small / cv2.transform(small, np.ones((3, 3)))
    colourfulness = cv2.absdiff(hue, cv2.blur(hue, (15, 15))).mean()
    black = _quantile(dark_channel(scene, 1), 0.001) / _quantile(grey, 0.9)
    # Below the floor, a lack of colour says nothing more: the camera may simply have none.
    colour = math.log(max(colourfulness, 0.0025) + 0.003)
    return np.array([*sharpness, colour, _ramp(black, 0.07, 0.17), 1.0])


def is_monochrome(thumbnail: Thumbnail) -> bool:
    """Whether a frame is infrared or grey, give or take what JPEG does to it."""
    red, green, blue = cv2.split(thumbnail[_BANNER:-_BANNER:4])
    return max(cv2.norm(red, green, cv2.NORM_L1), cv2.norm(blue, green, cv2.NORM_L1)) < red.size / 2


def dark_channel(image: NDArray, window: int) -> NDArray:
    """The least value of any colour around each pixel."""
    red, green, blue = cv2.split(image)
    return cv2.erode(cv2.min(cv2.min(red, green), blue), np.ones((window, window), np.uint8))


def _quantile(values: NDArray, share: float) -> float:
    samples = values[::2, ::2].ravel()
    rank = int(share * samples.size)
    return float(np.partition(samples, rank)[rank])


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)
