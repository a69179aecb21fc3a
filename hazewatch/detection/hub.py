"""Object detectors from the Hugging Face hub."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hazewatch.detection.detections import Detections
from hazewatch.errors import HazewatchError, missing_extra
from hazewatch.frames.pixels import Pixels
from hazewatch.parallel import one_at_a_time
from hazewatch.runtime import choose_device
from hazewatch.settings import Device


def load_hub_model(folder: Path) -> tuple[Any, Any]:
    """The model and its image processor."""
    try:
        import transformers
    except ImportError as error:
        raise missing_extra("A Hugging Face detector", "hub") from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModelForObjectDetection.from_pretrained(folder)
        return model.eval(), transformers.AutoImageProcessor.from_pretrained(folder)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise HazewatchError(f"{folder}: not a Hugging Face object detector ({cause})") from error


def hub_classes(model: Any) -> tuple[str, ...]:
    names = model.config.id2label
    return tuple(names.get(index, "N/A") for index in range(max(names) + 1))


class Hub:
    def __init__(self, folder: Path, device: Device, size: int | None) -> None:
        model, self._processor = load_hub_model(folder)
        self._device = choose_device(device)
        self._model = model.to(self._device, memory_format=torch.channels_last)
        self.classes = hub_classes(model)
        self._resize = {"size": {"shortest_edge": size, "longest_edge": size}} if size else {}
        self.size: int = size or max(filter(None, dict(self._processor.size).values()))

    def __call__(
        self, frames: Sequence[Pixels], confidence: float, wanted: Sequence[int]
    ) -> list[Detections]:
        # One at a time: in a batch, each frame would be padded to fit the others.
        return [self._detect(frame, confidence, wanted) for frame in frames]

    def _detect(self, frame: Pixels, confidence: float, wanted: Sequence[int]) -> Detections:
        height, width = frame.shape[:2]
        inputs = self._processor(
            frame, return_tensors="pt", input_data_format="channels_last", **self._resize
        )
        outputs = one_at_a_time(self._run, inputs)  # torch spreads a frame over the cores itself
        [found] = self._processor.post_process_object_detection(outputs, 0, [(height, width)])
        boxes, scores = (found[key].float().cpu().numpy() for key in ("boxes", "scores"))
        indices = found["labels"].tolist()
        everything = Detections(boxes, scores, tuple(self.classes[index] for index in indices))
        return everything[np.isin(indices, wanted)].above(confidence).within(width, height)

    def _run(self, inputs: Any) -> Any:
        with torch.inference_mode(), torch.autocast(self._device, enabled=self._device == "cuda"):
            return self._model(**inputs.to(self._device))
