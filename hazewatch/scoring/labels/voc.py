"""Pascal VOC: one XML file per image, named after it."""

from pathlib import Path
from xml.etree import ElementTree

from hazewatch.errors import HazewatchError
from hazewatch.frames.finding import find, root_of
from hazewatch.scoring.labels.types import Labels, LabelSet


def read_voc(path: Path) -> LabelSet:
    files = (found.name for found in find(path, (".xml",)))
    return LabelSet(path, "VOC", {name[:-4]: _read(root_of(path) / name) for name in files})


def _read(path: Path) -> Labels:
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "annotation":
            raise ValueError(f"the root element is <{root.tag}>, not <annotation>")
        objects = []
        for each in root.iterfind("object"):
            corners = (_text(each, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax"))
            x_min, y_min, x_max, y_max = map(float, corners)
            difficult = each.findtext("difficult", "").strip().lower() in ("1", "true")
            objects.append((_text(each, "name"), (x_min, y_min, x_max, y_max), difficult))
        width, height = (int(float(root.findtext(f"size/{s}") or 0)) for s in ("width", "height"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise HazewatchError(f"{path}: not valid VOC labels: {error}") from error
    return Labels.of(objects, str(path), size=(width, height) if width and height else None)


def _text(element: ElementTree.Element, tag: str) -> str:
    if not (text := element.findtext(tag, "").strip()):
        raise ValueError(f"an object has no {tag}")
    return text
