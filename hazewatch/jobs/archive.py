"""What `dehaze` and `detect` share: claim the folder, update the ledger, export, sum up."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hazewatch.archive.folder import VAGUE_NAMES, claimed, default_out, set_aside, write_run
from hazewatch.archive.ledger import Ledger, open_ledger
from hazewatch.archive.records import Detecting, Method, Setup
from hazewatch.archive.update import check_identity, update
from hazewatch.dehazing.dehazer import dehazer_fingerprint
from hazewatch.frames.capture import Conventions, Period
from hazewatch.frames.finding import root_of
from hazewatch.reports.tables import write_frames
from hazewatch.reports.trends import write_trends
from hazewatch.settings import BUILT_IN_DEHAZERS, ArchiveSettings
from hazewatch.watching import Summary, Watcher


@dataclass(frozen=True)
class Run:
    setup: Setup
    period: Period
    ledger: Ledger
    summary: Summary
    stale: bool  # the exported files are missing, or behind the ledger


def method_of(dehazer: str) -> Method:
    name = dehazer if dehazer in BUILT_IN_DEHAZERS else str(Path(dehazer).absolute())
    return Method(name, dehazer_fingerprint(dehazer))


@contextlib.contextmanager
def archive_run(
    settings: ArchiveSettings,
    dehazer: Method,
    detecting: Detecting | None,
    watcher: Watcher,
    own_exports: tuple[str, ...] = (),
) -> Iterator[Run]:
    """Process what is due. The body writes the command's own exports, under the same lock."""
    command = "detect" if detecting else "dehaze"
    out = settings.out or default_out(command, settings.source)
    root = root_of(settings.source).resolve()
    site = root.parent.name if root.name.lower() in VAGUE_NAMES else root.name
    conventions = Conventions(
        site, settings.timezone, settings.time_pattern, settings.camera_pattern
    )
    setup = Setup(
        root, out.resolve(), dehazer, detecting, settings.bands, conventions, settings.device
    )
    period = Period.parse(settings.since, settings.until, conventions)
    with claimed(out, command, settings.source, settings.moved):
        if settings.start_over and (shelf := set_aside(out)):
            watcher.note(f"The earlier results are now in {shelf}")
        with open_ledger(out, create=True) as ledger:
            check_identity(ledger, setup)
            # The name outlives a move, or a camera named after the source would become two.
            ledger.remember("source_name", name := ledger.recall("source_name") or site)
            setup = replace(setup, conventions=replace(conventions, source_name=name))
            tally = update(ledger, setup, settings, period, watcher)
            exports = ("frames.csv", "hourly.csv", "episodes.csv", *own_exports)
            exported = ledger.recall("exported") or {"files": []}
            stale = not all(name in exported["files"] and (out / name).exists() for name in exports)
            summary = Summary(command, out, failed=tally["failed"])
            if stale:
                write_frames(ledger, out)
                write_trends(ledger, out)
                exported = {"files": exports, "totals": ledger.totals()}
            summary.totals = dict(tally) | exported["totals"]
            yield Run(setup, period, ledger, summary, stale)
            ledger.remember("exported", exported)
        fingerprints = {"dehazer": dehazer.fingerprint}
        write_run(
            summary,
            settings,
            fingerprints | ({"detector": detecting.fingerprint} if detecting else {}),
        )
