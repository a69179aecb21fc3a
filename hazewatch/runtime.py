"""Running a torch network quickly: compiled by OpenVINO on a CPU, in half precision on CUDA.

The CPU path imports torch only to export a network for the first time.
"""

import ctypes
import hashlib
import json
import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from hazewatch.errors import HazewatchError
from hazewatch.files import cache_folder, sha256, write_json
from hazewatch.parallel import cores
from hazewatch.settings import Device

if TYPE_CHECKING:
    from torch import nn

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
_KEPT_SHAPES = 6  # a network compiled for one input shape is faster, but takes memory

_compiling = threading.Lock()

Facts = dict[str, Any]


@dataclass(frozen=True)
class Blueprint:
    """How to make a network that takes 8-bit (batch, height, width, 3) and returns one tensor."""

    weights: Path
    code: Path  # the file that defines it: a change there is a new export
    build: Callable[[], tuple["nn.Module", Facts]]  # facts are kept beside the export
    example_side: int
    half: bool  # whether half precision is enough on CUDA


class Network(Protocol):
    facts: Facts

    def __call__(self, batch: NDArray[np.uint8]) -> NDArray[np.float32]: ...


def open_network(blueprint: Blueprint, device: Device) -> Network:
    return _OnCuda(blueprint) if choose_device(device) == "cuda" else _OnCpu(blueprint)


@cache
def choose_device(device: Device) -> Literal["cpu", "cuda"]:
    if device != "cpu" and _has_gpu_driver():
        import torch

        if torch.cuda.is_available():
            return "cuda"
    if device == "cuda":
        raise HazewatchError("--device cuda: no usable CUDA GPU was found")
    return "cpu"


def _has_gpu_driver() -> bool:
    """Asking torch would cost a CPU-only machine more than a second at every start."""
    try:
        return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


class _OnCuda:
    def __init__(self, blueprint: Blueprint) -> None:
        module, self.facts = blueprint.build()
        self._module, self._half = module.cuda(), blueprint.half
        self._lock = threading.Lock()  # Ultralytics' head keeps state for the last input shape

    def __call__(self, batch: NDArray[np.uint8]) -> NDArray[np.float32]:
        import torch

        with self._lock, torch.inference_mode(), torch.autocast("cuda", enabled=self._half):
            return self._module(torch.tensor(batch, device="cuda")).float().cpu().numpy()


class _OnCpu:
    """Each calling thread runs whole frames on one core, which beats sharing cores in a frame."""

    def __init__(self, blueprint: Blueprint) -> None:
        import openvino

        key = sha256(blueprint.weights) + sha256(blueprint.code) + openvino.__version__
        self._export = cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.xml"
        facts = self._export.with_suffix(".json")  # written last: it marks the export as whole
        with FileLock(self._export.with_suffix(".lock")):
            if not (facts.exists() and self._export.exists()):
                write_json(facts, _export(blueprint, self._export))
        self.facts: Facts = json.loads(facts.read_bytes())
        self._core = openvino.Core()
        self._options = {
            "NUM_STREAMS": cores(),
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "f32",  # bf16 rounds away the faint contrast left in fog
        }
        self._compiled = lru_cache(_KEPT_SHAPES)(self._compile)

    def __call__(self, batch: NDArray[np.uint8]) -> NDArray[np.float32]:
        with _compiling:
            model, idle = self._compiled(batch.shape[1:])
            request = idle.pop() if idle else model.create_infer_request()
        outputs = [request.infer(frame[None], share_inputs=True)[0] for frame in batch]
        idle.append(request)
        return np.concatenate(outputs)

    def _compile(self, shape: tuple[int, ...]) -> tuple[Any, list[Any]]:
        model = self._core.read_model(self._export)
        model.reshape([1, *shape])
        compiled = self._core.compile_model(model, "CPU", self._options)
        # OpenVINO's bindings deadlock if two threads make a process's first call at once.
        request = compiled.create_infer_request()
        request.infer(np.zeros((1, *shape), np.uint8), share_inputs=True)
        return compiled, [request]


def _export(blueprint: Blueprint, target: Path) -> Facts:
    import openvino
    import torch

    module, facts = blueprint.build()
    side = blueprint.example_side
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = torch.zeros((1, side, side, 3), dtype=torch.uint8)
        traced = torch.jit.trace(module.eval(), example, check_trace=False)
        model = openvino.convert_model(traced, example_input=example)
    openvino.save_model(model, target, compress_to_fp16=False)
    for part in (target, target.with_suffix(".bin")):
        with part.open("rb+") as file:
            os.fsync(file.fileno())
    return facts
