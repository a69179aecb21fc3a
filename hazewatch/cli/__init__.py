"""The command line: a thin skin on hazewatch.jobs. Heavy libraries load when a command runs."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from hazewatch import settings
from hazewatch.cli.options import command_for
from hazewatch.cli.running import reporting
lazy from hazewatch.jobs import results

app = typer.Typer(
    help="Dehaze camera frames, detect objects in them, and measure whether dehazing helped.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name, kind in settings.COMMANDS.items():
    app.command(name, help=kind.__doc__)(command_for(name, kind))

Results = Annotated[Path, typer.Argument(metavar="DIR", help="The --out of dehaze or detect.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]


@app.command()
def status(folder: Results, json: Json = False) -> None:
    """Show each camera's frames done and failed, and its last."""
    with reporting() as console:
        console.show(results.status(folder), json)


@app.command()
def report(folder: Results, json: Json = False) -> None:
    """Make report.html again from stored results."""
    with reporting() as console:
        console.show(results.report(folder), json)


def _skip_last_collection() -> None:
    """It takes a tenth of a second. Without it, torch's Triton would report leaks to cron."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    atexit.register(_skip_last_collection)
    gc.set_threshold(50_000)  # imports make many objects, and none of them garbage
    app(prog_name="hazewatch")
