"""Bringing a ledger up to date with its source."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from hazewatch.archive.folder import RUNS, set_owner
from hazewatch.archive.ledger import Ledger
from hazewatch.archive.records import Setup
from hazewatch.errors import FrameError, HazewatchError
from hazewatch.frames.capture import Period
from hazewatch.frames.decoding import read_exif
from hazewatch.frames.finding import Found, find, is_video
from hazewatch.settings import ArchiveSettings
from hazewatch.watching import Watcher
lazy from hazewatch.archive.dispatch import process_files
lazy from hazewatch.frames.video import Video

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


def update(
    ledger: Ledger, setup: Setup, settings: ArchiveSettings, period: Period, watcher: Watcher
) -> Counter:
    """Process what is due. Counts the files that were found, processed, failed or left."""
    tally = Counter(files=0, processed=0, failed=0)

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
    if settings.moved:
        _check_move(ledger, setup, settings.source)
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


def _check_move(ledger: Ledger, setup: Setup, source: Path) -> None:
    """Adopt the new place, unless it would count frames twice or mix in another archive's."""
    same, different = ledger.query(
        "SELECT total(files.size = listed.size), total(files.size != listed.size) "
        "FROM listed JOIN files USING (name)"
    ).fetchone()
    # An archive may have been rotated since, so it need share no name at all with the record.
    renamed = not same and ledger.value(
        "SELECT 1 FROM listed JOIN files USING (size, modified_ns) WHERE error IS NULL"
    )
    if renamed or different > same:
        raise HazewatchError(
            f"--moved: {source} does not hold the recorded files under their recorded paths; "
            "pass the folder that matches the old SOURCE, or another --out"
        )
    set_owner(setup.out, "detect" if setup.detecting else "dehaze", source)


def _outputs(source: Path, out: Path) -> list[Path]:
    return [out] if source.resolve().is_relative_to(RUNS.resolve()) else [out, RUNS]


def _captured_at(setup: Setup, file: Found) -> datetime | None:
    path = setup.root / file.name
    if not is_video(file.name):
        return setup.conventions.captured_at(file.name, read_exif(path))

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
