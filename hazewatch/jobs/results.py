"""`hazewatch status` and `hazewatch report`, which read stored results and no frames."""

from pathlib import Path

from hazewatch.archive.folder import locked
from hazewatch.archive.ledger import open_ledger
from hazewatch.errors import HazewatchError
from hazewatch.watching import Summary
lazy from hazewatch.reports.html import stored_comparison, write_report


def status(folder: Path) -> Summary:
    with open_ledger(folder) as ledger:
        return Summary("status", folder, ledger.totals(), rows=ledger.cameras())


def report(folder: Path) -> Summary:
    with open_ledger(folder) as ledger, locked(folder):
        if not ledger.recall("settings"):
            raise HazewatchError(f"{folder}: no run of detect has finished here")
        write_report(ledger, folder)
        return Summary("report", folder, ledger.totals(), comparison=stored_comparison(ledger))
