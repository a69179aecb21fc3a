"""Ultralytics' own predictor, for RT-DETR, open-vocabulary models and exported files."""

from collections.abc import Sequence
from pathlib import Path

import cv2

from hazewatch.detection.detections import Detections
from hazewatch.detection.yolo import MAX_DETECTIONS
from hazewatch.detection.yolo_network import describe, load_yolo
from hazewatch.frames.pixels import Pixels
from hazewatch.parallel import one_at_a_time
from hazewatch.runtime import choose_device
from hazewatch.settings import Device


class Stock:
    def __init__(self, path: Path, device: Device, size: int | None) -> None:
        self._yolo, self._device = load_yolo(path), choose_device(device)
        facts = describe(self._yolo)
        self.classes, self.size = tuple(facts["classes"]), int(size or facts["size"])

    def __call__(
        self, frames: Sequence[Pixels], confidence: float, wanted: Sequence[int]
    ) -> list[Detections]:
        return [self._detect(frame, confidence, wanted) for frame in frames]

    def _detect(self, frame: Pixels, confidence: float, wanted: Sequence[int]) -> Detections:
        [result] = one_at_a_time(
            self._yolo.predict,
            cv2.cvtColor(frame, cv2.COLOR_RGB2BGR),
            conf=confidence,
            classes=list(wanted),
            imgsz=self.size,
            max_det=MAX_DETECTIONS,
            device=self._device,
            verbose=False,
        )
        found = (result.boxes if result.obb is None else result.obb).cpu().numpy()
        classes = tuple(self.classes[int(index)] for index in found.cls)
        corners = None if result.obb is None else found.xyxyxyxy
        return Detections(found.xyxy, found.conf, classes, corners).within(*frame.shape[1::-1])
