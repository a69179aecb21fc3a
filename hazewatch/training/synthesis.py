"""Haze from the scattering model, hazy = clear · t + airlight · (1 − t)."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from hazewatch.dehazing.correction import Correction
from hazewatch.frames.encoding import encode_jpeg
from hazewatch.frames.pixels import Pixels
from hazewatch.settings import HazeLevel, HazeMode

Floats = NDArray[np.float32]
Random = np.random.Generator

# Optical depth, −ln t: at the horizon on the ground, and of the mean in green from above.
OPTICAL_DEPTHS: dict[HazeMode, dict[HazeLevel, tuple[float, float]]] = {
    "ground": {"light": (0.2, 1.0), "medium": (1.0, 2.0), "heavy": (2.0, 3.2), "mixed": (0.2, 3.2)},
    "overhead": {
        "light": (0.4, 0.7),
        "medium": (0.8, 1.2),
        "heavy": (1.4, 1.9),
        "mixed": (0.3, 2.0),
    },
}
_WAVELENGTHS = np.array([650, 550, 450], np.float32) / 550  # of red, green and blue
_GRID = 64
_MIST = 0.9  # the optical depth under which most ground haze is sunlit


@dataclass(frozen=True)
class Atmosphere:
    transmission: Floats  # (rows, columns, 3), stretched over the frame
    airlight: Floats  # the same shape; as displayed, from 0 to 1
    gamma: float  # light mixes linearly, and is then displayed to the power 1 / gamma
    light: Floats | float = 1.0  # the share of each colour that reaches the scene
    glow: Floats | float = 0.0  # of lamps, like the transmission in shape, and linear

    def veil(self, clear: Pixels, thinned: float = 1.0) -> Pixels:
        """The scene through this haze, with its transmission `thinned` times higher."""
        transmission = np.minimum(self.transmission * thinned, 1)
        veil = self.airlight**self.gamma * (1 - transmission) + self.glow
        scattering = Correction(transmission * self.light, veil)
        if self.gamma == 1:
            return scattering.apply(clear)
        linear = _power(clear.dtype, np.dtype(np.uint16), self.gamma).take(clear)
        return _power(linear.dtype, clear.dtype, 1 / self.gamma).take(scattering.apply(linear))


def draw_atmosphere(random: Random, mode: HazeMode, depths: tuple[float, float]) -> Atmosphere:
    low, high = depths
    thickness = low * (high / low) ** random.random()  # thin haze is the commoner
    if mode == "overhead":
        patches = np.exp(random.uniform(0.05, 0.3) * clouds(random))
        depth = (patches / patches.mean())[..., None] * _WAVELENGTHS ** -random.uniform(0.2, 1.0)
        airlight = np.full((_GRID, _GRID, 3), random.uniform(0.75, 1.0)) + random.normal(0, 0.01, 3)
        gamma = 1.0
    elif thickness < _MIST and random.random() < 0.75:  # a bright, even, grey veil
        depth = np.dstack([_distance(random) ** random.uniform(0.2, 0.7)] * 3)
        airlight, gamma = np.full((_GRID, _GRID, 3), random.uniform(0.78, 1.0)), 1.0
    else:
        depth = _distance(random)[..., None] * _WAVELENGTHS ** -random.uniform(0, 0.15)
        tint = random.normal(0, 0.05 if random.random() < 0.15 else 0.015, 3)
        # Fog glows brighter towards the sky.
        glow = random.uniform(-0.02, 0.1) * np.linspace(1, -1, _GRID)[:, None]
        glow = glow + random.uniform(0, 0.03) * clouds(random)
        airlight = random.uniform(0.4, 0.95) * (1 + glow[..., None] + tint)
        gamma = round(random.uniform(1.0, 1.8), 1)
    transmission = np.exp(-thickness * depth).astype(np.float32)
    return Atmosphere(transmission, airlight.clip(0.05, 1).astype(np.float32), gamma)


def draw_haze(random: Random, mode: HazeMode, level: HazeLevel = "mixed") -> Atmosphere:
    return draw_atmosphere(random, mode, OPTICAL_DEPTHS[mode][level])


def add_plume(clear: Pixels, random: Random, largest: float = 0.12) -> Pixels:
    """Smoke: part of the scene, which a dehazer must learn to leave in.

    `largest` is its greatest radius, as a share of the frame.
    """
    y, x = np.mgrid[0 : 1 : _GRID * 1j, 0 : 1 : _GRID * 1j]
    width, height = random.uniform(0.02, [largest, 0.7 * largest])
    rise = random.uniform(0.3, 0.8) - y
    reach = np.hypot((x - random.random() + random.normal(0, 0.6) * rise) / width, rise / height)
    opacity = random.uniform(0.2, 0.95) * np.exp(-(reach**2) * np.exp(0.5 * clouds(random)))
    opacity = np.dstack([opacity.astype(np.float32)] * 3)
    level = random.uniform(0.15, 0.5) if random.random() < 0.25 else random.uniform(0.6, 0.95)
    return Correction(1 - opacity, opacity * level).apply(clear)


def degrade(pixels: Pixels, random: Random, worst: bool = False) -> Pixels:
    """What cheap cameras add to 8-bit pixels: a soft lens, noise and hard compression."""
    if random.random() < 0.3:
        pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.3, 1.3 if worst else 0.9))
    noise = random.standard_normal((*pixels.shape[:2], 1), np.float32)
    noise *= max(random.uniform(-0.7, 2), 0) if worst else random.uniform(0, 1.3)
    pixels = cv2.add(pixels, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    return simplejpeg.decode_jpeg(
        encode_jpeg(pixels, int(random.integers(35 if worst else 50, 96)))
    )


@cache
def _power(source: np.dtype, target: np.dtype, exponent: float) -> NDArray:
    """A table from each level of one integer type to that level, raised to a power, in another."""
    levels = np.linspace(0, 1, np.iinfo(source).max + 1) ** exponent
    return (levels * np.iinfo(target).max).round().astype(target)


def _distance(random: Random) -> Floats:
    """A guess at depth, 1 at the horizon: ground that recedes, nearer sides, and unevenness."""
    y, x = np.mgrid[0 : 1 : _GRID * 1j, 0 : 1 : _GRID * 1j]
    below_horizon = (y - random.uniform(0.25, 0.6)).clip(0)
    off_centre = np.abs(x - random.uniform(0.2, 0.8))
    distance = 1 / (1 + random.uniform(0, 9) * below_horizon + random.uniform(0, 2) * off_centre)
    return distance * np.exp(random.uniform(0, 0.2) * clouds(random))


def clouds(random: Random) -> Floats:
    """Smooth noise with a deviation of about 1, weaker at each finer scale."""
    return layered_noise(random, _GRID, {3: 0.9, 6: 0.45, 12: 0.15})


def layered_noise(random: Random, side: int, weights: dict[int, float]) -> Floats:
    """A weighted sum of layers, each of so many random cells across."""
    layers = [
        weight * cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)
        for cells, weight in weights.items()
        for noise in [random.standard_normal((cells, cells), np.float32)]
    ]
    return np.sum(layers, axis=0)
