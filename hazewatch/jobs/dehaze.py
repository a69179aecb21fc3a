"""`hazewatch dehaze`."""

from hazewatch.jobs.archive import archive_run, method_of
from hazewatch.settings import DehazeSettings
from hazewatch.watching import Summary, Watcher


def run(settings: DehazeSettings, watcher: Watcher) -> Summary:
    with archive_run(settings, method_of(settings.dehazer), None, watcher) as done:
        return done.summary
