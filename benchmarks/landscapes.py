"""Clear views over open country, made from other photos. The clear sets are nearly all streets."""

import cv2
import numpy as np

from hazewatch.frames.pixels import THUMBNAIL_SIDE as SIDE
from hazewatch.frames.pixels import Thumbnail
from hazewatch.training.synthesis import Floats, Random, clouds

_DOWN = np.linspace(0, 1, SIDE, dtype=np.float32)[:, None, None]
_ACROSS = _DOWN.transpose(1, 0, 2)


def as_open_country(pixels: Thumbnail) -> Thumbnail:
    """The scene squeezed into a band at the horizon, between a plain sky and plain ground."""
    rows = np.interp(_DOWN.ravel(), [0, 0.38, 0.62, 1], [0, 0.1, 0.92, 1]) * (SIDE - 1)
    squeezed = pixels[rows.astype(int)].astype(np.float32)
    plain = cv2.blur(squeezed, (SIDE // 6, SIDE // 10))
    detail = np.interp(_DOWN, [0.3, 0.4, 0.6, 0.7], [0, 1, 1, 0.2])
    return (plain + detail * (squeezed - plain)).astype(np.uint8)


def from_a_hilltop(pixels: Thumbnail, random: Random) -> Thumbnail:
    """The scene, or hills, under a wide sky, with the far distance a little blue."""
    horizon = random.uniform(0.25, 0.6)
    pale = np.float32(random.uniform(170, 280) * np.array([random.uniform(0.75, 1), 0.97, 1]))
    deep = pale * np.float32([0.2, 0.38, 0.8]) ** random.uniform(0.25, 1.4)
    sky = deep + (pale - deep) * (_DOWN / horizon).clip(0, 1) ** random.uniform(1, 3)
    white, exposure = float(pale.max()), random.choice([1, random.uniform(0.5, 1)])
    pale, deep, sky = (each * float(exposure) for each in (pale, deep, sky))  # clouds outshine it
    if random.random() < 0.7:
        sky = _clouded(sky, white, horizon, random)
    if random.random() < 0.5:
        rows = np.interp(_DOWN.ravel(), [horizon, 1], [random.uniform(0.2, 0.5), 1]) * (SIDE - 1)
        ground = pixels[rows.astype(int)] * np.float32(random.uniform(0.5, 1))
    else:
        ground = _hills(horizon, random)
    distance = np.exp(-(_DOWN - horizon).clip(0) / random.uniform(0.02, 0.2))
    air = pale + random.uniform(0.1, 0.9) * (deep - pale)
    ground += random.uniform(0, 0.85) * distance * (air - ground)
    skyline = horizon + random.uniform(0, 0.02) * cv2.resize(clouds(random)[:1], (SIDE, 1)).T
    below = ((_DOWN - skyline) / random.uniform(0.002, 0.03)).clip(0, 1)
    return (sky + below * (ground - sky)).clip(0, 255).astype(np.uint8)


def vignetted(pixels: Thumbnail, random: Random) -> Thumbnail:
    """Through a wide lens, whose picture does not reach the corners."""
    reach = np.hypot(_DOWN - 0.5, _ACROSS - 0.5)
    lit = (random.uniform(0.58, 0.75) - reach) / random.uniform(0.03, 0.25)
    return (pixels * lit.clip(0.04, 1)).astype(np.uint8)


def _clouded(sky: Floats, white: float, horizon: float, random: Random) -> Floats:
    shape, shade = (_rough(_DOWN / horizon, random.uniform(0.5, 0.8), random) for _ in range(2))
    cover = (random.uniform(0.7, 4) * (shape + random.uniform(-1.2, 1.8))).clip(0, 1)
    cover *= (1 + random.uniform(0, 6) * (0.4 - _DOWN / horizon)).clip(0, 1)  # lost in the distance
    shadow = random.uniform(0.05, 0.22) * (shade + 1.5).clip(0) * (1 - 0.7 * _DOWN / horizon)
    return sky + cover * (white * random.uniform(0.85, 1.1) * (1 - shadow).clip(0.2) - sky)


def _hills(horizon: float, random: Random) -> Floats:
    far = (1 - _DOWN) / (1 - horizon)
    scrub, soil = (_rough(far, random.uniform(0.6, 1), random) for _ in range(2))
    green, brown = np.float32([[0.8, 0.95, 0.6], [1.15, 1, 0.85]] * random.lognormal(0, 0.07, 3))
    colour = green + (brown - green) * (soil + random.normal()).clip(0, 1)
    return random.uniform(30, 140) * colour * np.exp(random.uniform(0.12, 0.45) * scrub)


def _rough(far: Floats, roughness: float, random: Random) -> Floats:
    """Noise at every scale, with a deviation near 1, foreshortened as `far` goes from 0 to 1."""
    noise, weights = np.zeros((2, 2), np.float32), roughness ** np.arange(7, dtype=np.float32)
    for weight in weights / np.linalg.norm(weights):
        noise = cv2.pyrUp(noise)
        noise += weight * random.standard_normal(noise.shape, np.float32)
    rows = (far.ravel().clip(0, 1) ** 1.6 * (SIDE - 1)).astype(int)
    return 1.4 * noise[rows, :, None]
