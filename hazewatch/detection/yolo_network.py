"""Ultralytics models as torch modules: loaded quietly and safely, and cut down for the runtime."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image
from torch import Tensor, nn

from hazewatch.detection.sparse_head import likely_rows
from hazewatch.errors import HazewatchError
from hazewatch.files import cache_folder


def import_ultralytics() -> Any:
    """No analytics, no installs, no arbitrary unpickling, and the user's settings left alone."""
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="0",
        YOLO_VERBOSE="0",
        ULTRALYTICS_SAFE_LOAD="1",
        YOLO_CONFIG_DIR=str(cache_folder()),
    )
    pillows_own = Image.open
    import ultralytics

    Image.open = pillows_own  # Ultralytics' stand-in answers any bad file by looking for a plug-in
    logging.getLogger("ultralytics").setLevel(logging.CRITICAL)
    return ultralytics


def load_yolo(path: Path) -> Any:
    ultralytics = import_ultralytics()
    # Ultralytics drops apostrophes from a path and, if that has no "u", swaps yolov5n.pt and its
    # kin for a download. So it gets a copy.
    with TemporaryDirectory(prefix="u") as folder:
        copy = Path(folder, path.name.replace("'", ""))
        try:
            yolo = ultralytics.YOLO(path.copy(copy) if path.suffix == ".pt" else path)
            task = yolo.task
        except Exception as error:  # unpickling a wrong file can raise anything
            text = str(error).replace(str(copy), path.name).strip() or type(error).__name__
            cause = text.splitlines()[0][:200]
            raise HazewatchError(f"{path}: Ultralytics cannot load it ({cause})") from error
    if task not in ("detect", "obb"):
        raise HazewatchError(f"{path}: this is a {task} model; pass a detection model")
    return yolo


def has_yolo_head(yolo: Any) -> bool:
    """Whether it is a torch model that ends in plain or oriented boxes on a grid."""
    heads = ("Detect", "v10Detect", "OBB", "OBB26")
    layers = getattr(yolo.model, "model", [None])  # an exported file has none
    return type(layers[-1]).__name__ in heads


def describe(yolo: Any) -> dict[str, Any]:
    size = yolo.overrides.get("imgsz") or 640
    return {
        "classes": [yolo.names[index] for index in range(len(yolo.names))],
        "size": size if isinstance(size, int) else max(size),
    }


class Candidates(nn.Module):
    """8-bit RGB (batch, height, width, 3) and a least confidence to (batch, rows, candidates).

    The rows are the centre's x and y, width, height, a score per class and, if oriented, the angle.
    """

    def __init__(self, yolo: Any) -> None:
        super().__init__()
        model = yolo.model.float().eval()
        model.end2end = False  # as stock prediction does, where the checkpoint has both heads
        layers = model.fuse(verbose=False).model
        self.body, self.head = model, (head := layers[-1])
        layers[-1] = nn.Identity()  # so the body ends in the maps that the head takes
        layers[-1].f, layers[-1].i = head.f, head.i
        self.facts = describe(yolo) | {
            "stride": int(head.stride.max()),
            "oriented": yolo.task == "obb",
            "final": bool(head.end2end),
        }

    def forward(self, pixels: Tensor, confidence: Tensor) -> Tensor:
        return likely_rows(self.head, self._maps(pixels), confidence)

    def dense(self, pixels: Tensor) -> dict[str, Any]:
        """On a GPU, working out every box is quicker than stopping to pick the likely cells."""
        raw = self.head.forward_head(self._maps(pixels), **self.head.one2many)
        return raw | {key: raw[key].float() for key in raw.keys() - {"feats"}}

    def select(self, raw: dict[str, Any], confidence: float) -> Tensor:
        rows = self.head._inference(raw)
        return rows[..., rows[:, 4 : 4 + self.head.nc].amax((0, 1)) >= confidence]

    def _maps(self, pixels: Tensor) -> list[Tensor]:
        return self.body((pixels.float() / 255).permute(0, 3, 1, 2))
