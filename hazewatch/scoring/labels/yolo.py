"""YOLO: one text file per image, of boxes or polygons, with class names in a file nearby."""

from pathlib import Path

import yaml

from hazewatch.errors import HazewatchError
from hazewatch.frames.finding import find, root_of
from hazewatch.scoring.labels.types import Box, Labels, LabelSet

_NAME_LISTS = ("classes.txt", "obj.names")


def read_yolo(path: Path) -> LabelSet:
    folder = root_of(path)
    names = _read_names(find_names_file(folder))
    files = (found.name for found in find(path, (".txt",)))
    frames = {
        file[:-4]: _read(folder / file, names)
        for file in files
        if Path(file).name not in _NAME_LISTS
    }
    return LabelSet(path, "YOLO", frames)


def find_names_file(labels: Path) -> Path:
    for folder in (labels, *labels.absolute().parents[:2]):
        lists = [folder / name for name in _NAME_LISTS if (folder / name).is_file()]
        described = [file for file in sorted(folder.glob("*.y*ml")) if "names" in _text(file)]
        if files := sorted(described, key=lambda file: file.stem != "data") + lists:
            return files[0]
    # The detector's own numbering would be a guess, and a wrong one scores silently wrong.
    raise HazewatchError(
        f"{labels}: YOLO labels number their classes; name them, one a line, in classes.txt "
        "there, or in a data.yaml beside the folder"
    )


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise HazewatchError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def _read_names(path: Path) -> dict[int, str]:
    if path.name in _NAME_LISTS:
        return dict(enumerate(line for line in _text(path).splitlines() if line.strip()))
    try:
        names = yaml.load(_text(path), yaml.BaseLoader)["names"]  # all text, even a class "no"
        numbered = enumerate(names) if isinstance(names, list) else names.items()
        return {int(index): name for index, name in numbered}
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise HazewatchError(f"{path}: 'names' must be a list or a numbered table") from error


def _read(path: Path, names: dict[int, str]) -> Labels:
    objects = []
    for number, line in enumerate(_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            index, *values = map(float, line.split())
            if index not in names:
                raise ValueError(f"class {index:g} has no name")
            objects.append((names[int(index)], _box(values), False))
        except ValueError as error:
            raise HazewatchError(f"{path}, line {number}: not a YOLO label: {error}") from error
    return Labels.of(objects, str(path), relative=True)


def _box(values: list[float]) -> Box:
    if any(not -0.5 <= value <= 1.5 for value in values):
        raise ValueError("coordinates must be shares of the frame, from 0 to 1")
    if len(values) == 4:
        x, y, width, height = values
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"{len(values)} numbers are neither a box nor a polygon")
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
