"""Print CUE_WEIGHTS for the haze index, fitted on training sets only.

python benchmarks/fit_haze_index.py
"""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from hazewatch.dehazing.haze_index import haze_cues, judge_haze
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.finding import find_images
from hazewatch.frames.pixels import Thumbnail, thumbnail_of

DATA = Path("data")
HAZY = ["fog-people/train", "fog-unlabelled"]
HAZY += [f"{name}/train/hazy" for name in ("sots", "o-haze", "nh-haze")]
CLEAR = [
    "clear-traffic",
    "clear-people",
    "clear-night",
    "o-haze/train/clear",
    "nh-haze/train/clear",
]


def views(folder: str) -> list[Thumbnail]:
    """Each frame whole, then a crop of it, which has more plain wall and sky."""
    random = np.random.default_rng(0)
    thumbnails = []
    for path in find_images(DATA / folder).values():
        pixels = read_frame(path).pixels
        height, width = pixels.shape[0] // 3, pixels.shape[1] // 3
        top, left = random.integers(height), random.integers(width)
        crop = pixels[top : top + 2 * height, left : left + 2 * width]
        thumbnails += [thumbnail_of(pixels), thumbnail_of(crop)]
    return thumbnails


def main() -> None:
    sets = {folder: views(folder) for folder in HAZY + CLEAR}
    signed_cues = np.array(
        [
            haze_cues(thumbnail) * (1 if folder in HAZY else -1)
            for folder, thumbnails in sets.items()
            for thumbnail in thumbnails
            if judge_haze(thumbnail).index is not None
        ]
    )
    fit = minimize(
        lambda w: np.logaddexp(0, -signed_cues @ w).mean() + 1e-4 * w[:-1] @ w[:-1],
        np.zeros(signed_cues.shape[1]),
    )
    print("CUE_WEIGHTS =", tuple(fit.x.round(2).tolist()))
    for folder, thumbnails in sets.items():
        strength = np.array([judge_haze(thumbnail).strength for thumbnail in thumbnails[::2]])
        untouched, full = np.mean(strength == 0), np.mean(strength == 1)
        print(f"{folder:20} untouched {untouched:4.0%}  fully corrected {full:4.0%}")


if __name__ == "__main__":
    main()
