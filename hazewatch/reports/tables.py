"""The CSV files."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from hazewatch.archive.ledger import Ledger, printable
from hazewatch.files import replacing
from hazewatch.scoring.comparison import Comparison

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def as_text(value: str | bytes) -> str:
    """A user's text, with an apostrophe in front if a spreadsheet would run it."""
    text = printable(value)
    return f"'{text}" if text.startswith(_FORMULA) else text


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(rows)


def write_frames(ledger: Ledger, out: Path) -> None:
    columns = "image status error camera captured_at width height haze dehazed detections"
    rows = ledger.query(
        "SELECT name, error, camera, captured_at, width, height, haze, "
        "CASE dehazed WHEN 1 THEN 'true' WHEN 0 THEN 'false' END, detections, "
        "iif(seconds IS NULL, NULL, number), seconds "
        "FROM frames JOIN files USING (name) ORDER BY name, number"
    )
    cells = (
        (
            as_text(name),
            "failed" if error else "ok",
            error and as_text(error),
            as_text(camera),
            *rest,
        )
        for name, error, camera, *rest in rows
    )
    write_csv(out / "frames.csv", [*columns.split(), "frame", "seconds"], cells)


def write_detections(ledger: Ledger, out: Path) -> None:
    columns = "image class confidence x_min y_min x_max y_max frame seconds corners"
    rows = ledger.query(
        "SELECT name, class, confidence, x_min, y_min, x_max, y_max, "
        "iif(seconds IS NULL, NULL, number), seconds, corners "
        "FROM detections JOIN frames USING (name, number) ORDER BY name, number, rank"
    )
    cells = ((as_text(name), as_text(kind), *rest) for name, kind, *rest in rows)
    write_csv(out / "detections.csv", columns.split(), cells)


def write_map(comparison: Comparison, out: Path) -> None:
    columns = ["variant", "class", "objects", "precision", "recall", "ap50", "ap50_95"]
    rows = (
        [as_text(variant.name), as_text(score.name), score.objects]
        + [round(getattr(score, column), 4) for column in columns[3:]]
        for variant in comparison.variants
        for score in variant.scores
    )
    write_csv(out / "map.csv", columns, rows)
