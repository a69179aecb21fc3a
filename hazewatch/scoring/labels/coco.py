"""COCO: one JSON file of images, categories and annotations."""

import json
from collections import defaultdict
from pathlib import Path

from hazewatch.detection.detections import class_key
from hazewatch.errors import HazewatchError
from hazewatch.scoring.labels.types import Labels, LabelSet


def read_coco(path: Path) -> LabelSet:
    try:
        coco = json.loads(path.read_bytes())
        names = {category["id"]: category["name"] for category in coco["categories"]}
        objects = defaultdict(list)
        for each in coco.get("annotations", []):
            x, y, width, height = map(float, each["bbox"])
            box = (x, y, x + width, y + height)
            crowd = bool(int(each.get("iscrowd") or 0))
            objects[each["image_id"]].append((names[each["category_id"]], box, crowd))
        frames, image_ids = {}, {}
        for image in coco["images"]:
            name = image["file_name"].replace("\\", "/")
            if name in frames:
                raise HazewatchError(f"{path}: {name} is listed twice")
            size = (int(image.get("width") or 0), int(image.get("height") or 0))
            own = objects.pop(image["id"], [])
            frames[name] = Labels.of(own, f"{path}: {name}", size=size if all(size) else None)
            image_ids[name] = image["id"]
    except KeyError as error:
        raise HazewatchError(f"{path}: not valid COCO labels: {error} is missing") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise HazewatchError(f"{path}: not valid COCO labels: {error}") from error
    if objects:
        raise HazewatchError(
            f"{path}: annotations name {len(objects)} image ids that are not listed, "
            f"such as {next(iter(objects))!r}"
        )
    category_ids = {class_key(name): number for number, name in names.items()}
    return LabelSet(path, "COCO", frames, image_ids, category_ids)
