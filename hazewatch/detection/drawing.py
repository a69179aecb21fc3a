"""Boxes and names on a picture."""

import colorsys
import zlib

import cv2
import numpy as np

from hazewatch.detection.detections import Detections
from hazewatch.frames.pixels import Pixels, to_8_bits


def draw(pixels: Pixels, detections: Detections) -> Pixels:
    """An 8-bit copy with the detections on it; they are in the pixels of this picture."""
    canvas = to_8_bits(pixels).copy()
    scale = min(max(max(canvas.shape) / 1600, 0.4), 2)
    weight = round(2 * scale + 0.7)
    font = (cv2.FONT_HERSHEY_SIMPLEX, scale)
    outlines = detections.outlines().round().astype(np.int32)
    for index in np.argsort(detections.confidences):
        name, corners = detections.classes[index], outlines[index]
        hue = zlib.crc32(name.encode()) % 360 / 360
        colour = [255 * share for share in colorsys.hsv_to_rgb(hue, 0.6, 1)]
        cv2.polylines(canvas, [corners], True, colour, weight, cv2.LINE_AA)
        text = f"{name} {detections.confidences[index]:.2f}"
        (width, height), below = cv2.getTextSize(text, *font, 1)
        (left, top), (right, _) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        if right - left > width / 3:  # on smaller boxes, names would bury the objects
            top = max(top, height + below)
            cv2.rectangle(canvas, (left, top - height - below), (left + width + 2, top), colour, -1)
            cv2.putText(canvas, text, (left + 1, top - below + 1), *font, (0, 0, 0), 1, cv2.LINE_AA)
    return canvas
