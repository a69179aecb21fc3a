"""Making batches ahead of the steps that take them."""

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import partial

import torch
from torch.utils.data import DataLoader

from hazewatch.parallel import cores, threads
from hazewatch.training.batches import Batch, Batches

_MOST_PROCESSES = 16


@contextlib.contextmanager
def feeding(
    batches: Batches, first_step: int, rank: int, device: torch.device
) -> Iterator[Iterator[Batch]]:
    """Each step's batch, in order, on the device."""
    steps, processes = range(first_step, sys.maxsize), _processes(device)
    with threads(1) as thread:
        drawn: DataLoader[int] = DataLoader(
            steps,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=partial(batches.draw, rank=rank),
            num_workers=processes,
            multiprocessing_context="fork" if processes else None,
        )
        coming = iter(drawn)
        yield thread.map(lambda _: next(coming).on(device), steps, buffersize=1)


def _processes(device: torch.device) -> int:
    """A GPU takes a step faster than one core makes a batch, and threads would queue for the GIL.

    They are forked, so that they share the images and a user's script needs no main guard.
    """
    if device.type != "cuda" or sys.platform != "linux":
        return 0
    return min(max(cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1, 0), _MOST_PROCESSES)
