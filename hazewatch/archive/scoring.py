"""Scoring the frames in a ledger against the user's labels."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from hazewatch.archive.ledger import Ledger
from hazewatch.detection.detections import Detections, class_key
from hazewatch.errors import HazewatchError
from hazewatch.frames.capture import Period
from hazewatch.scoring.comparing import ScoredFrame, compare
from hazewatch.scoring.comparison import Comparison
from hazewatch.scoring.labels.matching import few, match_labels, same_place
from hazewatch.scoring.labels.types import Labels, LabelSet
from hazewatch.watching import Watcher


def scored_classes(
    labels: LabelSet, known: Sequence[str], chosen: Sequence[str] | None, watcher: Watcher
) -> list[str]:
    """The classes that the labels name, the detector knows and the user wants."""
    counts = Counter(name for frame in labels.frames.values() for name in frame.classes)
    keys = {class_key(name) for name in known}
    unknown = ", ".join(f"{name} ({count})" for name, count in counts.items() if name not in keys)
    classes = sorted(counts.keys() & set(chosen or keys))
    if not classes:
        named = ", ".join(f"{name} ({count})" for name, count in counts.items()) or "no objects"
        wanted = "--classes asks for" if chosen else "the detector knows"
        raise HazewatchError(f"{labels.path} labels {named}; {wanted} {few(chosen or keys)}")
    if unknown and not chosen:
        watcher.problem(f"Not scored, since the detector has no such class: {unknown}")
    if absent := set(chosen or ()) - counts.keys():
        watcher.problem(f"Not scored, since no label has such a class: {', '.join(sorted(absent))}")
    return classes


def score_ledger(
    ledger: Ledger,
    root: Path,
    labels: LabelSet,
    variants: Mapping[str, str],
    classes: Sequence[str],
    confidence: float,
    period: Period,
    watcher: Watcher,
) -> Comparison:
    """`variants` gives the fingerprint of each variant's dehazer."""
    rows = ledger.query(
        "SELECT name, width, height, haze, captured_at FROM frames WHERE seconds IS NULL ORDER BY 1"
    )
    images = {os.fsdecode(name): rest for name, *rest in rows}
    matched = match_labels(labels, images, root)
    # By YOLO's convention, and only by that, an image with no file is one with no objects.
    blank = Labels.of([], "") if labels.format == "YOLO" else None
    frames, found = [], {variant: list[Detections]() for variant in variants}
    unscored, resized = [], []
    for name, (width, height, haze, captured_at) in images.items():
        truth = labels.frames[matched[name]] if name in matched else blank
        if truth is None or not period.holds(captured_at and datetime.fromisoformat(captured_at)):
            continue
        query = "SELECT dehazer, packed FROM candidates WHERE name = ?"
        stored = dict(ledger.query(query, os.fsencode(name)))
        if not stored.keys() >= set(variants.values()):
            unscored.append(name)
            continue
        if truth.size not in (None, (width, height)):
            resized.append(name)
        frames.append(ScoredFrame(name, truth.in_pixels(width, height), haze))
        for variant, fingerprint in variants.items():
            found[variant].append(Detections.unpacked(stored[fingerprint]))
    elsewhere = [name for name, key in matched.items() if not same_place(key, name, root)]
    fate = "count as having no objects" if blank else "are not scored"
    for names, what in (
        (images.keys() - matched.keys(), f"images have no labels and {fate}"),
        (labels.frames.keys() - set(matched.values()), "labelled names match no image"),
        (unscored, "labelled images failed or are gone, and are not scored"),
        (elsewhere, "images took the labels of a file of their name in another folder"),
        (resized, "images are not of the size that their labels state, so boxes may be off"),
    ):
        if names:
            watcher.problem(f"{len(names)} {what}: {few(names)}")
    if not frames:
        raise HazewatchError(f"{labels.path}: none of the labelled images could be scored")
    return compare(frames, found, classes, confidence)
