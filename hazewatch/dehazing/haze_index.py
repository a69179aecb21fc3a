"""How hazy a frame is, from 0 to 1, and how strongly it is therefore corrected."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.frames.pixels import Thumbnail

# A logistic regression of hazy against clear frames on haze_cues; benchmarks/fit_haze_index.py
# prints it. The index is its score at a third of the slope, so that it keeps rising in thick fog.
CUE_WEIGHTS = (-3.73, -1.26, 1.57, 2.4, -12.31)
FADE = (0.47, 0.58)  # indices at which correction starts, and reaches full strength
FOG = 0.7  # the index from which haze is called fog
DUSK = (32.0, 48.0)  # mean levels under which nothing is judged, and over which all is corrected
BURNT_OUT = (252.0, 247.0)  # the same at the bright end
_WINDOW = (7, 7)


@dataclass(frozen=True)
class Haze:
    index: float | None  # None where the frame is too dark, or too white, to judge
    strength: float  # the share of a learnt correction that the frame gets


def judge_haze(thumbnail: Thumbnail) -> Haze:
    level = sum(cv2.mean(thumbnail[::8])) / 3
    light = min(_ramp(level, *DUSK), _ramp(level, *BURNT_OUT))
    if light == 0:
        return Haze(None, 0.0)
    index = 1 / (1 + math.exp(-float(haze_cues(thumbnail) @ CUE_WEIGHTS) / 3))
    return Haze(index, light * _ramp(index, *FADE))


def level_of(index: float | None) -> str:
    if index is None:
        return "not judged"
    return "clear" if index < FADE[0] else "hazy" if index < FOG else "fog"


def haze_cues(thumbnail: Thumbnail) -> NDArray[np.float64]:
    """Haze flattens local contrast, most in the distance, and lifts the darkest pixels.

    Each cue is a ratio, so exposure does not matter, and none needs colour, so infrared works.
    """
    half = cv2.resize(thumbnail, (256, 256))
    small = cv2.resize(half, (128, 128))  # averaged, so that resolution and noise do not matter
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32) + 4
    surround = cv2.blur(grey, _WINDOW)
    contrast = cv2.blur(cv2.absdiff(grey, surround), _WINDOW) / surround
    distant = contrast[: len(contrast) * 9 // 16]
    dark = dark_channel(small, _WINDOW[0])
    white = _quantile(grey, 0.9)
    return np.array(
        [
            math.log(contrast.mean() + 0.003),
            math.log(_quantile(distant, 0.95) + 0.003),
            _ramp(_quantile(dark_channel(half, 1), 0.001) / white, 0.07, 0.17),
            dark.mean() / white,
            1.0,
        ]
    )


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
