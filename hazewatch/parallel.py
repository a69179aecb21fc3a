"""Keeping cores busy with a bounded amount of work in flight."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def map_ahead(
    executor: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int
) -> Iterator[R]:
    """Like Executor.map, but it takes items only `ahead` of the results, so memory stays flat."""
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(executor.submit(function, item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def map_on_cores(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    with threads(cores()) as executor:
        yield from map_ahead(executor, function, items, 2 * cores())


@contextlib.contextmanager
def threads(count: int) -> Iterator[Executor]:
    """Decoding, OpenCV and the networks all release the GIL, so threads use every core.

    Meanwhile the libraries' own pools are switched off: they would only fight for the same cores.
    """
    import cv2
    import numpy as np
    from threadpoolctl import threadpool_limits

    # Freeing one large block teaches glibc to keep frame-sized ones, not fault them in each time.
    np.empty(30 << 20, np.uint8)
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as executor:
            yield executor
    finally:
        cv2.setNumThreads(before)
