"""Fog on a labelled road: the boxes tell how far things are, and where their lamps burn."""

import cv2
import numpy as np

from hazewatch.scoring.labels.types import Labels
from hazewatch.training.synthesis import Atmosphere, Floats, Random, clouds

_SIDE = 96
_Y, _X = (np.mgrid[:_SIDE, :_SIDE].astype(np.float32) + 0.5) / _SIDE
_VEHICLE_HEIGHTS = {"car": 1.0, "truck": 1.6, "bus": 1.8}  # in cars; the rest count as 1
_LAMPS = np.array([[1, 0.12, 0.08], [1, 0.8, 0.5]], np.float32)  # tail and head
_FURTHEST = 0.018  # the height in the frame of a car at the horizon


def draw_road_fog(random: Random, labels: Labels) -> Atmosphere:
    """`labels` are in shares of the frame, and have at least one box."""
    depth = random.uniform(0.013, 0.155) * _distance(labels, random) + random.uniform(0, 1.3)
    transmission = np.exp(-depth * np.exp(0.1 * cv2.resize(clouds(random), _Y.shape)))
    level, gamma = random.uniform(0.25, 0.9), round(random.uniform(1, 2), 1)
    tint = (1 + random.normal(0, 0.15 if random.random() < 0.15 else 0.025, 3)).clip(0.4)
    sky = 1 + random.uniform(0, 0.3) * (0.5 - _Y[..., None])
    light = random.uniform(0.7, 1) * min(level + 0.25, 1) * tint**0.7
    return Atmosphere(
        np.dstack([transmission] * 3),
        (level * tint * sky).clip(0.05, 1).astype(np.float32),
        gamma,
        (light.clip(0, 1) ** gamma).astype(np.float32),
        _glow(labels, transmission, random),
    )


def _distance(labels: Labels, random: Random) -> Floats:
    """One over the height that a car would have at each place."""
    left, top, right, bottom = labels.boxes.T
    heights = (bottom - top) / [_VEHICLE_HEIGHTS.get(name, 1) for name in labels.classes]
    below = _Y - np.median(bottom - 0.9 * heights)
    roadside = random.random() * (0.25 * np.abs(_X - 0.5) + 0.1 * np.minimum(below, 0))
    nearness = np.maximum(below, roadside).clip(_FURTHEST)
    for x, y, x2, y2, height in zip(left, top, right, bottom, heights, strict=True):
        across, down = (
            (2 * _X[0] - x - x2) / (x2 - x + 0.01),
            (2 * _Y[:, :1] - y - y2) / (y2 - y + 0.02),
        )
        nearness = np.maximum(nearness, height * (across**4 + down**4 < 1))
    return cv2.GaussianBlur(1 / nearness.astype(np.float32), (0, 0), random.uniform(0.7, 3))


def _glow(labels: Labels, transmission: Floats, random: Random) -> Floats:
    glow, lit = np.zeros((_SIDE, _SIDE, 3), np.float32), random.random()
    for (left, top, right, bottom), name in zip(labels.boxes.tolist(), labels.classes, strict=True):
        width, y = right - left, top + random.uniform(0.45, 0.6) * (bottom - top)
        if name in _VEHICLE_HEIGHTS and 0.02 < width < bottom - top and random.random() < lit:
            seen = transmission[tuple(min(int(at * _SIDE), _SIDE - 1) for at in (y, left))] ** 0.3
            colour = random.choice(_LAMPS) * random.uniform(0.2, 1.5) * seen
            halo = random.uniform(0.03, 0.25)
            for x in (left + 0.15 * width, right - 0.15 * width):
                reach = ((_X[0] - x) ** 2 + (0.56 * (_Y[:, :1] - y)) ** 2) / width**2  # 16:9
                lamp = np.exp(-np.minimum(reach / 0.004, 30)) + halo / (1 + reach / 0.03) ** 1.5
                glow += lamp[..., None] * colour
    return glow
