"""What every kind of worker shares: one record per file, whatever goes wrong with it."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from hazewatch.archive.records import FileRecord, FrameRecord, ObjectRecord, Setup, Spool
from hazewatch.dehazing.dehazer import Plan, dehazer_fingerprint, open_dehazer
from hazewatch.errors import FrameError, HazewatchError
from hazewatch.frames.decoding import Frame, read_frame
from hazewatch.frames.finding import Found, is_video
from hazewatch.frames.scenes import is_geotiff

_HELD_BYTES = 45 << 20  # of decoded images: they go through each network together, which is faster


class Worker:
    long_side: int | None = None  # the most of an image that is worth decoding

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        if dehazer_fingerprint(setup.dehazer.name) != setup.dehazer.fingerprint:
            raise HazewatchError(f"{setup.dehazer.name}: a worker has other weights by this name")
        self.dehazer = open_dehazer(setup.dehazer.name, setup.device)

    def process(self, files: Sequence[Found]) -> list[FileRecord]:
        records: list[FileRecord] = []
        held: list[tuple[Found, Frame]] = []
        for file in files:
            path = self.setup.root / file.name
            try:
                if is_video(file.name):
                    records.append(self._video(file))
                elif is_geotiff(path):
                    records.append(self._scene(file))
                else:
                    held.append((file, read_frame(path, self.long_side)))
            except FrameError as error:
                records.append(self.failure(file, error))
            if file is files[-1] or sum(frame.pixels.nbytes for _, frame in held) > _HELD_BYTES:
                records += self._images(held)
                held.clear()
        return records

    def _images(self, images: list[tuple[Found, Frame]]) -> Iterator[FileRecord]:
        raise NotImplementedError

    def _video(self, file: Found) -> FileRecord:
        raise NotImplementedError

    def _scene(self, file: Found) -> FileRecord:
        raise NotImplementedError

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
