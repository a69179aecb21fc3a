"""Dehaze camera frames, detect objects in them, and measure whether dehazing helped."""

from typing import TYPE_CHECKING, Any

from hazewatch.api import dehaze, detect, evaluate, synthesize, train
from hazewatch.errors import HazewatchError
from hazewatch.watching import Summary, Watcher

if TYPE_CHECKING:
    from hazewatch.pipeline import Pipeline

__all__ = [
    "HazewatchError",
    "Pipeline",
    "Summary",
    "Watcher",
    "dehaze",
    "detect",
    "evaluate",
    "synthesize",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "Pipeline":  # it brings in NumPy and OpenCV, which `--help` must not wait for
        from hazewatch.pipeline import Pipeline

        return Pipeline
    raise AttributeError(f"module 'hazewatch' has no attribute {name!r}")
