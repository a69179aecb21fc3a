"""Keeping cores busy with a bounded amount of work in flight."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

lazy import cv2
lazy import numpy as np
lazy from threadpoolctl import threadpool_limits

_torchs_thread = ThreadPoolExecutor(1)


def cores() -> int:
    return os.process_cpu_count() or 1


def one_at_a_time[**P, R](function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Call it on the one thread that runs torch models, whichever thread asks.

    A lock would not do: on a GPU, cuDNN takes seconds to plan a network, and does so per thread.
    """
    return _torchs_thread.submit(function, *args, **kwargs).result()


def map_on_cores[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    with threads(cores()) as executor:
        yield from executor.map(function, items, buffersize=2 * cores() - 1)


@contextlib.contextmanager
def threads(count: int) -> Iterator[Executor]:
    """Decoding, OpenCV and the networks all release the GIL, so threads use every core.

    Meanwhile the libraries' own pools are switched off: they would only fight for the same cores.
    """
    # Freeing one large block teaches glibc to keep frame-sized ones, not fault them in each time.
    np.empty(30 << 20, np.uint8)
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as executor:
            yield executor
    finally:
        cv2.setNumThreads(before)
