"""Dehaze camera frames, detect objects in them, and measure whether dehazing helped."""

from hazewatch.api import dehaze, detect, evaluate, synthesize, train
from hazewatch.errors import HazewatchError
from hazewatch.watching import Summary, Watcher
lazy from hazewatch.pipeline import Pipeline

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
