"""Fit the haze index's coefficients, on training sets only, and write them into the package.

python benchmarks/fit_haze_index.py
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from hazewatch.dehazing.haze_cues import haze_cues, is_monochrome
from hazewatch.dehazing.haze_index import COEFFICIENTS, DUSK, haze_odds
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.finding import find_images, pair_images
from hazewatch.frames.pixels import Pixels, Thumbnail, shrink, thumbnail_of
from hazewatch.training.augmentation import drifted, measure_haze
from hazewatch.training.synthesis import add_plume, clouds, draw_atmosphere

DATA = Path("data")
REAL_PAIRS = ("o-haze", "nh-haze")
PAIRED = ("sots", *REAL_PAIRS)
HAZY = ["fog-people/train", "fog-unlabelled", *(f"{name}/train/hazy" for name in PAIRED)]
CLEAR = ["clear-traffic", "clear-people", "clear-night", "aerial/train"]
CLEAR += [f"{name}/train/clear" for name in PAIRED]
SHAPES = {
    "linear": (6,),
    "cells_1": (13, 32),
    "bias_1": (32,),
    "cells_2": (32, 32),
    "bias_2": (32,),
    "pooled": (32, 16),
    "frame": (6, 16),
    "last": (16,),
}
STEPS = 4000
CAUTION = 1.5  # log odds
RESTRAINT = 0.01  # on the network's part, so that it is 0 in most clear frames


def as_open_country(pixels: Pixels) -> Pixels:
    """The scene squeezed into a band at the horizon, between a plain sky and plain ground."""
    height, width = pixels.shape[:2]
    down = np.linspace(0, 1, height)
    rows = np.interp(down, [0, 0.38, 0.62, 1], [0, 0.1, 0.92, 1]) * (height - 1)
    squeezed = pixels[rows.astype(int)].astype(np.float32)
    plain = cv2.blur(squeezed, (width // 6, height // 10))
    detail = np.interp(down, [0.3, 0.4, 0.6, 0.7], [0, 1, 1, 0.2])[:, None, None]
    return (plain + detail * (squeezed - plain)).astype(np.uint8)


def under_fair_sky(pixels: Thumbnail, random: np.random.Generator) -> Thumbnail:
    """The scene under a wide sky, with far hills a little blue. The clear sets have few such."""
    side, horizon = len(pixels), random.uniform(0.3, 0.6)
    down = np.linspace(0, 1, side, dtype=np.float32)[:, None, None]
    pale = random.uniform(190, 270) * np.array([random.uniform(0.8, 1), 0.97, 1])
    deep = pale * np.array([0.25, 0.45, 0.9]) ** random.uniform(0.25, 1.3)
    sky = deep + (pale - deep) * (down / horizon).clip(0, 1) ** 2
    cover = cv2.resize(clouds(random), (side, side))[..., None] + random.uniform(-3, 0.3)
    sky = sky + (pale.max() * random.uniform(0.8, 1) - sky) * (2 * cover).clip(0, 1)
    rows = np.interp(down.ravel(), [horizon, 1], [random.uniform(0.2, 0.5), 1]) * (side - 1)
    ground = pixels[rows.astype(int)] * random.uniform(0.6, 1)
    distance = random.uniform(0, 0.6) * np.exp(
        -(down - horizon).clip(0) / random.uniform(0.02, 0.1)
    )
    ground += distance * ((pale + deep) / 2 - ground)
    skyline = horizon + random.uniform(0, 0.02) * cv2.resize(clouds(random)[:1], (side, 1)).T
    return np.where(down < skyline, sky, ground).clip(0, 255).astype(np.uint8)


def varied(pixels: Pixels, folder: str, random: np.random.Generator) -> tuple[Thumbnail, bool]:
    """Another view of a photo, through another camera, and whether it is hazy."""
    hazy, overhead = folder in HAZY, folder.startswith("aerial")
    if random.random() < 0.6:
        size = (random.uniform(0.75 if hazy else 0.5, 1, 2) * pixels.shape[:2]).astype(int)
        top, left = random.integers(pixels.shape[:2] - size + 1)
        pixels = pixels[top : top + size[0], left : left + size[1]]
    pixels = thumbnail_of(pixels[:, :: random.choice([1, -1])])
    if not overhead and random.random() < 0.25:
        pixels = as_open_country(pixels)
    if not hazy and folder != "clear-night":
        if random.random() < 0.25:
            pixels, overhead = under_fair_sky(pixels, random), False
        if random.random() < 0.2:
            pixels = add_plume(pixels, random)
        if hazy := random.random() < 0.25:
            haze = ("overhead", (0.35, 2)) if overhead else ("ground", (0.9, 3.2))
            pixels = draw_atmosphere(random, *haze).veil(pixels)
    flare, saturation = random.choice([0, random.uniform(0, 0.12)]), random.uniform(0.6, 1.3)
    colour = saturation * np.eye(3) + (1 - saturation) / 3
    colour *= random.lognormal(0, 0.03, (3, 1)) * random.uniform(0.6, 1.1)
    camera = np.column_stack([(1 - flare) * colour, 220 * flare * colour.sum(axis=1)])
    return cv2.transform(pixels, camera), hazy


def examples() -> Iterator[tuple[np.ndarray, np.ndarray, np.float32]]:
    random = np.random.default_rng(0)
    real_hazes = [
        measure_haze(*(read_frame(path).pixels for path in pair))
        for name in REAL_PAIRS
        for pair in pair_images(DATA / name / "train/hazy", DATA / name / "train/clear").values()
    ]
    for folder in HAZY + CLEAR:
        paths = find_images(DATA / folder).values()
        for path in paths:
            pixels = shrink(read_frame(path).pixels, 640)
            for _ in range(max(8, 1500 // len(paths))):
                thumbnail, hazy = varied(pixels, folder, random)
                if folder.startswith(REAL_PAIRS) and not hazy and random.random() < 0.4:
                    haze = drifted(real_hazes[random.integers(len(real_hazes))], random)
                    thumbnail, hazy = (
                        haze.apply(thumbnail)[:, :: random.choice([1, -1])].copy(),
                        True,
                    )
                if random.random() < 0.1:  # an infrared camera
                    thumbnail = np.dstack([thumbnail[..., 1]] * 3)
                if thumbnail.mean() > DUSK[0]:
                    yield *haze_cues(thumbnail, is_monochrome(thumbnail)), np.float32(hazy)


def fit(frames: Tensor, cells: Tensor, hazy: Tensor) -> dict[str, Tensor]:
    torch.manual_seed(0)
    fitted = {k: (torch.randn(s) / s[0] ** 0.5).requires_grad_() for k, s in SHAPES.items()}
    optimiser = torch.optim.AdamW(fitted.values(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, STEPS)
    for _ in range(STEPS):
        batch, half = torch.randint(len(hazy), (96,)), torch.randperm(cells.shape[1])[::2]
        linear, rest = haze_odds(fitted, frames[batch], cells[batch][:, half])
        # The linear part is fitted as if alone, but to vouch only for plain cases.
        loss = F.binary_cross_entropy_with_logits(linear + CAUTION, hazy[batch])
        loss += F.binary_cross_entropy_with_logits(linear.detach() + rest, hazy[batch])
        optimiser.zero_grad()
        (loss + RESTRAINT * rest.mean()).backward()
        optimiser.step()
        schedule.step()
    return fitted


if __name__ == "__main__":
    columns = (torch.from_numpy(np.stack(each)) for each in zip(*examples(), strict=True))
    save_file(fit(*columns), COEFFICIENTS)
