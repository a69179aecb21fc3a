"""Running a job from the command line: errors become one line and an exit code."""

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from hazewatch.api import run_configured
from hazewatch.errors import HazewatchError
lazy from hazewatch.configuration import DEFAULT_FILE, configure
lazy from hazewatch.reports.console import ConsoleWatcher

SOME_FAILED = 3
INTERRUPTED = 130


def run_command(name: str, config: Path | None, options: dict[str, Any]) -> None:
    with reporting() as console:
        settings = configure(
            name, config or (DEFAULT_FILE if DEFAULT_FILE.exists() else None), options
        )
        console.quiet = settings.quiet
        summary = run_configured(name, settings, console)
        console.show(summary, settings.json)
    if summary.failed:
        raise typer.Exit(SOME_FAILED)


@contextlib.contextmanager
def reporting() -> Iterator[ConsoleWatcher]:
    def stop(*_: object) -> None:
        # Every job survives a kill, so there is no need to wait for a worker deep in a video.
        console.end_progress()
        console.problem("Stopped. The same command carries on from here.")
        os._exit(INTERRUPTED)

    console = ConsoleWatcher()
    usual = signal.signal(signal.SIGINT, stop)
    try:
        yield console
    except HazewatchError as error:
        console.error(str(error))
        raise typer.Exit(error.exit_code) from None
    except OSError as error:  # a full disk, a folder that may not be written to
        console.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        raise typer.Exit(HazewatchError.exit_code) from None
    finally:
        signal.signal(signal.SIGINT, usual)
        console.end_progress()
