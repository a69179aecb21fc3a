from samples import hazed, rows, save, scene, street

import hazewatch


def test_an_hour_without_frames_differs_from_one_without_objects(tmp_path, red_cars):
    for time, cars in {"0610": 2, "0650": 1, "0800": 0}.items():
        save(tmp_path / f"in/pier/20260301_{time}.png", street(cars=cars)[0])
    hazewatch.detect("in", out="out", detector=red_cars)
    hours = [
        (row["hour"][11:16], row["frames"], row["car"]) for row in rows(tmp_path / "out/hourly.csv")
    ]
    assert hours == [("06:00", "2", "3"), ("07:00", "0", ""), ("08:00", "1", "0")]


def test_no_hour_is_invented_when_clocks_go_forward(tmp_path):
    for time in ("0130", "0330"):
        save(tmp_path / f"in/20260329_{time}.png", scene())
    hazewatch.dehaze("in", out="out", timezone="Europe/Amsterdam")
    hours = [row["hour"] for row in rows(tmp_path / "out/hourly.csv")]
    assert hours == ["2026-03-29T01:00:00+01:00", "2026-03-29T03:00:00+02:00"]


def test_an_episode_has_a_start_an_end_and_a_peak(tmp_path):
    for hour, transmission in enumerate([1, 0.3, 0.1, 0.3, 1, 0.2, 1]):
        save(tmp_path / f"in/20260301_{hour:02}00.png", hazed(scene(), transmission))
    hazewatch.dehaze("in", out="out", dehazer="none")
    [episode] = rows(tmp_path / "out/episodes.csv")
    assert [episode[key][11:13] for key in ("start", "peak_at", "end")] == ["01", "02", "03"]
