"""Progress, problems and summaries in the terminal; plain lines where there is none."""

import json
import re
import sys
import time
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Table

from hazewatch.scoring.comparison import Comparison
from hazewatch.watching import Summary, Watcher

_LOG_SECONDS = 30
_WORDING = {
    "files": "{:,} files found",
    "outside_period": "{:,} outside the period",
    "time_unknown": "{:,} of unknown time",
    "frames": "on record: {:,} frames",
    "frames_dehazed": "{:,} dehazed",
    "frames_failed": "{:,} failed",
    "validation_psnr": "{} dB on held-back images",
}
_VERDICT_STYLES = {"helps": "bold green", "hurts": "bold red", "too close to tell": "bold yellow"}


def _plain(value: object) -> str:
    """File names are users' text: control characters in them must not reach the terminal."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], str(value))


def _console(stderr: bool) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


class ConsoleWatcher(Watcher):
    """Results go to standard output, and everything else to standard error."""

    def __init__(self) -> None:
        self.quiet, self._log = False, _console(stderr=True)
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(20),
            TextColumn("{task.percentage:3.0f}%"),
            TimeRemainingColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            console=self._log,
            transient=True,
            refresh_per_second=4,
        )
        self._task: TaskID | None = None
        self._logged = time.monotonic()

    def progress(self, task: str, done: float, total: float, detail: str = "") -> None:
        detail = detail or f"{done:,} of {total:,}"
        if self.quiet:
            return
        if self._log.is_terminal:
            if self._task is None:
                self._task = self._bar.add_task(task, detail=detail)
                self._bar.start()
            self._bar.update(
                self._task, description=task, completed=done, total=total, detail=detail
            )
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            self.note(f"{task}: {detail}")

    def note(self, text: str) -> None:
        if not self.quiet:
            self._log.print(_plain(text), style="dim", soft_wrap=True)

    def problem(self, text: str) -> None:
        self._log.print(_plain(text), style="yellow", soft_wrap=True)

    def error(self, text: str) -> None:
        self._log.print(f"Error: {_plain(text)}", style="bold red", soft_wrap=True)

    def end_progress(self) -> None:
        if self._task is not None:
            self._bar.stop()

    def show(self, summary: Summary, as_json: bool) -> None:
        self.end_progress()
        if as_json:
            print(json.dumps(summary.as_dict()))
            return
        if self.quiet:
            return
        console = _console(stderr=False)
        if summary.rows:
            console.print(_table(summary.rows))
        if comparison := summary.comparison:
            console.print(_scores(comparison))
            for variant in comparison.variants[1:]:
                style = _VERDICT_STYLES[comparison.verdict(variant)]
                console.print(_plain(comparison.sentence(variant)), style=style, soft_wrap=True)
        totals = (
            _WORDING.get(key, "{:,} " + key.replace("_", " ")).format(value)
            for key, value in summary.totals.items()
        )
        console.print(", ".join(totals).replace(", on record", "; on record"), soft_wrap=True)
        report = summary.out / "report.html"
        console.print(
            _plain(f"Results: {report if report.exists() else summary.out}"), soft_wrap=True
        )


def _table(rows: list[dict[str, Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for column, example in rows[0].items():
        table.add_column(
            column, justify="left" if isinstance(example, str) else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*("" if value is None else _plain(value) for value in row.values()))
    return table


def _scores(comparison: Comparison) -> Table:
    figures = {"precision": "precision", "recall": "recall", "AP50": "ap50", "AP50-95": "ap50_95"}
    table = _table(
        [
            {"class": "" if number else score.name, "objects": None if number else score.objects}
            | {"frames": variant.name}
            | {title: round(100 * getattr(score, name), 1) for title, name in figures.items()}
            for scores in zip(*(variant.scores for variant in comparison.variants), strict=True)
            for number, (variant, score) in enumerate(zip(comparison.variants, scores, strict=True))
        ]
    )
    for row in table.rows[-len(comparison.variants) :]:
        row.style = "bold"
    table.caption = f"In percent; precision and recall at confidence {comparison.confidence}"
    return table
