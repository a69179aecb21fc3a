"""Haze and counts by the hour, and fog episodes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path

from hazewatch.archive.ledger import Ledger
from hazewatch.dehazing.haze_index import FOG
from hazewatch.detection.detections import class_key
from hazewatch.reports.tables import as_text, write_csv

LONGEST_LISTED_GAP = timedelta(days=31)  # one wrong clock must not add years of empty hours
LONGEST_LULL = 1800  # seconds under FOG that an episode can bridge
LONGEST_PAUSE = 3 * 3600  # seconds without a judged frame that an episode can bridge
_HOUR = timedelta(hours=1)
# The hour as the camera's clock shows it, with the zone that follows the seconds.
_HOUR_SQL = (
    "substr(captured_at, 1, 13) || ':00:00' || ltrim(substr(captured_at, 20), '.0123456789')"
)


@dataclass
class Hour:
    camera: str
    start: datetime
    frames: int = 0
    haze: float | None = None
    counts: Counter[str] = field(default_factory=Counter)


@dataclass
class Episode:
    camera: str
    start: str
    end: str
    peak: float
    peak_at: str
    frames: int = 0


def hours(ledger: Ledger) -> Iterator[Hour]:
    """Each camera's hours in order, those with no frames included."""
    rows = ledger.query(
        f"WITH timed AS (SELECT *, {_HOUR_SQL} AS hour FROM frames WHERE moment AND width) "
        "SELECT *, strftime('%s', hour) + 0 AS instant FROM ("
        "SELECT camera, hour, NULL, count(*), round(avg(haze), 4) FROM timed GROUP BY 1, 2 "
        "UNION ALL SELECT camera, hour, class, count(*), NULL "
        "FROM timed JOIN detections USING (name, number) GROUP BY 1, 2, 3"
        ") ORDER BY camera, instant, hour"
    )
    last: Hour | None = None
    for (camera, start), parts in groupby(rows, lambda row: row[:2]):
        hour = Hour(camera, datetime.fromisoformat(start))
        for _, _, name, count, haze, _ in parts:
            if name is None:
                hour.frames, hour.haze = count, haze
            else:
                hour.counts[name] = count
        if last and last.camera == camera:
            gap = _instant(hour.start) - _instant(last.start)
            if gap <= LONGEST_LISTED_GAP:
                yield from (Hour(camera, last.start + n * _HOUR) for n in range(1, gap // _HOUR))
        yield (last := hour)


def episodes(ledger: Ledger) -> Iterator[Episode]:
    """Runs of two or more frames of fog."""
    rows = ledger.query(
        "SELECT camera, captured_at, moment, haze FROM frames "
        "WHERE moment AND haze IS NOT NULL ORDER BY camera, moment"
    )
    for camera, frames in groupby(rows, lambda row: row[0]):
        episode, last_fog = None, 0.0
        for _, time, moment, haze in frames:
            if episode and moment - last_fog > (LONGEST_PAUSE if haze >= FOG else LONGEST_LULL):
                if episode.frames > 1:
                    yield episode
                episode = None
            if haze >= FOG:
                episode, last_fog = episode or Episode(camera, time, time, haze, time), moment
                episode.end, episode.frames = time, episode.frames + 1
                if haze > episode.peak:
                    episode.peak, episode.peak_at = haze, time
        if episode and episode.frames > 1:
            yield episode


def write_trends(ledger: Ledger, out: Path) -> None:
    chosen = ledger.recall("identity").get("classes") or []
    found = [name for [name] in ledger.query("SELECT DISTINCT class FROM detections")]
    classes = sorted({*found, *(set(chosen) - set(map(class_key, found)))})
    rows = (
        [as_text(hour.camera), hour.start.isoformat(), hour.frames, hour.haze]
        + [hour.counts[name] if hour.frames else None for name in classes]
        for hour in hours(ledger)
    )
    write_csv(
        out / "hourly.csv", ["camera", "hour", "frames", "haze", *map(as_text, classes)], rows
    )
    write_csv(
        out / "episodes.csv",
        ["camera", "start", "end", "peak", "peak_at", "frames"],
        (
            (as_text(e.camera), e.start, e.end, e.peak, e.peak_at, e.frames)
            for e in episodes(ledger)
        ),
    )


def _instant(time: datetime) -> datetime:
    return time.replace(tzinfo=time.tzinfo or UTC)
