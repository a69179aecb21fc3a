"""Bringing a ledger up to date with its source."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from hazewatch.archive.folder import RUNS
from hazewatch.archive.ledger import Ledger
from hazewatch.archive.records import Setup
from hazewatch.errors import FrameError, HazewatchError
from hazewatch.frames.capture import Period
from hazewatch.frames.decoding import read_exif
from hazewatch.frames.finding import Found, find, is_video
from hazewatch.settings import ArchiveSettings
from hazewatch.watching import Watcher

_LONGEST_WAIT = 2.0  # seconds, for a young file to prove that it is whole


def check_identity(ledger: Ledger, setup: Setup) -> None:
    before, now = ledger.recall("identity"), setup.identity()
    if before and before != now and ledger.value("SELECT 1 FROM frames WHERE width"):
        changed = ", ".join(f"--{key}" for key in now if before.get(key) != now[key])
        raise HazewatchError(
            f"{setup.out} holds results made with another {changed}: pass another --out, "
            "or --start-over to set them aside"
        )
    if before != now:
        for table in ("files", "frames"):  # at most failures, which the new set-up may cure
            ledger.query(f"DELETE FROM {table}")
        ledger.remember("identity", now)


def update(ledger: Ledger, setup: Setup, settings: ArchiveSettings, watcher: Watcher) -> Counter:
    """Process what is due. Counts the files that were found, processed, failed or left."""
    tally = Counter(files=0, processed=0, failed=0)
    period = Period.parse(settings.since, settings.until, setup.conventions)

    def complain(path: object, cause: str) -> None:
        tally["failed"] += 1
        watcher.problem(f"{path}: {cause}")

    started, extras = time.time(), setup.extras()
    listing = find(
        settings.source, skip=_outputs(settings.source, setup.out), on_unreadable=complain
    )
    tally["files"], due = ledger.take_stock(listing, extras)
    if not tally["files"]:
        raise HazewatchError(f"{settings.source}: no images or videos (is the share mounted?)")
    if not due:
        return tally

    def ready(files: Iterable[Found]) -> Iterator[Found]:
        for file in files:
            if period and not period.holds(when := _captured_at(setup, file)):
                tally["outside_period" if when else "time_unknown"] += 1
            elif _has_settled(setup.root, file, settings.settle, started):
                yield file
            else:
                tally["still_arriving"] += 1

    from hazewatch.archive.dispatch import process_files  # slow to import, and often not needed

    records = process_files(setup, ready(ledger.due()), due, settings.workers, settings.scheduler)
    with contextlib.closing(records):  # type: ignore[type-var]
        for done, record in enumerate(records, 1):
            name = record.file.name
            if not record.file.is_unchanged(setup.root):
                tally["still_arriving"] += 1
            elif ledger.record(record, setup.conventions.camera(name), extras):
                if record.error:
                    complain(setup.root / name, record.error)
                else:
                    tally["processed"] += 1
            watcher.progress("Detecting" if setup.detecting else "Dehazing", done, due)
    ledger.commit()
    if not settings.source.exists():
        raise HazewatchError(f"{settings.source}: it vanished during the run (is it mounted?)")
    if unknown := tally["time_unknown"]:
        watcher.problem(f"{unknown} files have no capture time, so --since and --until skip them")
    return tally


def _outputs(source: Path, out: Path) -> list[Path]:
    return [out] if source.resolve().is_relative_to(RUNS.resolve()) else [out, RUNS]


def _captured_at(setup: Setup, file: Found) -> datetime | None:
    path = setup.root / file.name
    if not is_video(file.name):
        return setup.conventions.captured_at(file.name, read_exif(path))
    from hazewatch.frames.video import Video

    created = None
    with contextlib.suppress(FrameError):
        created = Video(path).created
    return setup.conventions.captured_at(file.name, created=created)


def _has_settled(root: Path, file: Found, settle: float, listed_at: float) -> bool:
    modified = file.modified_ns / 1e9
    if modified > time.time():  # its clock is ahead of ours, so only watching it can tell
        modified, settle = listed_at, min(settle, _LONGEST_WAIT)
    wait = modified + settle - time.time()
    if wait <= 0:
        return True
    if wait > _LONGEST_WAIT:
        return False
    time.sleep(wait)
    return file.is_unchanged(root)
