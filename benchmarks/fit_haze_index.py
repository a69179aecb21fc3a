"""Fit the haze index's coefficients, on training sets only, and write them into the package.

python benchmarks/fit_haze_index.py
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from landscapes import as_open_country, from_a_hilltop, vignetted
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from hazewatch.dehazing.haze_cues import haze_cues, is_monochrome
from hazewatch.dehazing.haze_index import COEFFICIENTS, DUSK, haze_odds
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.finding import find_images, pair_images
from hazewatch.frames.pixels import Pixels, Thumbnail, shrink, thumbnail_of
from hazewatch.training.augmentation import part_of
from hazewatch.training.synthesis import Random, add_plume, draw_atmosphere
from hazewatch.training.transplants import drifted, measure_haze

DATA = Path("data")
REAL_PAIRS = ("o-haze", "nh-haze")
PAIRED = ("sots", *REAL_PAIRS)
HAZY = ["fog-people/train", "fog-unlabelled", *(f"{name}/train/hazy" for name in PAIRED)]
CLEAR = ["clear-traffic", "clear-people", "clear-night", "aerial/train"]
CLEAR += [f"{name}/train/clear" for name in PAIRED]
SHAPES = {
    "linear": (6,),
    "cells": (13, 32),
    "bias": (32,),
    "mean_cell": (32, 32),
    "top_cell": (32, 32),
    "frame_to_rows": (6, 32),
    "mean_row": (32, 16),
    "top_row": (32, 16),
    "frame": (6, 16),
    "last": (16,),
}
STEPS = 6000
CAUTION = 1.5  # log odds


class Example(NamedTuple):
    thumbnail: Thumbnail
    hazy: bool
    plain: bool  # an ordinary photo, which the linear part is fitted to


def reframed(pixels: Pixels, folder: str, random: Random) -> Example:
    """Another view of a photo; a clear one may get smoke, which is not haze, or haze."""
    hazy, overhead, lookout = folder in HAZY, folder.startswith("aerial"), False
    if random.random() < 0.6:
        shares = random.uniform(0.75 if hazy else 0.5, 1, 2)
        pixels = part_of(pixels, random.uniform(0, 1 - shares), shares)
    pixels = thumbnail_of(pixels[:, :: random.choice([1, -1])])
    if not overhead and random.random() < 0.25:
        pixels = as_open_country(pixels)
    if not hazy and folder != "clear-night":
        if lookout := random.random() < 0.3:
            pixels, overhead = from_a_hilltop(pixels, random), False
        if random.random() < (0.6 if lookout else 0.1):
            pixels = add_plume(pixels, random, 0.25 if lookout else 0.12)
        if hazy := random.random() < 0.25:
            haze = ("overhead", (0.35, 2)) if overhead else ("ground", (0.9 + 0.6 * lookout, 3.2))
            pixels = draw_atmosphere(random, *haze).veil(pixels)
    return Example(pixels, hazy, not lookout)


def through_another_camera(example: Example, random: Random) -> Example:
    flare, saturation = random.choice([0, random.uniform(0, 0.12)]), random.uniform(0.6, 1.3)
    colour = saturation * np.eye(3) + (1 - saturation) / 3
    colour *= random.lognormal(0, 0.03, (3, 1)) * random.uniform(0.6, 1.1)
    camera = np.column_stack([(1 - flare) * colour, 220 * flare * colour.sum(axis=1)])
    pixels = cv2.transform(example.thumbnail, camera)
    if wide_lens := random.random() < 0.12:
        pixels = vignetted(pixels, random)
    if random.random() < 0.15:  # infrared
        pixels = np.dstack([pixels[..., 1]] * 3)
    return Example(pixels, example.hazy, example.plain and not wide_lens)


def examples() -> Iterator[Example]:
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
            for _ in range(max(12, 2500 // len(paths))):
                thumbnail, hazy, plain = reframed(pixels, folder, random)
                if folder.startswith(REAL_PAIRS) and not hazy and plain and random.random() < 0.5:
                    haze = drifted(real_hazes[random.integers(len(real_hazes))], random)
                    thumbnail, hazy = haze.apply(thumbnail), True
                example = through_another_camera(Example(thumbnail, hazy, plain), random)
                if example.thumbnail.mean() > DUSK[0]:
                    yield example


def fit(frames: Tensor, cells: Tensor, hazy: Tensor, plain: Tensor) -> dict[str, Tensor]:
    torch.manual_seed(0)
    fitted = {k: (torch.randn(s) / s[0] ** 0.5).requires_grad_() for k, s in SHAPES.items()}
    optimiser = torch.optim.AdamW(fitted.values(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(hazy), (96,))
        linear, rest = haze_odds(fitted, frames[batch], cells[batch], torch.amax)
        # The linear part is fitted as if alone, but to vouch only for plain cases.
        loss = F.binary_cross_entropy_with_logits(linear + CAUTION, hazy[batch], plain[batch])
        loss += F.binary_cross_entropy_with_logits(linear.detach() + rest, hazy[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return fitted


if __name__ == "__main__":
    rows = [(*haze_cues(each, is_monochrome(each)), *truths) for each, *truths in examples()]
    columns = (torch.from_numpy(np.array(each, np.float32)) for each in zip(*rows, strict=True))
    save_file(fit(*columns), COEFFICIENTS)
