"""What workers are told, and what they hand back for the ledger."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hazewatch.files import replacing
from hazewatch.frames.capture import Conventions
from hazewatch.frames.finding import Found
from hazewatch.settings import Device


@dataclass(frozen=True)
class Method:
    """A dehazer as the user named it, and a fingerprint of what it really is."""

    name: str
    fingerprint: str


@dataclass(frozen=True)
class Detecting:
    detector: Path
    fingerprint: str
    confidence: float
    classes: tuple[str, ...] | None
    size: int | None
    tile: bool
    stride: int
    compared: tuple[Method, ...]  # raw frames and every dehazer, if they are to be scored
    draw: bool
    yolo: bool


@dataclass(frozen=True)
class Setup:
    """All that a worker on any machine needs to process a batch. Paths are absolute."""

    root: Path
    out: Path
    dehazer: Method
    detecting: Detecting | None  # without it, the job is to write dehazed pictures
    bands: tuple[int, int, int] | None
    conventions: Conventions
    device: Device

    def identity(self) -> dict[str, object]:
        """The settings that results depend on, as JSON: a ledger holds only one such set."""
        conventions, job = self.conventions, self.detecting
        identity: dict[str, object] = {
            "dehazer": self.dehazer.fingerprint,
            "bands": self.bands,
            "timezone": conventions.timezone,
            "time-pattern": conventions.time_pattern,
            "camera-pattern": conventions.camera_pattern,
        }
        if job:
            identity |= {"detector": job.fingerprint, "conf": job.confidence, "size": job.size}
            identity |= {"classes": job.classes, "tile": job.tile, "stride": job.stride}
        return json.loads(json.dumps(identity))

    def extras(self) -> list[str]:
        """Outputs that can be added to a file's results without changing them."""
        if not (job := self.detecting):
            return []
        flags = [name for name, on in (("draw", job.draw), ("yolo", job.yolo)) if on]
        return flags + [f"score:{method.fingerprint}" for method in job.compared]


class ObjectRecord(NamedTuple):
    name: str
    confidence: float
    x_min: float
    y_min: float
    x_max: float
    y_max: float
    corners: str | None  # of an oriented box: "x y x y x y x y"
    ring: str | None  # in a georeferenced scene: JSON of its corners' longitudes and latitudes


class FrameRecord(NamedTuple):
    number: int  # within a video; 0 for an image
    seconds: float | None  # within a video
    captured_at: str | None  # ISO 8601
    width: int | None = None
    height: int | None = None
    haze: float | None = None
    dehazed: bool | None = None
    objects: list[ObjectRecord] | None = None


@dataclass(frozen=True)
class Spool:
    """A video's records, on disk so that its length costs no memory. It can be read once."""

    path: Path

    @contextmanager
    def filling(self) -> Iterator[Callable[[FrameRecord], object]]:
        with replacing(self.path) as partial, partial.open("w") as file:
            yield lambda record: file.write(json.dumps(record) + "\n")

    def __iter__(self) -> Iterator[FrameRecord]:
        with self.path.open() as file:
            for line in file:
                yield FrameRecord(*json.loads(line))
        self.path.unlink()


@dataclass(frozen=True)
class FileRecord:
    file: Found
    frames: Iterable[FrameRecord]
    error: str | None = None
    retry: bool = False  # the error was the system's, so it may pass without the file changing
    candidates: dict[str, bytes] = field(default_factory=dict)  # for scoring, by fingerprint
