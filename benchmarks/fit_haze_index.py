"""Print CUE_WEIGHTS for the haze index, fitted on training sets only.

python benchmarks/fit_haze_index.py
"""

from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import minimize

from hazewatch.dehazing.haze_index import haze_cues, judge_haze
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.finding import find_images
from hazewatch.frames.pixels import Pixels, Thumbnail, thumbnail_of

DATA = Path("data")
PAIRED = ("sots", "o-haze", "nh-haze")
HAZY = ["fog-people/train", "fog-unlabelled", *(f"{name}/train/hazy" for name in PAIRED)]
CLEAR = ["clear-traffic", "clear-people", "clear-night", *(f"{n}/train/clear" for n in PAIRED)]


def as_open_country(pixels: Pixels) -> Pixels:
    """The scene squeezed into a band at the horizon, between a plain sky and plain ground."""
    height, width = pixels.shape[:2]
    down = np.linspace(0, 1, height)
    rows = np.interp(down, [0, 0.38, 0.62, 1], [0, 0.1, 0.92, 1]) * (height - 1)
    squeezed = pixels[rows.astype(int)].astype(np.float32)
    plain = cv2.blur(squeezed, (width // 6, height // 10))
    detail = np.interp(down, [0.3, 0.4, 0.6, 0.7], [0, 1, 1, 0.2])[:, None, None]
    return (plain + detail * (squeezed - plain)).astype(np.uint8)


def views(folder: str) -> list[Thumbnail]:
    """Each frame whole, an upper part of it, and as open country."""
    random = np.random.default_rng(0)
    thumbnails = []
    for path in find_images(DATA / folder).values():
        pixels = read_frame(path).pixels
        height, width = pixels.shape[0] // 3, pixels.shape[1] // 3
        left = random.integers(width)
        crop = pixels[: 2 * height, left : left + 2 * width]
        thumbnails += [thumbnail_of(each) for each in (pixels, crop, as_open_country(pixels))]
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
        strength = np.array([judge_haze(thumbnail).strength for thumbnail in thumbnails[::3]])
        untouched, full = np.mean(strength == 0), np.mean(strength == 1)
        print(f"{folder:20} untouched {untouched:4.0%}  fully corrected {full:4.0%}")


if __name__ == "__main__":
    main()
