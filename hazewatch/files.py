"""Files that appear whole or not at all, content hashes, and the cache folder."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hazewatch.errors import HazewatchError


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a hidden path to write; it takes the place of `target` once it is whole and on disk.

    The path depends only on the target, so a retry reuses what a killed run left behind.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha1(os.fsencode(target.name)).hexdigest()[:16]
    partial = target.with_name(f".{digest}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        error.filename = error.filename or str(target)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_whole(target: Path, content: bytes | str) -> None:
    with replacing(target) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def copy_whole(source: Path, target: Path) -> None:
    with replacing(target) as partial:
        shutil.copyfile(source, partial)


def write_json(target: Path, content: object) -> None:
    write_whole(target, json.dumps(content, indent=2, default=str) + "\n")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    """HAZEWATCH_CACHE, else the user's cache folder, else a private one for users with no home."""
    if chosen := os.environ.get("HAZEWATCH_CACHE"):
        Path(chosen).mkdir(parents=True, exist_ok=True)
        return Path(chosen)
    home = os.environ.get("HOME") or os.environ.get("USERPROFILE")
    if home and os.access(home, os.W_OK):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path(home, ".cache"), "hazewatch")
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    folder = Path(tempfile.gettempdir(), f"hazewatch-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise HazewatchError(f"{folder} belongs to another user: set HAZEWATCH_CACHE")
    return folder
