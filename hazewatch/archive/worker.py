"""What every kind of worker shares: one record per file, whatever goes wrong with it."""

import hashlib
import os
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

from hazewatch.archive.records import FileRecord, FrameRecord, ObjectRecord, Setup, Spool
from hazewatch.dehazing.dehazer import Plan, dehazer_fingerprint, open_dehazer
from hazewatch.errors import FrameError, HazewatchError
from hazewatch.frames.finding import Found


class Worker:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        if dehazer_fingerprint(setup.dehazer.name) != setup.dehazer.fingerprint:
            raise HazewatchError(f"{setup.dehazer.name}: a worker has other weights by this name")
        self.dehazer = open_dehazer(setup.dehazer.name, setup.device)

    def process(self, files: list[Found]) -> list[FileRecord]:
        raise NotImplementedError

    def attempt(self, file: Found, work: Callable[[Found], FileRecord]) -> FileRecord:
        try:
            return work(file)
        except FrameError as error:
            return self.failure(file, error)

    def failure(self, file: Found, error: FrameError) -> FileRecord:
        frame = FrameRecord(0, None, _iso(self.setup.conventions.captured_at(file.name)))
        cause = error.__cause__
        from_system = isinstance(cause, ImportError | PermissionError) or (
            type(cause) is OSError and cause.errno is not None
        )
        return FileRecord(file, [frame], error.cause, retry=from_system)

    def target(self, *parts: str) -> Path:
        path = self.setup.out.joinpath(*parts)
        if not path.parent.resolve().is_relative_to(self.setup.out):
            raise HazewatchError(f"{path.parent} is a link out of --out; nothing is written there")
        return path

    def spool(self, file: Found) -> Spool:
        return Spool(self.setup.out / f".{hashlib.sha1(os.fsencode(file.name)).hexdigest()}.spool")


def describe(
    size: tuple[int, int],
    captured_at: datetime | None,
    plan: Plan,
    objects: list[ObjectRecord] | None = None,
    number: int = 0,
    seconds: float | None = None,
) -> FrameRecord:
    """A frame's record. In a video, `captured_at` is the time of the first frame."""
    if seconds is not None:
        seconds = round(seconds, 3)
        captured_at = captured_at and captured_at + timedelta(seconds=seconds)
    haze = None if plan.haze is None else round(plan.haze, 4)
    return FrameRecord(number, seconds, _iso(captured_at), *size, haze, plan.strength > 0, objects)


def _iso(time: datetime | None) -> str | None:
    return (
        time.isoformat(timespec="milliseconds" if time.microsecond else "seconds") if time else None
    )
