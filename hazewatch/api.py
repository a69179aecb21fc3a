"""The commands as functions. Keywords are the command's options, spelt with underscores."""

import logging
from importlib import import_module
from pathlib import Path
from typing import Any

from hazewatch.watching import Summary, Watcher
lazy from hazewatch.configuration import configure

Location = Path | str
_log = logging.getLogger("hazewatch")


def run_job(
    command: str, config: Location | None = None, watcher: Watcher | None = None, **options: Any
) -> Summary:
    given = {key: value for key, value in options.items() if value is not None}
    return run_configured(command, configure(command, config, given), watcher or _Logged())


def run_configured(command: str, settings: Any, watcher: Watcher) -> Summary:
    return import_module(f"hazewatch.jobs.{command}").run(settings, watcher)


class _Logged(Watcher):
    def note(self, text: str) -> None:
        _log.info(text)

    def problem(self, text: str) -> None:
        _log.warning(text)


def dehaze(source: Location | None = None, **options: Any) -> Summary:
    """Write a dehazed copy of an image, a video or a folder tree."""
    return run_job("dehaze", source=source, **options)


def detect(source: Location | None = None, **options: Any) -> Summary:
    """Dehaze, then detect; with map_report=True, also score raw against dehazed frames."""
    return run_job("detect", source=source, **options)


def evaluate(
    hazy: Location | None = None, clear: Location | None = None, **options: Any
) -> Summary:
    """Measure PSNR and SSIM on hazy and clear pairs."""
    return run_job("evaluate", hazy=hazy, clear=clear, **options)


def synthesize(source: Location | None = None, **options: Any) -> Summary:
    """Write a hazy copy of a set of images, with its labels."""
    return run_job("synthesize", source=source, **options)


def train(**options: Any) -> Summary:
    """Train a dehazer, or resume the run in `out`."""
    return run_job("train", **options)
