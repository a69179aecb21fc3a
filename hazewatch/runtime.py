"""Running a torch network quickly: compiled by OpenVINO on a CPU, or on CUDA.

The CPU path imports torch only to export a network for the first time.
"""

import ctypes
import hashlib
import json
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
lazy import torch

from hazewatch.errors import HazewatchError
from hazewatch.files import cache_folder, sha256, write_json
from hazewatch.settings import Device
lazy from hazewatch.cuda import OnCuda

if TYPE_CHECKING:  # a dataclass would resolve a lazy import at once
    from torch import nn

# A fixed shape runs a fifth faster, but takes time and memory to compile. Cameras have few.
_FIXED_SHAPES = 4
_EXAMPLE_SIDE = 128  # a multiple of every stride
_OPTIONS = {
    "NUM_STREAMS": 1,
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
    "INFERENCE_PRECISION_HINT": "f32",  # bf16 moves mAP in fog by more than half a point
}
_starting = threading.Lock()
_exporting = threading.Lock()  # torch.export patches torch itself while it runs

Facts = dict[str, Any]


@dataclass(frozen=True)
class Blueprint:
    """How to make a network that takes 8-bit (batch, height, width, 3) and returns one tensor.

    Among its facts, `stride` says that it takes any multiples of that, or `side` just one square.
    `channels` says that it takes other than 3.
    """

    weights: Path
    code: tuple[Path, ...]  # the files that define it: a change there is a new export
    build: Callable[[], tuple[nn.Module, Facts]]  # facts are kept beside the export
    half: bool  # whether half precision is enough on CUDA
    scalars: int = 0  # how many numbers it takes after the pixels


class Network(Protocol):
    facts: Facts

    def __call__(self, frames: Iterable[NDArray], *scalars: float) -> list[NDArray[np.float32]]:
        """One output for each frame. Their shapes may differ."""


def open_network(blueprint: Blueprint, device: Device) -> Network:
    if choose_device(device) == "cuda":
        return OnCuda(*blueprint.build(), blueprint.half)
    return _OnCpu(blueprint)


@cache
def choose_device(device: Device) -> Literal["cpu", "cuda"]:
    if device != "cpu" and _has_gpu_driver() and torch.cuda.is_available():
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


class _OnCpu:
    def __init__(self, blueprint: Blueprint) -> None:
        files = (blueprint.weights, *blueprint.code)
        key = "".join(map(sha256, files)) + import_openvino().__version__
        export = cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.xml"
        facts = export.with_suffix(".json")  # written last: it marks the export as whole
        with FileLock(export.with_suffix(".lock")):
            if not (facts.exists() and export.exists()):
                with _exporting:
                    write_json(facts, _export(blueprint, export))
        self.facts: Facts = json.loads(facts.read_bytes())
        self._export, self._compiling = export, threading.Lock()
        self._by_shape: dict[tuple[int, ...], Compiled] = {}

    def __call__(self, frames: Iterable[NDArray], *scalars: float) -> list[NDArray[np.float32]]:
        numbers = [np.array(each, np.float32) for each in scalars]
        return [self._run(frame, numbers) for frame in frames]

    def _run(self, frame: NDArray[np.uint8], numbers: list[NDArray]) -> NDArray[np.float32]:
        with self._compiled(frame.shape).request() as request:
            return request.infer((frame[None], *numbers), share_inputs=True)[0][0]

    def _compiled(self, shape: tuple[int, ...]) -> Compiled:
        with self._compiling:
            if shape not in self._by_shape and len(self._by_shape) >= _FIXED_SHAPES:
                shape = (-1, -1, shape[2])
            if shape not in self._by_shape:
                model = _core().read_model(self._export)
                model.reshape({0: [1, *shape]})
                self._by_shape[shape] = Compiled(model)
            return self._by_shape[shape]


class Compiled:
    """An OpenVINO model that runs on its caller's thread, which beats sharing cores in a frame.

    Callers that overlap each get a copy: one model with several streams would hand every call to
    a thread of its own, and leave cores idle meanwhile.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._idle: list[Any] = []

    @contextmanager
    def request(self) -> Iterator[Any]:
        try:
            request = self._idle.pop()
        except IndexError:
            request = _core().compile_model(self._model, "CPU", _OPTIONS).create_infer_request()
        yield request
        self._idle.append(request)


def import_openvino() -> Any:
    with _starting:
        return _start_openvino()[0]


def _core() -> Any:
    with _starting:
        return _start_openvino()[1]


@cache
def _start_openvino() -> tuple[Any, Any]:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    core, value = openvino.Core(), openvino.opset13.parameter([1], np.uint8)
    # The bindings deadlock if two threads hand them their first arrays at once.
    core.compile_model(openvino.Model([value + value], [value]), "CPU")(np.zeros(1, np.uint8))
    return openvino, core


def _export(blueprint: Blueprint, target: Path) -> Facts:
    openvino = import_openvino()
    module, facts = blueprint.build()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        side = facts.get("side", _EXAMPLE_SIDE)
        pixels = torch.zeros((1, side, side, facts.get("channels", 3)), dtype=torch.uint8)
        example = (pixels, *torch.zeros(blueprint.scalars))
        stride = facts.get("stride")
        sides = stride and {axis: stride * torch.export.Dim(f"side{axis}") for axis in (1, 2)}
        shapes = (sides, *[None] * blueprint.scalars)
        program = torch.export.export(module.eval(), example, dynamic_shapes=shapes)
        model = openvino.convert_model(program)
    openvino.save_model(model, target, compress_to_fp16=False)
    for part in (target, target.with_suffix(".bin")):
        with part.open("rb+") as file:
            os.fsync(file.fileno())
    return facts
