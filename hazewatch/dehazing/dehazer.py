"""Every dehazing method behind one interface: look at a thumbnail, then apply the plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hazewatch.dehazing import classic
from hazewatch.dehazing.constants import PAPER_STRIDE, SAMPLED_SIDE
from hazewatch.dehazing.correction import Correction, Window
from hazewatch.dehazing.haze_cues import is_monochrome
from hazewatch.dehazing.haze_index import judge_haze
from hazewatch.dehazing.refinement import Corrected, Refinement
from hazewatch.dehazing.weights import Weights, open_weights
from hazewatch.files import sha256
from hazewatch.frames.pixels import Pixels, Thumbnail, pad, thumbnail_of, to_8_bits
from hazewatch.runtime import Network, open_network
from hazewatch.settings import Device
lazy from hazewatch.dehazing.generator import Inference

_BASELINES: dict[str, Callable[[Pixels], Pixels]] = {
    "clahe": classic.clahe,
    "dark-channel": classic.dark_channel_prior,
}
_TILE = 512
_MARGIN = 64  # more than the 47 pixels that the paper's generator can see, so tiles have no seams


@dataclass(frozen=True)
class Plan:
    """What a dehazer makes of one frame."""

    haze: float | None
    strength: float  # at 0 the frame passes through unchanged
    correction: Correction | None = None  # already faded; the paper preset has none


class Dehazer:
    """Leaves every frame as it is. The methods below override one step or both."""

    def plan(self, thumbnails: Sequence[Thumbnail]) -> list[Plan]:
        return [Plan(judge_haze(thumbnail).index, 0) for thumbnail in thumbnails]

    def apply(
        self, plan: Plan, pixels: Pixels, window: Window | None = None, reuse: bool = False
    ) -> Pixels:
        """With `reuse`, the result may overwrite `pixels`."""
        return plan.correction.apply(pixels, window, reuse) if plan.correction else pixels

    def apply_all(self, plans: Sequence[Plan], frames: Sequence[Pixels]) -> list[Pixels]:
        """The same for whole frames, which a GPU takes faster together."""
        return list(map(self.apply, plans, frames, strict=True))

    def __call__(self, pixels: Pixels) -> Pixels:
        return self.apply(self.plan([thumbnail_of(pixels)])[0], pixels)


def open_dehazer(name: str, device: Device = "auto") -> Dehazer:
    if name == "none":
        return Dehazer()
    if name in _BASELINES:
        return _Baseline(name)
    weights = open_weights(name)
    if weights.preset == "paper":
        return _Paper(weights, device)
    return (_Refined if weights.refined else _Fast)(weights, device)


def dehazer_fingerprint(name: str) -> str:
    return name if name in ("none", *_BASELINES) else sha256(open_weights(name).path)


class _Baseline(Dehazer):
    """Applied to every frame, hazy or not, as the methods were published."""

    def __init__(self, name: str) -> None:
        self._method = _BASELINES[name]

    def plan(self, thumbnails: Sequence[Thumbnail]) -> list[Plan]:
        return [Plan(judge_haze(thumbnail).index, 1) for thumbnail in thumbnails]

    def apply(
        self, plan: Plan, pixels: Pixels, window: Window | None = None, reuse: bool = False
    ) -> Pixels:
        return self._method(pixels)


class _Fast(Dehazer):
    def __init__(self, weights: Weights, device: Device) -> None:
        self._on_luma = weights.preset == "luma"
        self._network = _open_generator(weights, device)

    def plan(self, thumbnails: Sequence[Thumbnail]) -> list[Plan]:
        hazes = [judge_haze(thumbnail) for thumbnail in thumbnails]
        plans = [Plan(haze.index, haze.strength) for haze in hazes]
        hazy = [number for number, haze in enumerate(hazes) if haze.strength]
        outputs = self._network(_sampled(thumbnails[number]) for number in hazy)
        for number, fields in zip(hazy, outputs, strict=True):
            haze = hazes[number]
            correction = Correction(fields[..., :3], fields[..., 3:], self._on_luma)
            if haze.monochrome:
                correction = correction.colourless()
            plans[number] = Plan(haze.index, haze.strength, correction.faded(haze.strength))
        return plans


class _Refined(_Fast):
    def __init__(self, weights: Weights, device: Device) -> None:
        super().__init__(weights, device)
        self._refine = Refinement(weights, device)

    def apply(
        self, plan: Plan, pixels: Pixels, window: Window | None = None, reuse: bool = False
    ) -> Pixels:
        if not plan.correction:
            return pixels
        return self._refine([self._corrected(plan, pixels, window, reuse)])[0]

    def apply_all(self, plans: Sequence[Plan], frames: Sequence[Pixels]) -> list[Pixels]:
        work = list(zip(plans, frames, strict=True))
        hazy = [self._corrected(plan, pixels) for plan, pixels in work if plan.correction]
        refined = iter(self._refine(hazy))
        return [next(refined) if plan.correction else pixels for plan, pixels in work]

    def _corrected(
        self, plan: Plan, pixels: Pixels, window: Window | None = None, reuse: bool = False
    ) -> Corrected:
        hazy_luma = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return Corrected(super().apply(plan, pixels, window, reuse), hazy_luma, plan.strength)


class _Paper(Dehazer):
    def __init__(self, weights: Weights, device: Device) -> None:
        self._network = _open_generator(weights, device)

    def plan(self, thumbnails: Sequence[Thumbnail]) -> list[Plan]:
        return [Plan(haze.index, haze.strength) for haze in map(judge_haze, thumbnails)]

    def apply(
        self, plan: Plan, pixels: Pixels, window: Window | None = None, reuse: bool = False
    ) -> Pixels:
        if not plan.strength:
            return pixels
        height, width = pixels.shape[:2]
        top_level, monochrome = np.iinfo(pixels.dtype).max, is_monochrome(thumbnail_of(pixels))
        padded, clear = pad(to_8_bits(pixels), PAPER_STRIDE), np.empty_like(pixels)
        for top in range(0, height, _TILE):
            for left in range(0, width, _TILE):
                y, x = min(top, _MARGIN), min(left, _MARGIN)
                seen = padded[top - y : top + _TILE + _MARGIN, left - x : left + _TILE + _MARGIN]
                change = self._network([np.ascontiguousarray(seen)])[0] - seen / np.float32(255)
                if monochrome:
                    change = change.mean(axis=2, keepdims=True)
                tile = np.s_[top : top + _TILE, left : left + _TILE]
                rows, columns = pixels[tile].shape[:2]
                change = change[y : y + rows, x : x + columns] * (plan.strength * top_level)
                clear[tile] = (pixels[tile] + change).clip(0, top_level).round()
        return clear


def _sampled(thumbnail: Thumbnail) -> Pixels:
    size = SAMPLED_SIDE, SAMPLED_SIDE
    return cv2.resize(thumbnail, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _open_generator(weights: Weights, device: Device) -> Network:
    def build() -> tuple:
        facts = {"stride": PAPER_STRIDE} if weights.preset == "paper" else {"side": SAMPLED_SIDE}
        return Inference(weights.load()), facts

    return open_network(weights.blueprint("generator.py", build), device)
