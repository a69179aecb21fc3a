"""Finding the labels of a set of images, and telling their format."""

from pathlib import Path

from hazewatch.errors import HazewatchError
from hazewatch.frames.finding import find, root_of
from hazewatch.scoring.labels.coco import read_coco
from hazewatch.scoring.labels.types import LabelSet
from hazewatch.scoring.labels.voc import read_voc
from hazewatch.scoring.labels.yolo import read_yolo

_PER_IMAGE = {".xml": read_voc, ".txt": read_yolo}


def read_labels(path: Path) -> LabelSet:
    if path.suffix.lower() == ".json" and path.is_file():
        return read_coco(path)
    if not path.exists():
        raise HazewatchError(f"{path}: no such file or folder")
    for suffix, read in _PER_IMAGE.items():
        if _holds(path, suffix):
            return read(path)
    if len(files := list(path.glob("*.json"))) == 1:
        return read_coco(files[0])
    raise HazewatchError(f"{path}: expected one COCO .json file, VOC .xml or YOLO .txt files")


def locate_labels(source: Path) -> Path | None:
    """The labels that the usual layouts keep near a folder of images, if there are any."""
    images = root_of(source).absolute()
    name, parent = images.name, images.parent
    coco_files = [
        parent / f"{name}.json",
        images / "_annotations.coco.json",
        *(
            above / "annotations" / f"{prefix}{name}.json"
            for above in (parent, parent.parent)
            for prefix in ("", "instances_")
        ),
    ]
    folders = [parent.parent / "labels" / name] if parent.name == "images" else []
    for kind in ("annotations", "Annotations", "labels"):
        folders += [parent / kind / name, images / kind, parent / kind]
    candidates = [file for file in coco_files if file.is_file()]
    candidates += [each for each in folders if any(_holds(each, s) for s in (*_PER_IMAGE, ".json"))]
    if candidates:
        return candidates[0]
    return images if any(any(images.glob(f"*{suffix}")) for suffix in _PER_IMAGE) else None


def require_labels(source: Path, annotations: Path | None) -> LabelSet:
    if (path := annotations or locate_labels(source)) is None:
        raise HazewatchError(f"{source}: no labels found nearby; pass --annotations PATH")
    return read_labels(path)


def _holds(path: Path, suffix: str) -> bool:
    if path.is_dir():
        return any(find(path, (suffix,)))
    return path.is_file() and path.suffix.lower() == suffix
