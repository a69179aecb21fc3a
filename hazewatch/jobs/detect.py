"""`hazewatch detect`."""

import dataclasses
import functools
from datetime import UTC, datetime
from pathlib import Path

from hazewatch.archive.folder import RUNS
from hazewatch.archive.records import Detecting
from hazewatch.detection.loading import (
    class_indices,
    detector_fingerprint,
    locate_detector,
    open_detector,
    parse_classes,
)
from hazewatch.errors import UsageError
from hazewatch.files import write_whole
from hazewatch.frames.finding import find_images, root_of
from hazewatch.jobs.archive import Run, archive_run, method_of
from hazewatch.reports.exchange import write_coco, write_geojson
from hazewatch.reports.tables import write_detections, write_map
from hazewatch.scoring.labels.locating import locate_labels, read_labels, require_labels
from hazewatch.scoring.labels.matching import match_labels
from hazewatch.scoring.labels.types import LabelSet
from hazewatch.settings import DetectSettings, variants_of
from hazewatch.watching import Summary, Watcher
lazy from hazewatch.archive.previews import refresh_previews
lazy from hazewatch.archive.scoring import score_ledger, scored_classes
lazy from hazewatch.reports.html import stored_comparison, write_report

_HOUSEKEEPING = {"out", "quiet", "json", "workers", "settle", "moved", "start_over", "scheduler"}


def run(settings: DetectSettings, watcher: Watcher, remark: str | None = None) -> Summary:
    """`remark` is shown under the report's title."""
    if len(settings.dehazer) > 1 and not settings.map_report:
        raise UsageError("several --dehazer can only be compared: add --map-report")
    methods = {title: method_of(name) for title, name in variants_of(settings.dehazer).items()}
    labels = _labels(settings, watcher)
    detector = locate_detector(settings.detector)
    job = Detecting(
        detector.absolute(),
        detector_fingerprint(detector),
        settings.conf,
        parse_classes(settings.classes),
        settings.size,
        settings.tile,
        settings.stride,
        tuple(methods.values()) if settings.map_report else (),
        settings.draw,
        settings.yolo,
    )

    @functools.cache
    def known_classes() -> tuple[str, ...]:
        """Loads the detector, which a run with nothing new does not need, and checks --classes."""
        loaded = open_detector(job.detector, settings.device, job.size)
        class_indices(loaded, job.classes)
        return loaded.classes

    classes: list[str] = []
    if settings.map_report and labels:
        # Whatever is wrong with the labels is found here, before the long part of the run.
        images = find_images(settings.source, [settings.out or RUNS])
        match_labels(labels, images, root_of(settings.source))
        classes = scored_classes(labels, known_classes(), job.classes, watcher)
    if settings.start_over:  # a wrong option must stop the run before anything is set aside
        known_classes()
    exports = ("detections.csv", "report.html", *(["coco-results.json"] * settings.coco))
    dehazer = list(methods.values())[1]
    with archive_run(settings, dehazer, job, watcher, exports) as done:
        ledger, out = done.ledger, done.summary.out
        if classes and labels:
            variants = {name: method.fingerprint for name, method in methods.items()}
            comparison = score_ledger(
                ledger,
                done.setup.root,
                labels,
                variants,
                classes,
                job.confidence,
                done.period,
                watcher,
            )
            done.summary.comparison = comparison
            ledger.remember("comparison", comparison.as_dict())
            ledger.remember("scored_at", datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"))
            write_map(comparison, out)
        if done.stale:
            write_detections(ledger, out)
            write_geojson(ledger, out)
        if settings.coco and (done.stale or labels):
            scored = dehazer.fingerprint if classes else None
            write_coco(ledger, done.setup, labels, list(known_classes()), scored)
        if done.stale and settings.yolo:
            write_whole(out / "labels" / "classes.txt", "\n".join(known_classes()) + "\n")
        if done.stale or classes:
            _report(done, settings, job, remark)
        return done.summary


def _labels(settings: DetectSettings, watcher: Watcher) -> LabelSet | None:
    if not settings.source.exists():
        return None  # which the run reports
    if settings.map_report:
        labels = require_labels(settings.source, settings.annotations)
    elif settings.coco and (path := settings.annotations or _coco_file_near(settings.source)):
        labels = read_labels(path)
    else:
        return None
    watcher.note(f"Labels: {labels.path} ({labels.format}, {len(labels.frames)} images)")
    return labels


def _coco_file_near(source: Path) -> Path | None:
    path = locate_labels(source)
    return path if path and (path.is_file() or any(path.glob("*.json"))) else None


def _report(done: Run, settings: DetectSettings, job: Detecting, remark: str | None) -> None:
    shown = {
        key.replace("_", "-"): ", ".join(map(str, value))
        if isinstance(value, tuple)
        else str(value)
        for key, value in dataclasses.asdict(settings).items()
        if key not in _HOUSEKEEPING and value not in (None, False)
    }
    shown["source"] = str(Path(*settings.source.resolve().parts[-2:]))
    shown |= {"dehazer fingerprint": done.setup.dehazer.fingerprint[:16]}
    done.ledger.remember("settings", shown | {"detector fingerprint": job.fingerprint[:16]})
    done.ledger.remember("remark", remark)
    comparison = stored_comparison(done.ledger)
    refresh_previews(
        done.ledger, done.setup, comparison.gained | comparison.lost if comparison else ()
    )
    write_report(done.ledger, done.summary.out)
