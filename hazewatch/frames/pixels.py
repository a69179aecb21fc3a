"""The pixel types that every package shares, and conversions between them."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8 | np.uint16]
"""(height, width, 3), RGB, upright, over the full range of its type."""

Thumbnail = NDArray[np.uint8]
"""(THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), RGB: a whole frame, squeezed square."""

THUMBNAIL_SIDE = 256


def to_8_bits(pixels: Pixels) -> NDArray[np.uint8]:
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=1 / 257)  # type: ignore[return-value]


def thumbnail_of(pixels: Pixels) -> Thumbnail:
    # Sampled, not averaged: that costs a tenth as much, and keeps the darkest and brightest values.
    return to_8_bits(cv2.resize(pixels, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)))


def fitted_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    """The width and height of the same shape with the given longer side."""
    scale = long_side / max(width, height)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def shrink(pixels: Pixels, long_side: int) -> Pixels:
    height, width = pixels.shape[:2]
    if max(width, height) <= long_side:
        return pixels
    return cv2.resize(pixels, fitted_size(width, height, long_side), interpolation=cv2.INTER_AREA)


def pad(pixels: NDArray[np.uint8], stride: int) -> NDArray[np.uint8]:
    """Repeat the last row and column, up to multiples of `stride`."""
    height, width = pixels.shape[:2]
    return cv2.copyMakeBorder(pixels, 0, -height % stride, 0, -width % stride, cv2.BORDER_REPLICATE)
