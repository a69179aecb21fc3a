"""Listing the frames under a source, without holding the list in memory."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from hazewatch.errors import HazewatchError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm")
LEDGER_NAME = "ledger.sqlite"
_JUNK_FOLDERS = {"@eaDir", "__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information"}


class Found(NamedTuple):
    name: str  # the path under the source, with forward slashes
    size: int
    modified_ns: int

    def is_unchanged(self, root: Path) -> bool:
        try:
            status = (root / self.name).stat()
        except OSError:
            return False
        return (status.st_size, status.st_mtime_ns) == (self.size, self.modified_ns)


def root_of(source: Path) -> Path:
    """The folder that names are relative to."""
    return source if source.is_dir() else source.parent


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def _refuse(folder: str, cause: str) -> None:
    raise HazewatchError(f"{folder}: {cause}")


def find(
    source: Path,
    suffixes: tuple[str, ...] = IMAGE_SUFFIXES + VIDEO_SUFFIXES,
    skip: Collection[Path] = (),
    on_unreadable: Callable[[str, str], None] = _refuse,
) -> Iterator[Found]:
    """Every matching file in a tree, in no order. Hidden files and folders are left out.

    Links are followed, but no folder is entered twice, and one inside the tree keeps its real name.
    """
    if not source.exists():
        raise HazewatchError(f"{source}: no such file or folder (is the share mounted?)")
    if not source.is_dir():
        if not source.name.lower().endswith(suffixes):
            raise HazewatchError(f"{source}: the name must end in one of {' '.join(suffixes)}")
        status = source.stat()
        yield Found(source.name, status.st_size, status.st_mtime_ns)
        return
    seen = {_identity(folder) for folder in skip if folder.exists()}
    folders, links = [""], list[str]()
    while folders or links:
        prefix = folders.pop() if folders else links.pop(links.index(min(links)))
        try:
            if (identity := _identity(source / prefix)) in seen:
                continue
            seen.add(identity)
            if prefix and (source / prefix / LEDGER_NAME).exists():  # another run's results
                continue
            with os.scandir(source / prefix) as entries:
                for entry in entries:
                    if entry.name[0] == "." or entry.name in _JUNK_FOLDERS:
                        continue
                    try:
                        if entry.is_dir():
                            if not entry.is_symlink():
                                folders.append(f"{prefix}{entry.name}/")
                            elif not source.resolve().is_relative_to(Path(entry).resolve()):
                                links.append(f"{prefix}{entry.name}/")
                        elif entry.name.lower().endswith(suffixes) and entry.is_file():
                            status = entry.stat()
                            yield Found(prefix + entry.name, status.st_size, status.st_mtime_ns)
                    except PermissionError:
                        raise
                    except OSError:  # rotated away just now, or a link that points at itself
                        continue
        except FileNotFoundError:
            continue
        except OSError as error:
            on_unreadable(str(source / prefix), f"cannot list the folder: {error.strerror}")


def find_images(source: Path, skip: Collection[Path] = ()) -> dict[str, Path]:
    """A set of images by name, sorted, for the jobs that need it all at once."""
    names = sorted(found.name for found in find(source, IMAGE_SUFFIXES, skip))
    if not names:
        raise HazewatchError(f"{source}: no images found")
    root = root_of(source)
    return {name: root / name for name in names}


def pair_images(hazy: Path, clear: Path) -> dict[str, tuple[Path, Path]]:
    """Each hazy image with its clear twin: the same name apart from the suffix, or else the start
    of the name up to an underscore (0001_0.8_0.2 and 0001; 01_hazy and 01_GT).
    """
    twins: dict[str, list[Path]] = {}
    for name, path in find_images(clear).items():
        stem = name.rpartition(".")[0]
        for key in (name, stem.removesuffix("_GT")):
            twins.setdefault(key, []).append(path)
    pairs, lonely = {}, []
    for name, path in find_images(hazy).items():
        parts = name.rpartition(".")[0].split("_")
        keys = [name, *("_".join(parts[:end]) for end in range(len(parts), 0, -1))]
        matches = next((twins[key] for key in keys if key in twins), [])
        if len(matches) == 1:
            pairs[name] = (path, matches[0])
        else:
            lonely.append(name)
    if lonely:
        raise HazewatchError(
            f"{hazy}: {len(lonely)} images have no single clear twin of the same name in {clear}, "
            f"such as {lonely[0]}"
        )
    return pairs


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
