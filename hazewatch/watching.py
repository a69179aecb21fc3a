"""How a job tells its caller what is going on, and what came of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

lazy import pandas

if TYPE_CHECKING:  # a dataclass would resolve a lazy import at once
    from hazewatch.scoring.comparison import Comparison


class Watcher:
    """Hears nothing. The console has one that prints."""

    def progress(self, task: str, done: float, total: float, detail: str = "") -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def problem(self, text: str) -> None:
        pass


@dataclass
class Summary:
    """The outcome of a job."""

    command: str
    out: Path
    totals: dict[str, Any] = field(default_factory=dict)
    failed: int = 0  # inputs that could not be used, in this run
    comparison: Comparison | None = None  # from --map-report, and from training for a detector
    rows: list[dict[str, Any]] = field(default_factory=list)  # a small table, for the console

    def table(self, name: str) -> pandas.DataFrame:
        """One of the CSV files that the job wrote, such as "frames" or "detections"."""
        text = dict.fromkeys(("image", "camera", "class", "variant"), str)
        path = self.out / f"{name}.csv"
        return pandas.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])

    def as_dict(self) -> dict[str, Any]:
        content = {"command": self.command, "out": str(self.out), "failed": self.failed}
        if self.comparison:
            content["map"] = self.comparison.headline()
        return content | {"totals": self.totals} | ({"rows": self.rows} if self.rows else {})
