import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time

import pytest
from samples import COMMAND, hazy_folder, process, tree

import hazewatch
from hazewatch.archive.folder import locked

FRAMES = 400


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A source, and what an unbroken run makes of it."""
    folder = tmp_path_factory.mktemp("archive")
    hazewatch.dehaze(hazy_folder(folder / "in", FRAMES), out=folder / "out")
    return folder / "in", tree(folder / "out")


def wait_for_pictures(out, count, still_running):
    while len(list(out.glob("*.jpg"))) < count:
        assert still_running()
        time.sleep(0.002)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_is_finished_by_the_next(archive, tmp_path, how):
    source, expected = archive
    for pictures in (1, 120, 260):
        with subprocess.Popen([*COMMAND, "dehaze", source, "--out", "out"]) as victim:
            wait_for_pictures(tmp_path / "out", pictures, lambda: victim.poll() is None)
            victim.send_signal(how)
        assert victim.returncode == (130 if how == signal.SIGINT else -how)
        assert all(path.read_bytes() == expected[path.name] for path in tmp_path.glob("out/*.jpg"))
    assert process("dehaze", source, "--out", "out").returncode == 0
    assert tree(tmp_path / "out") == expected
    assert not list(tmp_path.glob("out/.*.partial"))


@pytest.mark.parametrize("room", [2_000, 50_000], ids=["at the start", "in the ledger"])
def test_a_run_that_runs_out_of_room_is_finished_by_the_next(archive, tmp_path, room):
    source, expected = archive

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = process("dehaze", source, "--out", "out", preexec_fn=limit)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    hazewatch.dehaze(source, out="out")
    assert tree(tmp_path / "out") == expected


def test_a_full_disk_is_not_blamed_on_the_frame(archive, tmp_path, cli, monkeypatch):
    source, expected = archive
    calls, sync = iter(range(10**6)), os.fsync

    def fill_up(descriptor):
        if next(calls) > 50:
            raise OSError(28, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        result = cli("dehaze", source, "--out", "out", "--workers", 2)  # in this process
    assert result.exit_code == 1 and ".jpg: No space left" in result.stderr
    hazewatch.dehaze(source, out="out")
    assert tree(tmp_path / "out") == expected


def test_a_second_run_on_the_same_folder_exits_75(archive, tmp_path):
    with locked(tmp_path / "out"):
        assert process("dehaze", archive[0], "--out", "out").returncode == 75


def test_cron_needs_no_home_no_terminal_and_no_torch(yolo, tmp_path):
    source = hazy_folder(tmp_path / "in")
    before, bare = tree(source), {"TMPDIR": str(tmp_path)}
    source.chmod(0o555)
    first = process("detect", source, "--detector", yolo, "--quiet", env=bare)
    assert (first.returncode, first.stdout, first.stderr) == (0, "", "")
    options = ["--detector", yolo, "--json", "--device", "cpu", "--out", "again"]
    second = process("detect", source, *options, env=bare | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert json.loads(second.stdout)["totals"]["processed"] == 3
    assert " openvino\n" in second.stderr and " torch\n" not in second.stderr
    assert tree(source) == before


def test_many_cores_give_the_same_results_to_a_script_with_no_main_guard(archive, tmp_path):
    source, expected = archive
    script = tmp_path / "script.py"
    script.write_text(f"import hazewatch; hazewatch.dehaze('{source}', out='out', device='cpu')")
    settings = os.environ | {"PYTHON_CPU_COUNT": "8", "PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run([sys.executable, script], env=settings, capture_output=True, check=True)
    assert result.stderr.count(b" openvino\n") >= 2  # once for each process
    assert tree(tmp_path / "out") == expected


def test_a_cluster_that_loses_a_worker_gives_the_same_results(archive, tmp_path):
    distributed = pytest.importorskip("distributed")
    source, expected = archive
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        victim, done_at_kill = cluster.workers[0].pid, []

        def kill():
            wait_for_pictures(tmp_path / "out", 40, threading.main_thread().is_alive)
            os.kill(victim, signal.SIGKILL)
            done_at_kill.append(len(list(tmp_path.glob("out/*.jpg"))))

        threading.Thread(target=kill, daemon=True).start()
        hazewatch.dehaze(source, out="out", scheduler=cluster.scheduler_address)
    assert done_at_kill[0] < FRAMES
    assert tree(tmp_path / "out") == expected


def test_help_loads_no_heavy_library():
    check = "import sys, hazewatch.cli; sys.exit(bool({'numpy', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
