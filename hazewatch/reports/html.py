"""report.html: one offline page, made from the ledger alone."""

import base64
import os
from itertools import islice
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hazewatch.archive.ledger import Ledger, printable
from hazewatch.archive.previews import notable_frames
from hazewatch.dehazing.haze_index import FOG
from hazewatch.detection.detections import Detections
from hazewatch.files import write_whole
from hazewatch.reports.charts import CLASSES, commonest_classes, timelines
from hazewatch.reports.trends import episodes
from hazewatch.scoring.comparison import Comparison

# What keeps the page small, however large the archive: the CSV files hold the rest.
CHARTED_CAMERAS = 24
LISTED = 100
BOXES = 150


def stored_comparison(ledger: Ledger) -> Comparison | None:
    stored = ledger.recall("comparison")
    return stored and Comparison.from_dict(stored)


def write_report(ledger: Ledger, out: Path) -> None:
    cameras, counts, comparison = (
        ledger.cameras(),
        commonest_classes(ledger),
        stored_comparison(ledger),
    )
    coloured = [name for name, _ in counts.most_common(CLASSES)]
    busiest = sorted(cameras, key=lambda camera: -camera["done"])[:CHARTED_CAMERAS]
    extremes = comparison.gained | comparison.lost if comparison else {}
    failures = ledger.query("SELECT name, error FROM files WHERE error IS NOT NULL LIMIT ?", LISTED)
    templates = Environment(
        loader=PackageLoader("hazewatch.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    page = templates.get_template("report.html").render(
        settings=ledger.recall("settings"),
        remark=ledger.recall("remark"),
        cameras=cameras,
        counts=counts,
        coloured=coloured,
        dehazed=ledger.value("SELECT count(*) FROM frames WHERE dehazed"),
        timelines=timelines(ledger, [camera["camera"] for camera in busiest], coloured),
        episodes=list(islice(episodes(ledger), LISTED)),
        comparison=comparison,
        scored_at=ledger.recall("scored_at"),
        extremes={name: _slider(ledger, os.fsencode(name)) for name in extremes},
        notable=[slider for name in notable_frames(ledger) if (slider := _slider(ledger, name))],
        failures=failures.fetchall(),
        fog=FOG,
        listed=LISTED,
    )
    write_whole(out / "report.html", page.encode(errors="backslashreplace"))


def _slider(ledger: Ledger, name: bytes) -> dict[str, Any] | None:
    row = ledger.query(
        "SELECT before, after, width, height, haze FROM previews JOIN frames USING (name) "
        "WHERE name = ? AND number = 0",
        name,
    ).fetchone()
    if row is None:
        return None
    before, after, width, height, haze = row
    found = ledger.query(
        "SELECT class, confidence, x_min, y_min, x_max, y_max, corners FROM detections "
        "WHERE name = ? AND number = 0 ORDER BY confidence DESC",
        name,
    ).fetchall()
    raw_boxes = None
    if packed := ledger.value(
        "SELECT packed FROM candidates WHERE name = ? AND dehazer = 'none'", name
    ):
        raw = Detections.unpacked(packed).above(ledger.recall("identity")["conf"])
        columns = raw.classes, raw.confidences.tolist(), raw.boxes.round().tolist()
        raw_boxes = [(kind, score, *box, None) for kind, score, box in zip(*columns, strict=True)]
    return {
        "name": printable(name),
        "size": (width, height),
        "haze": haze,
        "sides": [
            {
                "picture": base64.b64encode(picture).decode(),
                "boxes": (boxes or [])[:BOXES],
                "count": None if boxes is None else len(boxes),
            }
            for picture, boxes in ((before, raw_boxes), (after, found))
        ],
    }
