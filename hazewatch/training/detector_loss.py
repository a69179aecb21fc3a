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
from torch.nn import functional as F
from torchvision.ops import box_convert, generalized_box_iou
from torchvision.transforms import Normalize
lazy from scipy.optimize import linear_sum_assignment

from hazewatch.detection.detections import class_key
from hazewatch.detection.loading import is_hub_model
from hazewatch.errors import HazewatchError
from hazewatch.training.batches import LabelledFrame
from hazewatch.training.losses import retention_loss
lazy from hazewatch.detection.hub import hub_classes, load_hub_model
lazy from hazewatch.detection.yolo_network import describe, has_yolo_head, load_yolo

Outputs = dict[str, Tensor]  # "scores", "boxes", and whatever else the loss needs


class DetectorLoss:
    def __init__(self, classes: Sequence[str], device: torch.device) -> None:
        self.classes, self.device = [class_key(name) for name in classes], device

    def __call__(self, dehazed: Tensor, untuned: Tensor, frame: LabelledFrame) -> dict[str, Tensor]:
        labels = frame.labels
        known = [
            number
            for number, name in enumerate(labels.classes)
            if name in self.classes and not labels.ignored[number]
        ]
        corners = torch.tensor(labels.boxes[known], dtype=torch.float32, device=self.device)
        boxes = box_convert(corners, "xyxy", "cxcywh")
        numbers = [self.classes.index(labels.classes[number]) for number in known]
        indices = torch.tensor(numbers, dtype=torch.long, device=self.device)
        labelled = torch.tensor(
            [each in frame.classes for each in self.classes], device=self.device
        )
        outputs, earlier = self.look(dehazed), self.look(untuned)
        with torch.autocast(self.device.type, enabled=False):
            now, before = (each[:, ~labelled] for each in self.pair_scores(outputs, earlier))
            return {
                "detector": self.compare(outputs, boxes, indices, labelled),
                "retention": retention_loss(now, before),
            }

    def look(self, image: Tensor) -> Outputs:
        raise NotImplementedError

    def pair_scores(self, outputs: Outputs, earlier: Outputs) -> tuple[Tensor, Tensor]:
        """Two (guesses, classes) tables of chances, whose rows are about the same places."""
        raise NotImplementedError

    def compare(self, outputs: Outputs, boxes: Tensor, indices: Tensor, labelled: Tensor) -> Tensor:
        """`boxes` are centre and size, in shares of the frame; `labelled` is a mask of classes."""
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

    def compare(self, outputs: Outputs, boxes: Tensor, indices: Tensor, labelled: Tensor) -> Tensor:
        self._loss.class_weights = labelled.float()
        targets = {"batch_idx": torch.zeros_like(indices), "cls": indices, "bboxes": boxes}
        return self._loss.loss(outputs, targets)[0].sum()


class _SetLoss(DetectorLoss):
    """DETR's loss: each object is matched with one query, and the other queries should be empty."""

    def __init__(self, path: Path, device: torch.device) -> None:
        model, processor = load_hub_model(path)
        super().__init__(hub_classes(model), device)
        self._model = model.requires_grad_(False).to(device, memory_format=torch.channels_last)
        statistics = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        )
        self._normalise = Normalize(*statistics)

    def look(self, image: Tensor) -> Outputs:
        outputs = self._model(pixel_values=self._normalise(image))
        logits = outputs.logits[0].float()
        has_empty_class = logits.shape[1] > len(self.classes)
        chances = logits.softmax(1)[:, :-1] if has_empty_class else logits.sigmoid()
        return {"scores": chances, "boxes": outputs.pred_boxes[0].float()}

    def pair_scores(self, outputs: Outputs, earlier: Outputs) -> tuple[Tensor, Tensor]:
        """An object can pass from one query to another, so the queries are matched first."""
        now, before = (torch.cat([e["scores"], 5 * e["boxes"]], dim=1) for e in (outputs, earlier))
        _, order = linear_sum_assignment(torch.cdist(now.detach(), before, p=1).cpu())
        return outputs["scores"], earlier["scores"][list(order)]

    def compare(self, outputs: Outputs, boxes: Tensor, indices: Tensor, labelled: Tensor) -> Tensor:
        chances, guesses = outputs["scores"], outputs["boxes"]
        corners = (box_convert(each, "cxcywh", "xyxy") for each in (guesses, boxes))
        misplacement = 5 * torch.cdist(guesses, boxes, p=1) + 2 * (
            1 - generalized_box_iou(*corners)
        )
        cost = (misplacement - chances[:, indices]).detach().cpu()
        queries, objects = map(list, linear_sum_assignment(cost))
        claimed = chances[:, labelled].sum(1).clamp(max=1 - 1e-6)
        empty = F.one_hot(torch.tensor(queries, dtype=torch.long), len(chances)).sum(0) == 0
        missed = -(chances[queries, indices[objects]] + 1e-6).log().sum()
        invented = -(1 - claimed[empty]).log().sum()
        total = missed + 0.1 * invented + misplacement[queries, objects].sum()
        return total / max(len(boxes), 1)
