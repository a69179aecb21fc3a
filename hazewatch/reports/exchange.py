"""Detections in other tools' formats: COCO results and GeoJSON."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from hazewatch.archive.ledger import Ledger, printable
from hazewatch.archive.records import Setup
from hazewatch.detection.detections import Detections, class_key
from hazewatch.files import replacing, write_json
from hazewatch.scoring.labels.matching import match_labels
from hazewatch.scoring.labels.types import LabelSet


def write_coco(
    ledger: Ledger, setup: Setup, labels: LabelSet | None, classes: list[str], scored: str | None
) -> None:
    """Write coco-results.json, with the ids of COCO `labels` or else of coco-images.json.

    `scored` names the dehazer whose boxes were kept down to the scoring confidence, if any were.
    """
    rows = ledger.query("SELECT name, width, height FROM frames WHERE seconds IS NULL AND width")
    sizes = {os.fsdecode(name): size for name, *size in rows}
    if labels and labels.image_ids:
        image_ids = {
            name: labels.image_ids[key]
            for name, key in match_labels(labels, sizes, setup.root).items()
        }
        category_ids = labels.category_ids
    else:
        image_ids = {name: number for number, name in enumerate(sorted(sizes), 1)}
        category_ids = {class_key(name): number for number, name in enumerate(classes, 1)}
        images = [
            {"id": number, "file_name": name, "width": sizes[name][0], "height": sizes[name][1]}
            for name, number in image_ids.items()
        ]
        categories = [{"id": number, "name": name} for name, number in category_ids.items()]
        index = {"info": {}, "images": images, "categories": categories, "annotations": []}
        write_json(setup.out / "coco-images.json", index)
    reported = "SELECT name, class, confidence, x_min, y_min, x_max, y_max FROM detections"
    results = (
        {
            "image_id": image_ids[os.fsdecode(name)],
            "category_id": category_ids[class_key(kind)],
            "bbox": [round(value, 2) for value in (x, y, x_max - x, y_max - y)],
            "score": round(score, 6),
        }
        for name, kind, score, x, y, x_max, y_max in (
            _candidates(ledger, scored) if scored else ledger.query(reported)
        )
        if os.fsdecode(name) in image_ids and class_key(kind) in category_ids
    )
    _write_array(setup.out / "coco-results.json", "", results, "")


def write_geojson(ledger: Ledger, out: Path) -> None:
    """Write detections.geojson, if any detection has a place on Earth."""
    path = out / "detections.geojson"
    query = "SELECT name, class, confidence, ring FROM detections WHERE ring IS NOT NULL"
    if path.exists() or ledger.value(query):
        features = (
            {
                "type": "Feature",
                "properties": {"image": printable(name), "class": kind, "confidence": confidence},
                "geometry": {"type": "Polygon", "coordinates": [_anticlockwise(json.loads(ring))]},
            }
            for name, kind, confidence, ring in ledger.query(query)
        )
        _write_array(path, '{"type": "FeatureCollection", "features": ', features, "}")


def _candidates(ledger: Ledger, dehazer: str) -> Iterator[tuple]:
    query = "SELECT name, packed FROM candidates WHERE dehazer = ? ORDER BY name"
    for name, packed in ledger.query(query, dehazer):
        found = Detections.unpacked(packed)
        columns = found.classes, found.confidences.tolist(), found.boxes.tolist()
        yield from ((name, kind, score, *box) for kind, score, box in zip(*columns, strict=True))


def _anticlockwise(corners: list[list[float]]) -> list[list[float]]:
    """A closed ring, in the direction that GeoJSON asks for."""
    (x0, y0), (x1, y1), (x2, y2), _ = corners
    turn = (x1 - x0) * (y2 - y1) - (y1 - y0) * (x2 - x1)
    return [*corners, corners[0]][:: 1 if turn > 0 else -1]


def _write_array(path: Path, before: str, items: Iterable[object], after: str) -> None:
    with replacing(path) as partial, partial.open("w") as file:
        file.write(f"{before}[")
        file.writelines(f"{',' if n else ''}\n{json.dumps(item)}" for n, item in enumerate(items))
        file.write(f"\n]{after}\n")
