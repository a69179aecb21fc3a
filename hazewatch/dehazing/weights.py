"""Weight files: safetensors that carry their format version and architecture."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
lazy from safetensors.torch import load_file, save

from hazewatch.errors import HazewatchError
from hazewatch.files import write_whole
from hazewatch.settings import SHIPPED_WEIGHTS
lazy from hazewatch.dehazing.generator import Generator
lazy from hazewatch.dehazing.refiner import Refiner
lazy from hazewatch.runtime import Blueprint

FORMAT_VERSION = 3  # 1 had no refiner, and that of 2 did not adapt
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Weights:
    path: Path
    format: int
    preset: str
    width: int
    texture: bool
    refined: bool

    def load(self) -> Generator:
        generator = Generator(self.preset, self.width, self.texture)
        generator.refiner = Refiner() if self.refined else None
        tensors = load_file(self.path)
        if self.format == 2 and generator.refiner:  # untrained, these layers change nothing
            tensors |= generator.refiner.adapt.state_dict(prefix="refiner.adapt.")
        try:
            generator.load_state_dict(tensors)
        except RuntimeError as error:
            raise HazewatchError(f"{self.path}: the tensors do not fit its architecture") from error
        return generator.eval()

    def blueprint(self, definition: str, build: Callable[[], tuple]) -> Blueprint:
        """For the network that the file `definition` of this package defines."""
        code = tuple(map(Path(__file__).with_name, (definition, "layers.py", "constants.py")))
        return Blueprint(self.path, code, build, half=False)


def open_weights(name: str) -> Weights:
    """Read the header of shipped weights or of a file, without importing torch."""
    path = Path(name)
    if name in SHIPPED_WEIGHTS:  # inside the package in a wheel, beside it in a clone
        home = _PACKAGE if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent
        path = home / "weights" / f"{name}.safetensors"
    if not path.is_file():
        raise HazewatchError(
            f"{name}: no such weights file; built in are {', '.join(SHIPPED_WEIGHTS)}, "
            "and for --dehazer also clahe, dark-channel and none"
        )
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["hazewatch"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise HazewatchError(f"{path}: not a weights file from hazewatch train") from error
    if header["format"] > FORMAT_VERSION:
        raise HazewatchError(f"{path}: written by a newer hazewatch; upgrade to open it")
    extras = (header.get(key, False) for key in ("texture", "refined"))
    return Weights(path, header["format"], header["preset"], header["width"], *extras)


def save_weights(generator: Generator, path: Path) -> None:
    header = {"format": FORMAT_VERSION, "refined": bool(generator.refiner)}
    header |= {key: getattr(generator, key) for key in ("preset", "width", "texture")}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in generator.state_dict().items()}
    write_whole(path, save(tensors, {"hazewatch": json.dumps(header)}))
