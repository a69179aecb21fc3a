"""The classic baselines."""

import cv2
import numpy as np

from hazewatch.dehazing.correction import Correction
from hazewatch.dehazing.haze_cues import dark_channel
from hazewatch.frames.pixels import Pixels, shrink


def clahe(pixels: Pixels) -> Pixels:
    """Contrast-limited equalisation of Lab lightness: clip 2, 8×8 tiles."""
    equaliser = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(8, 8))
    if pixels.dtype == np.uint8:
        lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB)
        lab[..., 0] = equaliser.apply(lab[..., 0])
        return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)
    # OpenCV has no 16-bit Lab: take the change from 8 bits and keep the finer levels under it.
    coarse = (pixels >> 8).astype(np.uint8)
    change = (clahe(coarse).astype(np.int32) - coarse) << 8
    return (pixels + change).clip(0, 65_535).astype(np.uint16)


def dark_channel_prior(pixels: Pixels) -> Pixels:
    """He et al. 2009 with a guided filter, estimated at up to 640 pixels."""
    hazy = shrink(pixels, 640).astype(np.float32) / np.iinfo(pixels.dtype).max
    haziest = np.argsort(dark_channel(hazy, 15), axis=None)[-max(hazy.size // 3000, 1) :]
    airlight = hazy.reshape(-1, 3)[haziest].mean(axis=0).clip(0.05)
    rough = 1 - 0.95 * dark_channel(hazy / airlight, 15)

    def mean(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (61, 61))

    guide = hazy.mean(axis=2)
    covariance = mean(guide * rough) - mean(guide) * mean(rough)
    slope = covariance / (mean(guide * guide) - mean(guide) ** 2 + 1e-3)
    transmission = mean(slope) * guide + mean(mean(rough) - slope * mean(guide))
    gain = np.dstack([1 / transmission.clip(0.1, 1)] * 3)
    return Correction(gain, (1 - gain) * airlight).apply(pixels)
