"""Networks on a GPU, where launching their small kernels takes longer than running them."""

from collections import Counter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hazewatch.parallel import one_at_a_time

_MOST_GRAPHS = 16  # for each network; cameras have few shapes
_RECORD_AT = 3  # uses of a shape: recording a rare one would not pay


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

    def __call__(self, batch: NDArray[np.uint8], *scalars: float) -> list[NDArray[np.float32]]:
        return one_at_a_time(self._run, batch, scalars)

    @torch.inference_mode()
    def _run(self, batch: NDArray[np.uint8], scalars: tuple[float, ...]) -> list[NDArray]:
        with torch.autocast("cuda", enabled=self._half, cache_enabled=False):
            output = self._replay(torch.tensor(batch, device="cuda"))
        return list(self._select(output, *scalars).float().cpu().numpy())

    def _replay(self, pixels: Tensor) -> Any:
        shape = pixels.shape
        self._uses[shape] += 1
        if self._uses[shape] == _RECORD_AT and len(self._graphs) < _MOST_GRAPHS:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
                self._graphs[shape] = graph, pixels, self._dense(pixels)
        if shape not in self._graphs:
            return self._dense(pixels)
        graph, given, output = self._graphs[shape]
        given.copy_(pixels)
        graph.replay()
        return output
