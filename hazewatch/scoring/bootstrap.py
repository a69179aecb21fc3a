"""mAP50 on resampled frames, without matching any box again."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hazewatch.scoring.average_precision import RECALLS, ClassMatches

RESAMPLES = 1000


def resample(frames: int) -> NDArray[np.float32]:
    """(RESAMPLES, frames): how often each frame is drawn. Fixed, so that methods are paired."""
    random = np.random.default_rng(0)
    draws = (
        np.bincount(random.integers(frames, size=frames), minlength=frames)
        for _ in range(RESAMPLES)
    )
    return np.fromiter(draws, np.dtype((np.float32, frames)), RESAMPLES)


def weighted_map50(matches: Mapping[str, ClassMatches], weights: NDArray[np.float32]) -> NDArray:
    """For each row of `weights`, mAP50 with each frame counted that often; NaN with no objects."""
    scores = np.array([_weighted_ap50(each, weights) for each in matches.values()])
    present = ~np.isnan(scores).all(axis=0)
    means = np.full(len(weights), np.nan)
    means[present] = np.nanmean(scores[:, present], axis=0)
    return means


def _weighted_ap50(matches: ClassMatches, weights: NDArray[np.float32]) -> NDArray:
    # Precision peaks only at hits, so false alarms after the last hit are of no account.
    hits = np.flatnonzero(matches.hits[0])
    alarms = np.flatnonzero(matches.false_alarms[0, : hits.max(initial=0)])
    hit_frames, alarm_frames = matches.frames[hits], matches.frames[alarms]
    alarms_before = np.searchsorted(alarms, hits)
    running = np.zeros(len(alarms) + 1, np.float32)
    scores = np.full(len(weights), np.nan)
    for row, (weight, objects) in enumerate(zip(weights, weights @ matches.objects, strict=True)):
        if objects:
            found = weight[hit_frames].cumsum(dtype=np.float64)
            weight.take(alarm_frames).cumsum(out=running[1:])
            precision = np.append(found / np.maximum(found + running[alarms_before], 1), 0)
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            scores[row] = envelope[np.searchsorted(found / objects, RECALLS)].mean()
    return scores
