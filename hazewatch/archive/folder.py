"""An output folder: its default name, its lock, its owner and its run.json."""

import contextlib
import dataclasses
import hashlib
import json
import os
import platform
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hazewatch.archive.ledger import open_ledger
from hazewatch.errors import BusyError, HazewatchError
from hazewatch.files import write_json
from hazewatch.frames.finding import IMAGE_SUFFIXES, LEDGER_NAME, VIDEO_SUFFIXES, find
from hazewatch.settings import Settings
from hazewatch.watching import Summary

RUN_FORMAT_VERSION = 1
RUNS = Path("runs")
_LOCK, _RUN = ".hazewatch.lock", "run.json"
_SUPERSEDED = "superseded-"
VAGUE_NAMES = {"images", "frames", "hazy", "clear", "train", "val", "test"}
_AT_RISK = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".csv", ".safetensors", "report.html", _RUN)
_LIBRARIES = ("hazewatch", "torch", "ultralytics-opencv-headless", "openvino")


def default_out(command: str, source: Path) -> Path:
    """runs/COMMAND/NAME, with as much of the source's path as tells it from other sources."""
    source = source.resolve()
    digest = hashlib.sha256(os.fsencode(source)).hexdigest()[:8]
    name = source.stem if source.is_file() else source.name
    names = [name, f"{source.parent.name}-{name}", f"{name}-{digest}"]
    folders = [RUNS / command / each for each in names[name.lower() in VAGUE_NAMES :]]
    owners = [_read_run(folder).get("source") for folder in folders]
    for wanted in (str(source), None):
        if wanted in owners:
            return folders[owners.index(wanted)]
    return folders[-1]


@contextlib.contextmanager
def locked(out: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so none is ever stale."""
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(f"{out}: another run is using this folder") from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def claimed(out: Path, command: str, source: Path, moved: bool = False) -> Iterator[None]:
    """Hold `out` for one command on one source, unless writing there could harm anything."""
    if not source.exists():
        raise HazewatchError(f"{source}: no such file or folder (is the share mounted?)")
    source = source.resolve()
    if source.is_relative_to(out.resolve()):
        raise HazewatchError(f"--out {out} holds the source; originals are never written to")
    if out.is_file():
        raise HazewatchError(f"--out {out} is a file; it must be a folder")
    if out.exists() and not _read_run(out) and not (out / LEDGER_NAME).exists():
        for found in find(out, _AT_RISK):
            raise HazewatchError(
                f"--out {out} holds files that are not results, such as {found.name}: "
                "choose a new or empty folder"
            )
    with locked(out):
        run = _read_run(out) if _holds_results(out) else {}
        if run and run["command"] != command:
            raise HazewatchError(f"{out} holds results of '{run['command']}': pass another --out")
        if run and run["source"] != str(source) and not moved:
            remedy = ", or --moved if it has moved" if command in ("dehaze", "detect") else ""
            raise HazewatchError(
                f"{out} holds the results of {run['source']}: pass another --out{remedy}"
            )
        if not run:
            set_owner(out, command, source)
        yield


def set_owner(out: Path, command: str, source: Path) -> None:
    owner = {"format": RUN_FORMAT_VERSION, "command": command, "source": str(source.resolve())}
    write_json(out / _RUN, owner)


def _holds_results(out: Path) -> bool:
    """A run that failed before it made anything has no claim on its folder."""
    if (out / LEDGER_NAME).exists():
        with open_ledger(out) as ledger:
            if ledger.value("SELECT 1 FROM files"):
                return True
    return any(each.name not in (_LOCK, _RUN, LEDGER_NAME) for each in out.iterdir())


def set_aside(out: Path) -> Path | None:
    """Move the results into a folder of their own, the ledger last, so a kill loses nothing."""
    if not (out / LEDGER_NAME).exists():
        return None
    folders = (out / f"{_SUPERSEDED}{number}" for number in count(1))
    shelf = next(folder for folder in folders if not (folder / LEDGER_NAME).exists())
    write_json(shelf / _RUN, _read_run(out))
    for entry in sorted(out.iterdir(), key=lambda entry: entry.name == LEDGER_NAME):
        if entry.name not in (_LOCK, _RUN) and not _read_run(entry):  # nor another run's folder
            entry.replace(shelf / entry.name)
    return shelf


def write_run(summary: Summary, settings: Settings, fingerprints: dict[str, str]) -> None:
    owner = {key: _read_run(summary.out)[key] for key in ("format", "command", "source")}
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    run = {
        "finished_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions,
        "settings": dataclasses.asdict(settings),
        "weights": fingerprints,
    }
    write_json(summary.out / _RUN, owner | run | summary.as_dict())


def _read_run(out: Path) -> dict[str, Any]:
    """Empty if there is no run.json, or it is some other program's."""
    try:
        run = json.loads((out / _RUN).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return {}
    return run if isinstance(run, dict) and {"format", "command", "source"} <= run.keys() else {}
