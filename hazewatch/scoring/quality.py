"""PSNR and SSIM of a picture against its clear twin, of the same shape and type."""

import math

import cv2
import numpy as np

from hazewatch.frames.pixels import Pixels

MAX_PSNR = 100.0  # stands for infinity, so that one perfect picture leaves a mean meaningful
SSIM_WINDOW = 11
_STRIP_PIXELS = 100_000


def psnr(picture: Pixels, clear: Pixels) -> float:
    error = cv2.norm(picture, clear, cv2.NORM_L2SQR) / clear.size / np.iinfo(clear.dtype).max ** 2
    return min(-10 * math.log10(error), MAX_PSNR) if error else MAX_PSNR


def ssim(picture: Pixels, clear: Pixels) -> float:
    """Wang et al. 2004: an 11×11 Gaussian window with σ 1.5, averaged over the three colours."""
    height, width = clear.shape[:2]
    rows, columns = height - SSIM_WINDOW + 1, width - SSIM_WINDOW + 1
    step = max(_STRIP_PIXELS // width, 4 * SSIM_WINDOW)
    strips = (slice(top, top + step + SSIM_WINDOW - 1) for top in range(0, rows, step))
    return sum(_ssim_sum(picture[strip], clear[strip]) for strip in strips) / (rows * columns * 3)


def _ssim_sum(picture: Pixels, clear: Pixels) -> float:
    def mean(image: np.ndarray) -> np.ndarray:
        edge = SSIM_WINDOW // 2
        return cv2.GaussianBlur(image, (SSIM_WINDOW, SSIM_WINDOW), 1.5)[edge:-edge, edge:-edge]

    x, y = (image * np.float32(1 / np.iinfo(image.dtype).max) for image in (picture, clear))
    mean_x, mean_y = mean(x), mean(y)
    product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance, variances = mean(x * y) - product, mean(x * x + y * y) - squares
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    return float((luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2)).sum(dtype=float))
