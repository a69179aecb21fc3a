"""Handing batches of files to workers: threads in one process or several, or a Dask cluster."""

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import lru_cache, partial
from itertools import batched

from hazewatch.archive.dehaze_worker import DehazeWorker
from hazewatch.archive.detect_worker import DetectWorker
from hazewatch.archive.processes import threads_in_processes
from hazewatch.archive.records import FileRecord, Setup
from hazewatch.archive.worker import Worker
from hazewatch.errors import HazewatchError, missing_extra
from hazewatch.frames.finding import Found
from hazewatch.parallel import cores, threads
from hazewatch.runtime import choose_device
from hazewatch.settings import Device

_BATCH = 16
# Threads queue for the GIL between their calls to libraries: sixteen can be slower than eight.
_THREADS_PER_PROCESS = {"cpu": 4, "cuda": 8}
_FILES_PER_PROCESS = 100  # fewer would not pay for its start
_loading = threading.Lock()


def worker_for(setup: Setup) -> Worker:
    """One worker a process, whose networks all its threads share."""
    with _loading:
        return _load(setup)


@lru_cache(maxsize=1)
def _load(setup: Setup) -> Worker:
    return DetectWorker(setup, setup.detecting) if setup.detecting else DehazeWorker(setup)


def process_batch(setup: Setup, files: Sequence[Found]) -> list[FileRecord]:
    if not setup.root.exists():
        raise HazewatchError(f"{setup.root}: gone, or not visible to a worker (is it mounted?)")
    return worker_for(setup).process(files)


def process_files(
    setup: Setup, files: Iterable[Found], count: int, workers: int | None, scheduler: str | None
) -> Iterator[FileRecord]:
    pool = _cluster(scheduler, workers) if scheduler else _local(workers, count, setup.device)
    with pool as (executor, slots):
        tiled = setup.detecting and setup.detecting.tile  # these frames are held at full size
        size = 1 if tiled else min(max(count // (4 * slots), 1), _BATCH)
        process, batches = partial(process_batch, setup), batched(files, size)
        # Dask's own map would take every batch at once.
        for records in Executor.map(executor, process, batches, buffersize=4 * slots):
            yield from records


@contextlib.contextmanager
def _local(workers: int | None, files: int, device: Device) -> Iterator[tuple[Executor, int]]:
    each = _THREADS_PER_PROCESS[chosen := choose_device(device)]
    # A second process would take as much of a GPU's memory again, which it may not have.
    count = workers or (min(cores(), each) if chosen == "cuda" else cores())
    processes = min(min(count, cores()) // each, files // _FILES_PER_PROCESS)
    spread = processes > 1 and os.name == "posix"
    with threads_in_processes(count, processes) if spread else threads(count) as executor:
        yield executor, count


@contextlib.contextmanager
def _cluster(address: str, workers: int | None) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise missing_extra("--scheduler", "dask") from error
    try:
        client = Client(address, timeout=15, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise HazewatchError(f"--scheduler {address}: no scheduler with workers there") from error
    with client:
        try:
            yield client.get_executor(pure=False), workers or sum(client.nthreads().values())
        except KilledWorker as error:
            raise HazewatchError(f"{address}: one batch keeps killing workers: {error}") from error
