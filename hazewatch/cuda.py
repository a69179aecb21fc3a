"""Networks on a GPU, where launching their small kernels takes longer than running them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hazewatch.parallel import one_at_a_time

_BATCH = 8  # each batch size takes a second to plan, so there is this one and single frames
_MOST_GRAPHS = 16  # for each network; cameras have few shapes
_RECORD_AT = 64  # frames of a shape: planning a rare one would not pay


@contextmanager
def without_cudnn() -> Iterator[None]:
    """For shapes that keep changing: cuDNN takes a second or more to plan a network for each."""
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before


class OnCuda:
    """Replays a CUDA graph for each common shape.

    A graph's shapes are fixed, so a module that drops some outputs has two steps: `dense`, which
    is recorded, and `select`. Graphs share their memory: an output lasts until the next replay.
    """

    def __init__(self, module: nn.Module, facts: dict[str, Any], half: bool) -> None:
        self.facts, self._half = facts, half
        self._dense = getattr(module.cuda(), "dense", module)
        self._select = getattr(module, "select", lambda output: output)
        self._uses = Counter[tuple[int, ...]]()
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Tensor, Any]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, frames: Iterable[NDArray], *scalars: float) -> list[NDArray[np.float32]]:
        by_shape = defaultdict[tuple[int, ...], list[tuple[int, NDArray]]](list)
        for number, frame in enumerate(frames):
            by_shape[frame.shape].append((number, frame))
        outputs: dict[int, NDArray[np.float32]] = {}
        for alike in by_shape.values():
            size = _BATCH if len(alike) > 1 else 1
            for part in batched(alike, size):
                numbers, pixels = zip(*part, strict=True)
                filled = np.stack((pixels * size)[:size])
                found = one_at_a_time(self._run, filled, len(part), scalars)
                outputs.update(zip(numbers, found, strict=True))
        return [outputs[number] for number in range(len(outputs))]

    @torch.inference_mode()
    def _run(self, batch: NDArray[np.uint8], count: int, scalars: tuple[float, ...]) -> NDArray:
        with torch.autocast("cuda", enabled=self._half, cache_enabled=False):
            output = self._replay(torch.tensor(batch, device="cuda"), count)
        return self._select(output, *scalars)[:count].float().cpu().numpy()

    def _replay(self, pixels: Tensor, count: int) -> Any:
        shape = pixels.shape
        self._uses[shape] += count
        if self._uses[shape] < _RECORD_AT:
            with without_cudnn():
                return self._dense(pixels[:count])
        if shape not in self._graphs:
            output = self._dense(pixels)  # cuDNN plans here, as it cannot while being recorded
            if len(self._graphs) < _MOST_GRAPHS:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
                    self._graphs[shape] = graph, pixels, self._dense(pixels)
            return output
        graph, given, output = self._graphs[shape]
        given.copy_(pixels)
        graph.replay()
        return output
