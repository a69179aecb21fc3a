import json
import os
import shutil
import sqlite3
import threading
import time

import pytest
from samples import aged, hazed, hazy_folder, put, rows, save, scene, tree

import hazewatch
from hazewatch.archive import worker
from hazewatch.errors import FrameError, HazewatchError


@pytest.fixture
def source(tmp_path):
    return hazy_folder(tmp_path / "in")


def run(**options):
    return hazewatch.dehaze(**{"source": "in", "out": "out"} | options)


def names(tmp_path):
    return [row["image"] for row in rows(tmp_path / "out/frames.csv")]


def test_only_new_and_changed_frames_are_decoded(source, tmp_path, monkeypatch):
    run()
    save(source / "new.jpg", hazed(scene(7)))
    aged(save(source / "0001.jpg", hazed(scene(8))), 60)
    (source / "0000.jpg").unlink()
    decoded, read = [], worker.read_frame
    monkeypatch.setattr(worker, "read_frame", lambda p, _: decoded.append(p.name) or read(p))
    run()
    assert sorted(decoded) == ["0001.jpg", "new.jpg"]
    assert names(tmp_path) == ["0000.jpg", "0001.jpg", "0002.jpg", "new.jpg"]


def test_a_run_with_nothing_new_exports_nothing(source, tmp_path, red_cars):
    def stamps():
        return {path.name: path.stat().st_ino for path in tmp_path.glob("out/*.[ch][st][vm]*")}

    hazewatch.detect(source, out="out", detector=red_cars)
    before = stamps()
    assert hazewatch.detect(source, out="out", detector=red_cars).totals["processed"] == 0
    assert stamps() == before and len(before) == 5
    (tmp_path / "out/frames.csv").unlink()
    hazewatch.detect(source, out="out", detector=red_cars)
    assert len(names(tmp_path)) == 3


def test_a_failed_frame_fails_once_and_is_retried_when_it_changes(source, cli, tmp_path):
    put(source / "late.jpg", (source / "0000.jpg").read_bytes()[:900])
    assert [cli("dehaze", "in", "--out", "out").exit_code for _ in range(2)] == [3, 0]
    assert rows(tmp_path / "out/frames.csv")[-1]["status"] == "failed"
    shutil.copy2(source / "0000.jpg", source / "late.jpg")
    run()
    assert [row["status"] for row in rows(tmp_path / "out/frames.csv")] == ["ok"] * 4


def test_a_frame_that_the_system_failed_to_read_is_retried_unchanged(source, monkeypatch):
    def deny(path, _):
        raise FrameError(path, "Permission denied") from PermissionError(13, "denied")

    with monkeypatch.context() as patch:
        patch.setattr(worker, "read_frame", deny)
        assert [run().failed for _ in range(2)] == [3, 0]
    assert run().totals["processed"] == 3


def test_a_file_still_being_uploaded_is_not_recorded(source, tmp_path):
    content, stop = (source / "0000.jpg").read_bytes(), threading.Event()

    def upload():
        with (source / "slow.jpg").open("wb", buffering=0) as file:
            for byte in content:
                file.write(bytes([byte]))
                stop.wait(0.02)

    uploader = threading.Thread(target=upload)
    uploader.start()
    while not (source / "slow.jpg").exists():
        time.sleep(0.01)
    summary = run(settle=0.5)
    stop.set()
    uploader.join()
    assert (summary.failed, summary.totals["still_arriving"]) == (0, 1)
    assert "slow.jpg" not in names(tmp_path)
    assert run(settle=0.1).totals["processed"] == 1


def test_a_clock_that_runs_ahead_does_not_hold_frames_back(source):
    for path in source.iterdir():
        os.utime(path, (time.time() + 7200,) * 2)
    assert run(settle=0.1).totals["processed"] == 3


