"""Which camera took a frame, and when: from EXIF, file names and folders."""

import contextlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from PIL import ExifTags, Image

from hazewatch.errors import UsageError

_YEAR_FIRST = re.compile(
    r"(?<!\d)(?P<Y>(?:19|20)\d\d)(?P<gap>[-_./]?)(?P<m>\d\d)(?P=gap)(?P<d>\d\d)"
    # Between date and time: nothing, a separator or two, " at ", or a folder and a name's prefix
    # (but IMG_0012 and frame_000123 are counters).
    r"(?:[-_.T ]{0,3}|[ _]at[ _]|/(?:[A-Za-z]+\d{0,2}[-_ ](?=\d\d[-_.:h]\d\d))?)"
    r"(?P<H>\d\d)[-_.:h/]?(?P<M>\d\d)(?:[-_.:m]?(?P<S>\d\d)(?:[.,]\d{1,9}|\d{3}|\d{6})?)?(?!x?\d)"
    r"(?: ?(?P<p>[AaPp])[Mm](?![A-Za-z]))?"
    # After anything but a T time, -0001 is more likely a counter than a zone.
    r"(?P<z>Z|\+\d\d:?\d\d(?!\d)|-\d\d:\d\d(?!\d)|(?<=T\d{6})-(?:0[1-9]|1[0-2])[03]0(?!\d))?"
)
_HOURLY = re.compile(r"(?<!\d)20[0-4]\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d(?!\d)")
_UNIX = re.compile(r"(?<![\dA-Za-z])(?P<s>1[2-9]\d{8}|2[0-2]\d{8})(?:\d{3})?(?![\dA-Za-z])")
_DIRECTIVES = {"Y": r"\d{4}", "j": r"\d{3}", "b": "[A-Za-z]{3}", "p": "[AaPp][Mm]", "f": r"\d{1,6}"}
_DIRECTIVES |= {"z": r"(?:Z|[+-]\d\d:?\d\d)"} | dict.fromkeys("ymdHIMS", r"\d\d")
_DATE_FOLDER = re.compile(r"(?:19|20)\d\d(?:[-_.]?\d\d){0,3}")


@dataclass(frozen=True)
class Conventions:
    """How an archive names its cameras and times."""

    source_name: str
    timezone: str | None = None
    time_pattern: str | None = None
    camera_pattern: str | None = None

    def __post_init__(self) -> None:
        directives = re.findall("%(.)", self.time_pattern or "%Y")
        if len(set(directives)) < len(directives) or not {"Y", "y"} & set(directives):
            raise UsageError("--time-pattern: it needs the year, and each % directive only once")
        try:
            _ = self._zone, self._time_regex
            if self.camera_pattern and not re.compile(self.camera_pattern).groups:
                raise re.error("it needs a group, such as ^(\\w+)_")
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise UsageError(f"--timezone: no zone {self.timezone}; try Europe/Paris") from None
        except KeyError as error:
            raise UsageError(f"--time-pattern: %{error.args[0]} is not supported") from None
        except re.error as error:
            raise UsageError(f"--camera-pattern: {error}") from None

    def camera(self, name: str) -> str:
        """The folders of a path, up to the first that is a date; else the source's own name."""
        if self.camera_pattern and (found := re.search(self.camera_pattern, name)) and found[1]:
            return found[1]
        folders: list[str] = []
        dated = False
        for folder in PurePosixPath(name).parent.parts:
            dated = bool(_DATE_FOLDER.fullmatch(folder) or (dated and folder.isdigit()))
            if not dated:
                folders.append(folder)
            elif folders:
                break
        return "/".join(folders) or self.source_name

    def captured_at(
        self, name: str, exif: Image.Exif | None = None, created: datetime | None = None
    ) -> datetime | None:
        """From the pattern, EXIF, the usual spellings, or a video's `created` tag, in that order.

        The time has no zone unless the frame or --timezone gives one.
        """
        time = self._from_pattern(name) or (_from_exif(exif) if exif else None) or _from_name(name)
        time = time or _if_set(created)
        return time and self.localised(time)

    def localised(self, time: datetime) -> datetime:
        if self._zone is None:
            return time
        return time.astimezone(self._zone) if time.tzinfo else time.replace(tzinfo=self._zone)

    @cached_property
    def _zone(self) -> tzinfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    @cached_property
    def _time_regex(self) -> re.Pattern[str] | None:
        if not self.time_pattern:
            return None
        return re.compile(re.sub("%(.)", lambda m: _DIRECTIVES[m[1]], re.escape(self.time_pattern)))

    def _from_pattern(self, name: str) -> datetime | None:
        if not (
            self.time_pattern and self._time_regex and (found := self._time_regex.search(name))
        ):
            return None
        try:
            return datetime.strptime(found[0], self.time_pattern)
        except ValueError:
            return None


@dataclass(frozen=True)
class Period:
    """From `since`, up to but not including `until`."""

    since: datetime | None = None
    until: datetime | None = None

    @staticmethod
    def parse(since: str | None, until: str | None, conventions: Conventions) -> Period:
        try:
            ends = [
                end and conventions.localised(datetime.fromisoformat(end)) for end in (since, until)
            ]
        except ValueError as error:
            raise UsageError(f"--since, --until: {error}; write 2026-03-01T06:00") from None
        return Period(ends[0] or None, ends[1] or None)

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def holds(self, time: datetime | None) -> bool:
        if time is None:
            return not self
        too_early = self.since and _between(self.since, time) < timedelta(0)
        too_late = self.until and _between(self.until, time) >= timedelta(0)
        return not (too_early or too_late)


def _between(start: datetime, end: datetime) -> timedelta:
    """By the clock on the wall, unless both times know their zone."""
    if start.tzinfo and end.tzinfo:
        return end.astimezone(UTC) - start
    return end.replace(tzinfo=None) - start.replace(tzinfo=None)


def _from_exif(exif: Image.Exif) -> datetime | None:
    tags = exif.get_ifd(ExifTags.IFD.Exif) if ExifTags.IFD.Exif in exif else {}
    written = str(tags.get(ExifTags.Base.DateTimeOriginal, "")).strip("\0 ").replace(":", "-", 2)
    offset = str(tags.get(ExifTags.Base.OffsetTimeOriginal, "")).strip("\0 :")
    try:
        time = datetime.fromisoformat(written + offset)
    except ValueError:
        return None
    return _if_set(time)


def _if_set(time: datetime | None) -> datetime | None:
    """None for a clock that was never set."""
    return time if time and time.year > 1980 else None


def _from_name(name: str) -> datetime | None:
    for text in (name.rpartition("/")[2], name):
        for found in _YEAR_FIRST.finditer(text):
            hour = int(found["H"])
            if found["p"]:
                hour = hour % 12 + 12 * (found["p"] in "Pp")
            clock = f"{hour:02}:{found['M']}:{found['S'] or '00'}{found['z'] or ''}"
            try:
                return datetime.fromisoformat(f"{found['Y']}-{found['m']}-{found['d']}T{clock}")
            except ValueError:
                continue
    if hourly := _HOURLY.search(name.rpartition("/")[2]):
        with contextlib.suppress(ValueError):
            return datetime.strptime(hourly[0], "%Y%m%d%H")
    unix = _UNIX.search(name.rpartition("/")[2])
    return datetime.fromtimestamp(int(unix["s"]), UTC) if unix else None
