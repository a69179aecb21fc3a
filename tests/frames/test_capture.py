from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from hazewatch.errors import UsageError
from hazewatch.frames.capture import Conventions, Period


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Meetterrein_20151009_0720.jpg", "2015-10-09T07:20:00"),
        ("cam1/IMG_20260301_061530123.jpg", "2026-03-01T06:15:30"),
        ("20260301061530.jpg", "2026-03-01T06:15:30"),
        ("2026-03-01T06:15:30Z.jpg", "2026-03-01T06:15:30+00:00"),
        ("2026-03-01T061530+0200.jpg", "2026-03-01T06:15:30+02:00"),
        ("2026-03-01_06-15-30-0001.jpg", "2026-03-01T06:15:30"),
        ("Photo 2026-03-01 at 06.15.30 PM.png", "2026-03-01T18:15:30"),
        ("north/2026/03/01/0615.jpg", "2026-03-01T06:15:00"),
        ("north/2026-03-01/img_06-15-30.jpg", "2026-03-01T06:15:30"),
        ("cam_2026030106.jpg", "2026-03-01T06:00:00"),
        ("20260301T061530-0500.jpg", "2026-03-01T06:15:30-05:00"),
        ("2026-03-01T06:15:30.12+01:00.jpg", "2026-03-01T06:15:30+01:00"),
        ("2026-03-01_06-15-30pm_x.jpg", "2026-03-01T18:15:30"),
        ("2026-03-01/frame_000123.jpg", None),
        ("2026-03-01-1920x1080.jpg", None),
        ("1772345730.jpg", "2026-03-01T06:15:30+00:00"),
        ("foggy-001.jpg", None),
        ("000000000139.jpg", None),
        ("2026-03-01.jpg", None),
        ("2026-03-01/IMG_0012.jpg", None),
        ("01-02-2026_0615.jpg", None),
        ("20261345_0615.jpg", None),
    ],
)
def test_the_usual_spellings_of_a_time(name, expected):
    time = Conventions("site").captured_at(name)
    assert (time and time.isoformat()) == expected


@given(st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1)))
def test_a_pattern_reads_back_any_time_it_wrote(time):
    pattern = "%d.%m.%Y (%H%M%S)"
    read = Conventions("site", time_pattern=pattern).captured_at(f"a/x{time:{pattern}}.jpg")
    assert read == time.replace(microsecond=0)


def test_exif_wins_over_the_name_and_a_zone_is_applied():
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2026:07:01 12:00:00"}
    stored = Image.Exif()
    stored.load(exif.tobytes())
    time = Conventions("site", "Europe/Amsterdam").captured_at("20200101_0000.jpg", stored)
    assert time.isoformat() == "2026-07-01T12:00:00+02:00"


@pytest.mark.parametrize(
    ("name", "camera"),
    [
        ("a.jpg", "site"),
        ("north/a.jpg", "north"),
        ("port/east/2026/03/01/a.jpg", "port/east"),
        ("2026/03/01/north/a.jpg", "north"),
        ("2026-03-01/a.jpg", "site"),
        ("07/a.jpg", "07"),
    ],
)
def test_the_camera_is_the_folders_that_are_not_dates(name, camera):
    assert Conventions("site").camera(name) == camera


def test_a_camera_pattern_reads_file_names():
    assert Conventions("site", camera_pattern=r"(\w+)-\d").camera("all/pier-12.jpg") == "pier"


@pytest.mark.parametrize(
    "option",
    [
        {"timezone": "Mars/Base"},
        {"time_pattern": "%Y%Q"},
        {"time_pattern": "%H%M"},
        {"camera_pattern": "pier"},
    ],
)
def test_a_wrong_convention_is_named(option):
    with pytest.raises(UsageError, match=next(iter(option)).replace("_", "-")):
        Conventions("site", **option)


def test_a_period_includes_its_start_and_not_its_end():
    period = Period.parse("2026-03-01", "2026-03-02", Conventions("site"))
    assert period.holds(datetime(2026, 3, 1))
    assert not period.holds(datetime(2026, 3, 2))
    assert not period.holds(None)
