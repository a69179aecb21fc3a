"""Steadying a video's correction over time."""

import math
from dataclasses import replace

import cv2

from hazewatch.dehazing.dehazer import Plan
from hazewatch.frames.pixels import Thumbnail

MEMORY = 1.0  # seconds after which a frame's say in the correction has fallen to 1/e
CUT = 12.0  # mean change of level between frames, seen at 16×16, that marks a new shot


class Smoother:
    def __init__(self) -> None:
        self._last: tuple[Plan, Thumbnail, float] | None = None
        self._lift = 0.0

    def __call__(self, plan: Plan, thumbnail: Thumbnail, seconds: float) -> Plan:
        outline, share = cv2.resize(thumbnail, (16, 16), interpolation=cv2.INTER_AREA), 1.0
        if self._last:
            before, outline_before, then = self._last
            if cv2.absdiff(outline, outline_before).mean() < CUT:
                share = 1 - math.exp(-abs(seconds - then) / MEMORY)
                plan = _blend(before, plan, share)
        self._last = plan, outline, seconds
        if not (correction := plan.correction):
            self._lift = 0.0
            return plan
        # Even a steady gain magnifies the camera's own flicker, so the mean change is held too.
        hazy = cv2.resize(outline, correction.gain.shape[1::-1]) / 255
        lift = float(((correction.gain - 1) * hazy + correction.offset).mean())
        self._lift += share * (lift - self._lift)
        offset = correction.offset + (self._lift - lift)
        return replace(plan, correction=replace(correction, offset=offset))


def _blend(before: Plan, now: Plan, share: float) -> Plan:
    strength = before.strength + share * (now.strength - before.strength)
    if strength < 0.002 and not now.strength:  # under half a level: the fade-out is over
        return now
    if before.correction and now.correction:
        return Plan(now.haze, strength, before.correction.towards(now.correction, share))
    if before.correction:
        return Plan(now.haze, strength, before.correction.faded(1 - share))
    return Plan(now.haze, strength, now.correction and now.correction.faded(share))
