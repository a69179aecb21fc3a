"""The SQLite record of every file that a folder of results covers."""

import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hazewatch.archive.records import FileRecord
from hazewatch.errors import HazewatchError
from hazewatch.frames.finding import LEDGER_NAME, Found

FORMAT_VERSION = 1
_COMMIT_SECONDS = 1.0  # the most work that a kill can cost
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE files (
    name BLOB PRIMARY KEY,  -- bytes, since a file's name need not be UTF-8
    size INTEGER NOT NULL, modified_ns INTEGER NOT NULL, extras TEXT NOT NULL, error TEXT
) WITHOUT ROWID;
CREATE TABLE frames (
    name BLOB NOT NULL, number INTEGER NOT NULL, seconds REAL, camera TEXT NOT NULL,
    captured_at TEXT, moment REAL,  -- seconds since 1970; a time with no zone counts as UTC
    width INTEGER, height INTEGER, haze REAL, dehazed INTEGER, detections INTEGER,
    PRIMARY KEY (name, number)
) WITHOUT ROWID;
CREATE TABLE detections (
    name BLOB NOT NULL, number INTEGER NOT NULL, rank INTEGER NOT NULL,
    class TEXT NOT NULL, confidence REAL NOT NULL,
    x_min REAL, y_min REAL, x_max REAL, y_max REAL, corners TEXT, ring TEXT,
    PRIMARY KEY (name, number, rank)
) WITHOUT ROWID;
CREATE TABLE candidates (name BLOB, dehazer TEXT, packed BLOB, PRIMARY KEY (name, dehazer));
CREATE TABLE previews (name BLOB PRIMARY KEY, before BLOB, after BLOB);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@contextlib.contextmanager
def open_ledger(folder: Path, create: bool = False) -> Iterator[Ledger]:
    path = folder / LEDGER_NAME
    if not (create or path.exists()):
        raise HazewatchError(f"{folder}: no {LEDGER_NAME} here; pass the --out of dehaze or detect")
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=600)) as connection:
            [version] = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise HazewatchError(f"{path}: written by a newer hazewatch; upgrade to open it")
            if version == 0:
                connection.executescript(_SCHEMA)
            yield Ledger(connection)
            connection.commit()
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
            raise
        raise HazewatchError(f"{path}: {error}") from error


def printable(name: str | bytes) -> str:
    """A file name as text, with any bytes that are not UTF-8 spelt out."""
    return os.fsencode(name).decode(errors="backslashreplace")


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._committed = time.monotonic()

    def query(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, if there is one."""
        return (self.query(sql, *values).fetchone() or [None])[0]

    def recall(self, key: str) -> Any:
        return json.loads(self.value("SELECT value FROM facts WHERE key = ?", key) or "null")

    def remember(self, key: str, value: object) -> None:
        self.query(
            "INSERT OR REPLACE INTO facts VALUES (?, ?)", key, json.dumps(value, default=str)
        )

    def commit(self) -> None:
        self._connection.commit()
        self._committed = time.monotonic()

    def take_stock(self, files: Iterable[Found], extras: list[str]) -> tuple[int, int]:
        """Compare a listing with the record. Returns how many files it has and how many are due."""
        self.query("CREATE TEMP TABLE listed (name BLOB, size INTEGER, modified_ns INTEGER)")
        rows = ((os.fsencode(name), size, modified) for name, size, modified in files)
        listed = self._connection.executemany("INSERT INTO listed VALUES (?, ?, ?)", rows).rowcount
        lacking = "".join(" OR (error IS NULL AND NOT instr(extras, ?))" for _ in extras)
        self.query(
            "CREATE TEMP TABLE due AS SELECT listed.* FROM listed LEFT JOIN files USING (name) "
            "WHERE files.size IS NOT listed.size OR files.modified_ns IS NOT listed.modified_ns"
            f"{lacking} ORDER BY name",
            *extras,
        )
        self.commit()
        return listed, self.value("SELECT count(*) FROM due")

    def due(self) -> Iterator[Found]:
        """New and changed files, and those that lack an extra, in order of name."""
        page = "SELECT rowid, * FROM due WHERE rowid > ? ORDER BY rowid LIMIT 1000"
        last = 0
        while rows := self.query(page, last).fetchall():
            yield from (
                Found(os.fsdecode(name), size, modified) for _, name, size, modified in rows
            )
            last = rows[-1][0]

    def record(self, result: FileRecord, camera: str, extras: list[str]) -> bool:
        """Replace a file's results. False if it only failed again for the same outside reason."""
        name, size, modified = os.fsencode(result.file.name), *result.file[1:]
        error = result.error and printable(result.error)
        before = self.query("SELECT * FROM files WHERE name = ?", name).fetchone()
        if before and before[1:3] == (size, modified):  # unchanged: it came for its extras
            extras = sorted({*extras, *before[3].split()})
            if error:  # its results stand, and it is not asked again
                if not result.retry:
                    self.query("UPDATE files SET extras = ? WHERE name = ?", " ".join(extras), name)
                return True
        elif before:
            if result.retry and before[4] == error:
                return False
            self.query("DELETE FROM candidates WHERE name = ?", name)
            self.query("DELETE FROM previews WHERE name = ?", name)
        if before:
            self.query("DELETE FROM frames WHERE name = ?", name)
            self.query("DELETE FROM detections WHERE name = ?", name)
        state = (name, -1 if result.retry else size, modified, " ".join(extras), error)
        self.query("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", *state)
        for number, seconds, captured_at, *measures, objects in result.frames:
            self.query(
                "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(name, number, seconds, printable(camera), captured_at, _moment(captured_at)),
                *(*measures, None if objects is None else len(objects)),
            )
            self._connection.executemany(
                "INSERT INTO detections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((name, number, rank, *each) for rank, each in enumerate(objects or ())),
            )
        for dehazer, packed in result.candidates.items():
            self.query("INSERT OR REPLACE INTO candidates VALUES (?, ?, ?)", name, dehazer, packed)
        self.query("DELETE FROM facts WHERE key = 'exported'")
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self.commit()
        return True

    def totals(self) -> dict[str, int]:
        frames, dehazed, failed, detections = self.query(
            "SELECT count(width), total(dehazed), count(*) - count(width), sum(detections) "
            "FROM frames"
        ).fetchone()
        totals = {"frames": frames, "frames_dehazed": int(dehazed), "frames_failed": failed}
        return totals if detections is None else totals | {"detections": detections}

    def cameras(self) -> list[dict[str, Any]]:
        """For each camera: frames done and failed, the time of the last one, and mean haze."""
        rows = self.query(
            # SQLite takes a bare column from the row where max() is reached.
            "SELECT camera, count(width), count(*) - count(width), captured_at, max(moment), "
            "round(avg(haze), 3) FROM frames GROUP BY camera ORDER BY camera"
        )
        return [
            {"camera": camera, "done": done, "failed": failed, "last": last, "haze": haze}
            for camera, done, failed, last, _, haze in rows
        ]


def _moment(captured_at: str | None) -> float | None:
    if captured_at is None:
        return None
    when = datetime.fromisoformat(captured_at)
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
