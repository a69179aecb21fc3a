"""Scoring several variants of the same labelled frames against the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hazewatch.dehazing.haze_index import level_of
from hazewatch.detection.detections import Detections
from hazewatch.errors import HazewatchError
from hazewatch.scoring.average_precision import ClassMatches, match
from hazewatch.scoring.bootstrap import resample, weighted_map50
from hazewatch.scoring.comparison import ClassScore, Comparison, Variant
from hazewatch.scoring.labels.types import Labels

_EXTREMES = 3


@dataclass(frozen=True)
class ScoredFrame:
    name: str
    labels: Labels  # in pixels
    haze: float | None


def compare(
    frames: Sequence[ScoredFrame],
    variants: Mapping[str, Sequence[Detections]],
    classes: Sequence[str],
    confidence: float,
) -> Comparison:
    labels = [frame.labels for frame in frames]
    matches = {name: match(labels, found, classes) for name, found in variants.items()}
    first, second, *_ = matches.values()
    if not first:
        raise HazewatchError(f"the labelled frames hold no {', '.join(classes)} to score")
    levels = [level_of(frame.haze) for frame in sorted(frames, key=lambda each: each.haze or -1)]
    counts = {level: levels.count(level) for level in dict.fromkeys(levels)}
    in_level = np.array(
        [[level_of(f.haze) == level for f in frames] for level in counts], np.float32
    )
    draws = resample(len(frames))
    resampled = {name: weighted_map50(each, draws) for name, each in matches.items()}
    baseline, baseline_map = next(iter(resampled.values())), _scores(first, confidence)[-1].ap50
    results = []
    for name, each in matches.items():
        scores = _scores(each, confidence)
        interval = np.nanpercentile(resampled[name] - baseline, [2.5, 97.5]).tolist()
        by_haze = [None if np.isnan(ap) else float(ap) for ap in weighted_map50(each, in_level)]
        results.append(Variant(name, scores, scores[-1].ap50 - baseline_map, interval, by_haze))
    change = _net_hits(second, confidence) - _net_hits(first, confidence)
    gained, lost = (
        {
            frames[index].name: int(change[index])
            for index in np.argsort(-sign * change, kind="stable")[:_EXTREMES]
            if sign * change[index] > 0
        }
        for sign in (1, -1)
    )
    return Comparison(len(frames), confidence, results, counts, gained, lost)


def _scores(matches: Mapping[str, ClassMatches], confidence: float) -> list[ClassScore]:
    objects = [int(each.objects.sum()) for each in matches.values()]
    curves = [each.precisions[0] for each in matches.values()]
    figures = [
        [*each.precision_and_recall(confidence), each.precisions[0].mean(), each.precisions.mean()]
        for each in matches.values()
    ]
    rows = [*zip(matches, objects, figures, curves, strict=True)]
    rows.append(("all", sum(objects), np.mean(figures, axis=0).tolist(), np.mean(curves, axis=0)))
    return [
        ClassScore(name, count, float(p), float(r), float(ap50), float(ap), curve.round(4).tolist())
        for name, count, (p, r, ap50, ap), curve in rows
    ]


def _net_hits(matches: Mapping[str, ClassMatches], confidence: float) -> NDArray:
    """For each frame, hits less false alarms, as the user would see them."""
    nets = [
        np.bincount(
            each.frames,
            (each.hits[0].astype(int) - each.false_alarms[0]) * (each.confidences >= confidence),
            len(each.objects),
        )
        for each in matches.values()
    ]
    return np.sum(nets, axis=0)