def test_two_set_ups_never_mix_and_old_results_are_kept(source, tmp_path):
    run()
    first = tree(tmp_path / "out")
    with pytest.raises(HazewatchError, match=r"another --dehazer.*--start-over"):
        run(dehazer="clahe")
    assert tree(tmp_path / "out") == first
    assert run(dehazer="clahe", start_over=True).totals["processed"] == 3
    assert tree(tmp_path / "out/superseded-1") == first


def test_changed_detector_weights_are_noticed(source, red_cars):
    hazewatch.detect(source, detector=red_cars)
    put(red_cars, "retrained")
    with pytest.raises(HazewatchError, match="another --detector"):
        hazewatch.detect(source, detector=red_cars)


def test_two_sources_never_mix_but_an_archive_can_move(source, tmp_path):
    run()
    source.rename("elsewhere")
    with pytest.raises(HazewatchError, match="--moved"):
        run(source="elsewhere")
    save(tmp_path / "elsewhere/new.jpg", scene())
    assert run(source="elsewhere", moved=True).totals["processed"] == 1
    assert run(source="elsewhere").totals["processed"] == 0
    assert {row["camera"] for row in rows(tmp_path / "out/frames.csv")} == {"in"}


def test_default_folders_tell_sources_apart(tmp_path):
    sources = [hazy_folder(tmp_path / name, 1) for name in ("a/images", "b/images", "x/a/images")]
    first, second = ([hazewatch.dehaze(each).out for each in sources] for _ in range(2))
    assert first == second and len(set(first)) == 3


@pytest.mark.parametrize("mounted_point", [True, False])
def test_a_missing_or_empty_source_is_an_error(cli, tmp_path, mounted_point):
    if mounted_point:
        (tmp_path / "share").mkdir()
    result = cli("dehaze", "share")
    assert result.exit_code == 1 and "mounted" in result.stderr


def test_since_and_until_select_by_capture_time(tmp_path):
    for name in ("20260301_0500", "20260301_0600", "20260301_0700", "unknown"):
        save(tmp_path / f"in/{name}.jpg", scene())
    totals = run(since="2026-03-01T06:00", until="2026-03-01T07:00").totals
    assert names(tmp_path) == ["20260301_0600.jpg"]
    assert (totals["outside_period"], totals["time_unknown"]) == (2, 1)
    assert run().totals["processed"] == 3


def test_status_shows_each_camera(cli, tmp_path):
    for name in ("north/20260301_0700.jpg", "north/x20260301_0600.jpg", "south/a.jpg"):
        save(tmp_path / "in" / name, scene())
    put(tmp_path / "in/south/b.jpg", "")
    run()
    cameras = json.loads(cli("status", "out", "--json").stdout)["rows"]
    expected = [("north", 2, 0, "2026-03-01T07:00:00"), ("south", 1, 1, None)]
    assert [tuple(camera.values())[:4] for camera in cameras] == expected
    assert "2026-03-01T07:00:00" in cli("status", "out").stdout


def test_a_ledger_from_a_later_release_is_left_alone(source):
    run()
    sqlite3.connect("out/ledger.sqlite").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(HazewatchError, match="newer"):
        run()


def test_moved_refuses_a_folder_that_would_count_frames_twice(source, tmp_path):
    run()
    (tmp_path / "parent").mkdir()
    source.rename("parent/in")
    with pytest.raises(HazewatchError, match="recorded paths"):
        run(source="parent", moved=True)
    assert run(source="parent/in", moved=True).totals["frames"] == 3


def test_a_run_that_made_nothing_does_not_claim_its_folder(source, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(HazewatchError, match="no images"):
        run(source="empty")
    assert run().totals["processed"] == 3


def test_a_wrong_option_stops_start_over_before_anything_moves(source, tmp_path):
    run()
    before = tree(tmp_path / "out")
    with pytest.raises(HazewatchError, match="--since"):
        run(start_over=True, since="junk")
    assert tree(tmp_path / "out") == before
