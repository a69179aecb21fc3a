"""Steadying a video's correction over time."""

import math

import cv2

from hazewatch.dehazing.dehazer import Plan
from hazewatch.frames.pixels import Thumbnail

MEMORY = 1.0  # seconds after which a frame's say in the correction has fallen to 1/e
CUT = 12.0  # mean change of level between frames, seen at 16×16, that marks a new shot


class Smoother:
    def __init__(self) -> None:
        self._last: tuple[Plan, Thumbnail, float] | None = None

    def __call__(self, plan: Plan, thumbnail: Thumbnail, seconds: float) -> Plan:
        outline = cv2.resize(thumbnail, (16, 16), interpolation=cv2.INTER_AREA)
        if self._last:
            before, outline_before, then = self._last
            if cv2.absdiff(outline, outline_before).mean() < CUT:
                plan = _blend(before, plan, 1 - math.exp(-abs(seconds - then) / MEMORY))
        self._last = plan, outline, seconds
        return plan


def _blend(before: Plan, now: Plan, share: float) -> Plan:
    strength = before.strength + share * (now.strength - before.strength)
    if strength < 0.002 and not now.strength:  # under half a level: the fade-out is over
        return now
    if before.correction and now.correction:
        return Plan(now.haze, strength, before.correction.towards(now.correction, share))
    if before.correction:
        return Plan(now.haze, strength, before.correction.faded(1 - share))
    return Plan(now.haze, strength, now.correction and now.correction.faded(share))
