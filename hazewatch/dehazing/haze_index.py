"""How hazy a frame is, from 0 to 1, and how strongly it is therefore corrected."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
from safetensors.numpy import load_file

from hazewatch.dehazing.haze_cues import haze_cues, is_monochrome, quantile
from hazewatch.frames.pixels import Thumbnail

COEFFICIENTS = Path(__file__).with_suffix(".safetensors")  # from benchmarks/fit_haze_index.py
FADE = (0.43, 0.53)  # indices at which correction starts, and reaches full strength
FOG = 0.6  # the index from which haze is called fog
DUSK = (32.0, 48.0)  # mean levels under which nothing is judged, and over which all is corrected
BURNT_OUT = (252.0, 247.0)  # the same at the bright end
# A camera without colour is probably in night mode, whose gain makes the dark look bright.
NIGHT_MODE = (90.0, 120.0)  # like DUSK, but for the lower quartile of such a frame


@dataclass(frozen=True)
class Haze:
    index: float | None  # None where the frame is too dark, or too white, to judge
    strength: float  # the share of a learnt correction that the frame gets
    monochrome: bool


def judge_haze(thumbnail: Thumbnail) -> Haze:
    level = sum(cv2.mean(thumbnail[::4])) / 3
    light = min(_ramp(level, *DUSK), _ramp(level, *BURNT_OUT))
    if monochrome := is_monochrome(thumbnail):
        light *= _ramp(quantile(thumbnail[::4, ::4, 1], 0.25), *NIGHT_MODE)
    if light == 0:
        return Haze(None, 0.0, monochrome)
    odds, more = map(float, haze_odds(_coefficients(), *haze_cues(thumbnail, monochrome)))
    # The network gains its say only as it becomes sure. It cannot overrule a plainly clear frame,
    # and it can call a frame hazy but not foggy.
    more = min(more, 4.5)
    odds = max(odds, min(odds + more * _ramp(odds + more, 0, 1.2), 1 + 0.15 * odds))
    index = 1 / (1 + math.exp(-odds / 3))  # at a third of the slope, it keeps rising in thick fog
    return Haze(index, light * _ramp(index, *FADE), monochrome)


def level_of(index: float | None) -> str:
    if index is None:
        return "not judged"
    return "clear" if index < FADE[0] else "hazy" if index < FOG else "fog"


def haze_odds(coefficients: Mapping[str, Any], frame: Any, cells: Any) -> tuple[Any, Any]:
    """The log odds of haze in two parts, from NumPy or torch Cues.

    The first is linear in the frame's cues, so it follows the visibility. The second, a small
    network that sees the cells, only adds what those miss: a thin veil, or patches of fog.
    """
    for layer in ("1", "2"):
        cells = (cells @ coefficients[f"cells_{layer}"] + coefficients[f"bias_{layer}"]).clip(0)
    hidden = cells.mean(-2) @ coefficients["pooled"] + frame @ coefficients["frame"]
    return frame @ coefficients["linear"], hidden.clip(0) @ abs(coefficients["last"])


@cache
def _coefficients() -> Mapping[str, Any]:
    return load_file(COEFFICIENTS)


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)
