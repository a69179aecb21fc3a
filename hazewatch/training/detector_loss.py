"""A frozen detector's own loss on a dehazed frame, over the labelled classes only.

Frames labelled for people may hold unmarked cars. If those counted as false alarms, the dehazer
would learn to hide cars. Ignoring them is not enough, since whatever suits people may fade cars:
`retention` holds their scores to what they were before the tuning.
"""

from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import Tensor
lazy from scipy.optimize import linear_sum_assignment

from hazewatch.detection.detections import class_key
from hazewatch.detection.loading import is_hub_model
from hazewatch.errors import HazewatchError
from hazewatch.training.losses import retention_loss
from hazewatch.training.queries import Queries, set_loss
from hazewatch.training.truth import Targets, Truth
lazy from hazewatch.detection.yolo_network import describe, has_yolo_head, load_yolo

Outputs = dict[str, Tensor]  # "scores", "boxes", and whatever else the loss needs


class DetectorLoss:
    def __init__(self, classes: Sequence[str], device: torch.device) -> None:
        self.classes, self.device = [class_key(name) for name in classes], device

    def __call__(self, dehazed: Tensor, untuned: Tensor, truth: Truth) -> dict[str, Tensor]:
        targets = truth.targets(self.classes)
        outputs, earlier = self.look(dehazed), self.look(untuned)
        with torch.autocast(self.device.type, enabled=False):
            now, before = (e[:, ~targets.labelled] for e in self.pair_scores(outputs, earlier))
            return {
                "detector": self.compare(outputs, targets).to(self.device),
                "retention": retention_loss(now, before).to(self.device),
            }

    def look(self, image: Tensor) -> Outputs:
        raise NotImplementedError

    def pair_scores(self, outputs: Outputs, earlier: Outputs) -> tuple[Tensor, Tensor]:
        """Two (guesses, classes) tables of chances, whose rows are about the same places."""
        raise NotImplementedError

    def compare(self, outputs: Outputs, targets: Targets) -> Tensor:
        raise NotImplementedError


def open_detector_loss(path: Path, device: torch.device) -> DetectorLoss:
    return _SetLoss(path, device) if is_hub_model(path) else _GridLoss(path, device)


class _GridLoss(DetectorLoss):
    """Ultralytics' loss for YOLO heads."""

    def __init__(self, path: Path, device: torch.device) -> None:
        yolo = load_yolo(path)
        if not has_yolo_head(yolo) or yolo.task != "detect":
            raise HazewatchError(
                f"{path}: training needs a plain YOLO .pt, or a Hugging Face model"
            )
        from ultralytics.utils.loss import v8DetectionLoss

        super().__init__(describe(yolo)["classes"], device)
        self._model = yolo.model.float().eval().requires_grad_(False)
        self._model.end2end = False
        self._model.fuse(verbose=False).to(device, memory_format=torch.channels_last)
        self._model.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)  # Ultralytics' defaults
        self._loss = v8DetectionLoss(self._model)

    def look(self, image: Tensor) -> Outputs:
        raw = self._model(image)[1]
        raw = raw.get("one2one", raw)
        return raw | {key: raw[key].float() for key in ("boxes", "scores")}

    def pair_scores(self, outputs: Outputs, earlier: Outputs) -> tuple[Tensor, Tensor]:
        return outputs["scores"][0].T.sigmoid(), earlier["scores"][0].T.sigmoid()

    def compare(self, outputs: Outputs, targets: Targets) -> Tensor:
        boxes, indices, labelled = (each.to(self.device) for each in targets)
        self._loss.class_weights = labelled.float()
        batch = {"batch_idx": torch.zeros_like(indices), "cls": indices, "bboxes": boxes}
        return self._loss.loss(outputs, batch)[0].sum()


class _SetLoss(DetectorLoss):
    """For DETR and its kin."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self._queries = Queries(path)
        super().__init__(self._queries.classes, device)
        self._queries.detector.to(device, memory_format=torch.channels_last)

    def look(self, image: Tensor) -> Outputs:
        [chances], [boxes] = self._queries(image)
        return {"scores": chances, "boxes": boxes}

    def pair_scores(self, outputs: Outputs, earlier: Outputs) -> tuple[Tensor, Tensor]:
        """An object can pass from one query to another, so the queries are matched first."""
        now, before = (torch.cat([e["scores"], 5 * e["boxes"]], dim=1) for e in (outputs, earlier))
        _, order = linear_sum_assignment(torch.cdist(now.detach(), before, p=1))
        return outputs["scores"], earlier["scores"][list(order)]

    def compare(self, outputs: Outputs, targets: Targets) -> Tensor:
        return set_loss(outputs["scores"], outputs["boxes"], targets)
