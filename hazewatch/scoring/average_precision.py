"""Average precision through pycocotools, kept in a form that any choice of frames can reuse."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from hazewatch.detection.detections import Detections, class_key
from hazewatch.scoring.labels.types import Labels

RECALLS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 1000  # of one class in one frame; COCO's usual 100 is too few for a full road


@dataclass(frozen=True)
class ClassMatches:
    """pycocotools' verdict on each detection of one class, most confident first."""

    objects: NDArray[np.int64]  # (frames,): how many there are to find in each
    frames: NDArray[np.int64]  # (detections,): the frame that each is in
    confidences: NDArray[np.float64]
    hits: NDArray[np.bool_]  # (10, detections): at IoU 0.5, 0.55, … 0.95
    false_alarms: NDArray[np.bool_]  # the same; a match with an ignored region is neither
    precisions: NDArray[np.float64]  # (10, 101): at each IoU and each of RECALLS

    def precision_and_recall(self, confidence: float) -> tuple[float, float]:
        """At IoU 0.5."""
        shown = self.confidences >= confidence
        hits, false_alarms = self.hits[0, shown].sum(), self.false_alarms[0, shown].sum()
        return float(hits / max(int(hits + false_alarms), 1)), float(hits / self.objects.sum())


def match(
    labels: Sequence[Labels], detections: Sequence[Detections], classes: Sequence[str]
) -> dict[str, ClassMatches]:
    """Score each frame's detections against its labels, which are in pixels.

    A class with no object to find has no precision, and is left out.
    """
    # A class at a time keeps pycocotools' dictionary per box from filling the memory.
    keys = [np.array([class_key(name) for name in found.classes], str) for found in detections]
    matches = {name: _match_class(name, labels, detections, keys) for name in classes}
    return {name: each for name, each in matches.items() if each}


def _match_class(
    name: str, labels: Sequence[Labels], detections: Sequence[Detections], keys: list[NDArray]
) -> ClassMatches | None:
    truths, guesses = [], []
    for frame, (truth, found, key) in enumerate(zip(labels, detections, keys, strict=True)):
        own = np.array(truth.classes, str) == name
        truths += _records(frame, truth.boxes[own], "iscrowd", truth.ignored[own])
        guesses += _records(
            frame, found.boxes[key == name], "score", found.confidences[key == name]
        )
    if all(record["iscrowd"] for record in truths):
        return None
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_coco(truths, len(labels)), _coco(guesses, len(labels)), "bbox")
        evaluation.params.maxDets = [MAX_DETECTIONS]
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, np.inf]], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
    judged = [each for each in evaluation.evalImgs if each]
    objects = np.zeros(len(labels), np.int64)
    for each in judged:
        objects[each["image_id"]] = np.count_nonzero(each["gtIgnore"] == 0)
    frames = np.concatenate([np.full(len(each["dtIds"]), each["image_id"]) for each in judged])
    confidences = np.concatenate([each["dtScores"] for each in judged])
    order = np.argsort(-confidences, kind="stable")
    matched, ignored = (
        np.hstack([each[key] for each in judged])[:, order].astype(bool)
        for key in ("dtMatches", "dtIgnore")
    )
    precisions = evaluation.eval["precision"][:, :, 0, 0, 0]
    hits, false_alarms = matched & ~ignored, ~matched & ~ignored
    return ClassMatches(objects, frames[order], confidences[order], hits, false_alarms, precisions)


def _records(frame: int, boxes: NDArray, key: str, values: NDArray) -> list[dict]:
    return [
        {"image_id": frame, "bbox": [x, y, x2 - x, y2 - y], "area": (x2 - x) * (y2 - y), key: value}
        for (x, y, x2, y2), value in zip(boxes.tolist(), values.tolist(), strict=True)
    ]


def _coco(records: list[dict], frames: int) -> COCO:
    for number, record in enumerate(records, 1):  # an id of 0 would never count as matched
        record.update(id=number, category_id=1)
    coco = COCO()
    images = [{"id": frame} for frame in range(frames)]
    coco.dataset = {"images": images, "categories": [{"id": 1}], "annotations": records}
    coco.createIndex()
    return coco
