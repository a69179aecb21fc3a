"""How hazy a frame is, from 0 to 1, and how strongly it is therefore corrected."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors.numpy import load_file

from hazewatch.dehazing.haze_cues import BANNER, haze_cues, is_monochrome, quantile
from hazewatch.frames.pixels import Thumbnail

COEFFICIENTS = Path(__file__).with_suffix(".safetensors")  # from benchmarks/fit_haze_index.py
FADE = (0.43, 0.53)  # indices at which correction starts, and reaches full strength
FOG = 0.6  # the index from which haze is called fog
DUSK = (32.0, 48.0)  # mean levels under which nothing is judged, and over which all is corrected
BURNT_OUT = (252.0, 247.0)  # the same at the bright end
# A camera without colour may be in night mode, whose gain makes the dark look bright.
NIGHT_MODE = (90.0, 120.0)  # like DUSK, but for the lower quartile of such a frame
NIGHT_SKY = (110.0, 140.0)  # the same for the median of its top


@dataclass(frozen=True)
class Haze:
    index: float | None  # None where the frame is too dark, or too white, to judge
    strength: float  # the share of a learnt correction that the frame gets
    monochrome: bool


def judge_haze(thumbnail: Thumbnail) -> Haze:
    level, monochrome = sum(cv2.mean(thumbnail[::4])) / 3, is_monochrome(thumbnail)
    light = min(_ramp(level, *DUSK), _ramp(level, *BURNT_OUT))
    if light == 0:
        return Haze(None, 0.0, monochrome)
    odds = _combined(*map(float, haze_odds(_coefficients(), *haze_cues(thumbnail, monochrome))))
    index = 1 / (1 + math.exp(-odds / 3))  # at a third of the slope, it keeps rising in thick fog
    if monochrome:
        light *= _daylight(thumbnail, index)
    return Haze(index if light else None, light * _ramp(index, *FADE), monochrome)


def level_of(index: float | None) -> str:
    if index is None:
        return "not judged"
    return "clear" if index < FADE[0] else "hazy" if index < FOG else "fog"


def haze_odds(
    fitted: Mapping[str, Any], frame: Any, cells: Any, amax: Callable[[Any, int], Any] = np.amax
) -> tuple[Any, Any]:
    """The log odds of haze in two parts, from Cues in NumPy, or in torch with its `amax`.

    The first is linear in the frame's cues, so it follows the visibility. The second, a small
    network that sees the cells, adds what those miss: a thin veil, patches of fog, or a wide sky.
    It sums up each row first, since on the ground a row is about one distance.
    """
    cells = (cells @ fitted["cells"] + fitted["bias"]).clip(0)
    rows = cells.mean(-2) @ fitted["mean_cell"] + amax(cells, -2) @ fitted["top_cell"]
    rows = (rows + (frame @ fitted["frame_to_rows"])[..., None, :]).clip(0)
    hidden = rows.mean(-2) @ fitted["mean_row"] + amax(rows, -2) @ fitted["top_row"]
    hidden = (hidden + frame @ fitted["frame"]).clip(0)
    return frame @ fitted["linear"], hidden @ fitted["last"]


def _daylight(colourless: Thumbnail, index: float) -> float:
    """From 0, if the camera may be in night mode, to 1.

    A bright sky over dark ground may be day, or night mode over a town, whose lamps can read as
    clear in any weather. So such a frame is believed only as it nears fog.
    """
    grey = colourless[::4, ::4, 1]
    sky = grey[BANNER // 4 : len(grey) * 3 // 8]
    fog_by_day = _ramp(quantile(sky, 0.5), *NIGHT_SKY) * _ramp(index, FADE[1], FOG)
    return max(_ramp(quantile(grey, 0.25), *NIGHT_MODE), fog_by_day)


def _combined(plain: float, more: float) -> float:
    """The network gains its say only as it becomes sure, and it cannot overrule a plain case.

    It can call a frame hazy, but not foggy; and it can clear a hazy frame, but not thick fog.
    """
    total = plain + min(more, 5)
    raised = max(min(total, 1 + 0.15 * plain) - plain, 0) * _ramp(total, 0, 1.2)
    return plain + raised - 1.6 * _ramp(total, 0, -1.5) * _ramp(plain, 2, 0.7)


@cache
def _coefficients() -> Mapping[str, Any]:
    return load_file(COEFFICIENTS)


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)
