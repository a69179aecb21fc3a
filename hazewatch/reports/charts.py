"""The numbers behind the report's charts, in shares of the plot's width and height."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby, pairwise
from statistics import median

from hazewatch.archive.ledger import Ledger

BINS = 160
CLASSES = 5  # the commonest get a colour; the rest are "other"


@dataclass
class Bin:
    x: float
    label: str
    frames: int
    haze: float | None
    counts: dict[str, float] = field(default_factory=dict)  # objects per frame


@dataclass
class Timeline:
    camera: str
    timed: bool  # if not, frames are in order of name
    bins: list[Bin]
    ticks: list[tuple[float, str]]

    @cached_property
    def spacing(self) -> float:
        return median([b.x - a.x for a, b in pairwise(self.bins)] or [1])

    @property
    def bar(self) -> float:
        return min(self.spacing, 0.06)

    @property
    def top(self) -> float:
        return max(-(-max(sum(each.counts.values()) for each in self.bins) // 1), 1)

    def haze_runs(self) -> list[list[Bin]]:
        """Stretches of the haze line; it breaks where frames are missing or were not judged."""
        runs: list[list[Bin]] = [[]]
        for each in self.bins:
            if each.haze is None or (runs[-1] and each.x - runs[-1][-1].x > 3 * self.spacing):
                runs.append([])
            if each.haze is not None:
                runs[-1].append(each)
        return [run for run in runs if run]


def commonest_classes(ledger: Ledger) -> Counter[str]:
    return Counter(dict(ledger.query("SELECT class, count(*) FROM detections GROUP BY 1")))


def timelines(ledger: Ledger, cameras: list[str], coloured: list[str]) -> list[Timeline]:
    """A camera's frames go by capture time if most have one, and else by name."""
    ledger.query("DROP TABLE IF EXISTS temp.placed")
    ledger.query(
        "CREATE TEMP TABLE placed AS WITH "
        "kinds AS (SELECT camera, 2 * count(moment) > count(*) AS timed FROM frames WHERE width "
        "GROUP BY 1), "
        "ordered AS (SELECT name, number, camera, haze, captured_at, timed, iif(timed, moment, "
        "row_number() OVER (PARTITION BY camera ORDER BY name, number)) AS at "
        "FROM frames JOIN kinds USING (camera) WHERE width), "
        "spans AS (SELECT camera, min(at) AS first, max(at) - min(at) AS span "
        "FROM ordered GROUP BY 1) "
        "SELECT *, coalesce(CAST((at - first) * ? / span AS INTEGER), 0) AS bin "
        "FROM ordered JOIN spans USING (camera) WHERE at IS NOT NULL",
        BINS - 1,
    )
    objects: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for camera, number, name, count in ledger.query(
        "SELECT camera, bin, class, count(*) FROM placed JOIN detections USING (name, number) "
        "GROUP BY 1, 2, 3"
    ):
        objects[camera, number][name if name in coloured else "other"] += count
    rows = ledger.query(
        "SELECT camera, timed, span, bin, count(*), avg(haze), min(at) - first, captured_at "
        "FROM placed GROUP BY camera, bin ORDER BY camera, bin"
    )
    charts = []
    for (camera, timed, span), group in groupby(rows, lambda row: row[:3]):
        if camera not in cameras:
            continue
        bins, start = [], None
        for *_, number, frames, haze, at, captured_at in group:
            start = start or (datetime.fromisoformat(captured_at) if timed else None)
            label = captured_at[:19].replace("T", " ") if timed else f"frame {at + 1}"
            found = objects[camera, number]
            counts = {name: found[name] / frames for name in (*coloured, "other") if found[name]}
            bins.append(Bin(at / span if span else 0.5, label, frames, haze, counts))
        charts.append(Timeline(camera, timed, bins, _ticks(start, span)))
    return charts


def _ticks(start: datetime | None, span: float) -> list[tuple[float, str]]:
    """Up to five marks at round times, or at round numbers of frames."""
    if start is None:
        numbers = sorted({round(span * share) for share in (0, 0.25, 0.5, 0.75, 1)})
        return [(number / span if span else 0.5, str(number + 1)) for number in numbers]
    if not span:
        return [(0.5, f"{start:%Y-%m-%d %H:%M}")]
    day = 86_400
    steps = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 12 * 3600, day)
    step = next((each for each in steps if span / each < 5), -(-span // (4 * day)) * day)
    form = "%H:%M:%S" if step < 60 else "%H:%M" if span <= day else "%d %b %Hh"
    form = form if step < day else "%d %b" if span < 300 * day else "%b %Y"
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    first = -(start - midnight).total_seconds() % min(step, day)
    offsets = [first + n * step for n in range(5) if first + n * step <= span]
    return [(at / span, (start + timedelta(seconds=at)).strftime(form)) for at in offsets]
