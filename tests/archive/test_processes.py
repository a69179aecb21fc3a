import os
import select
import subprocess
import sys

import pytest

from hazewatch.archive.processes import threads_in_processes
from hazewatch.errors import HazewatchError


def test_calls_take_turns_in_each_process_and_errors_come_back_whole(tmp_path):
    with threads_in_processes(3, 2) as executor:
        assert len({executor.submit(os.getpid).result() for _ in range(3)} - {os.getpid()}) == 2
        with pytest.raises(FileNotFoundError) as caught:
            executor.submit(os.stat, tmp_path / "missing").result()
        assert caught.value.filename == str(tmp_path / "missing")
        assert list(executor.map(abs, range(0, -9, -1))) == list(range(9))


def test_a_process_that_dies_ends_the_run_with_advice():
    with (
        pytest.raises(HazewatchError, match="fewer --workers"),
        threads_in_processes(2, 1) as executor,
    ):
        executor.submit(os._exit, 1).result()


def test_work_in_hand_stops_when_the_main_process_is_killed():
    script = """
from hazewatch.archive.processes import threads_in_processes
with threads_in_processes(1, 1) as executor:
    executor.submit(exec, "import time; print(flush=True); time.sleep(60)", {})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as main:
        assert main.stdout.readline() == b"\n"
        main.kill()
        # The worker shares the pipe, which therefore ends only with it.
        assert select.select([main.stdout], [], [], 20)[0] and not main.stdout.read()
