"""Before and after pictures of a chosen few frames, kept in the ledger for the report."""

import contextlib
import os
from collections.abc import Iterable

from hazewatch.archive.dispatch import worker_for
from hazewatch.archive.ledger import Ledger
from hazewatch.archive.records import Setup
from hazewatch.errors import FrameError
from hazewatch.frames.encoding import encode_jpeg
from hazewatch.frames.finding import Found
from hazewatch.frames.overview import read_overview

SHOWN = 6
SIDE = 900


def notable_frames(ledger: Ledger) -> list[bytes]:
    """Hazy frames with much in them, each camera's best before any camera's second."""
    rows = ledger.query(
        "SELECT name FROM (SELECT name, worth, "
        "row_number() OVER (PARTITION BY camera ORDER BY worth DESC, name) AS place FROM ("
        "SELECT name, camera, dehazed + coalesce(haze, 0) * (1 + min(detections, 10)) AS worth "
        "FROM frames WHERE number = 0 AND width)) ORDER BY place, worth DESC, name LIMIT ?",
        SHOWN,
    )
    return [name for [name] in rows]


def refresh_previews(ledger: Ledger, setup: Setup, also: Iterable[str]) -> None:
    """Keep previews of the notable frames and of those in `also`, and of no others."""
    wanted = {*notable_frames(ledger), *map(os.fsencode, also)}
    kept = {name for [name] in ledger.query("SELECT name FROM previews")}
    for name in kept - wanted:
        ledger.query("DELETE FROM previews WHERE name = ?", name)
    for name in wanted - kept:
        state = ledger.query("SELECT size, modified_ns FROM files WHERE name = ?", name).fetchone()
        if (file := Found(os.fsdecode(name), *state)).is_unchanged(setup.root):
            with contextlib.suppress(FrameError):
                ledger.query("INSERT INTO previews VALUES (?, ?, ?)", name, *_render(setup, file))


def _render(setup: Setup, file: Found) -> tuple[bytes, bytes]:
    before = read_overview(setup.root / file.name, SIDE, setup.bands)
    return encode_jpeg(before, 80), encode_jpeg(worker_for(setup).dehazer(before), 80)
