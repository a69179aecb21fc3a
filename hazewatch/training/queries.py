"""A frozen DETR-like detector, and how far its queries are from a frame's objects."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert, generalized_box_iou
from torchvision.transforms import Normalize
lazy from scipy.optimize import linear_sum_assignment

from hazewatch.detection.detections import class_key
from hazewatch.training.truth import Targets
lazy from hazewatch.detection.hub import hub_classes, load_hub_model

_LEAST_HEIGHT = 0.02  # of the frame: a lower object is neither asked for nor a false alarm
_LEAST_OVERLAP = 0.1  # likewise for one that its query barely touches


class Queries(nn.Module):
    """RGB frames to (frames, queries, classes) chances and (frames, queries, 4) boxes."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        model, processor = load_hub_model(path)
        self.detector = model.requires_grad_(False)
        self.classes = [class_key(name) for name in hub_classes(model)]
        statistics = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        )
        self._normalise = Normalize(*statistics)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Both come back on the CPU, where they are matched."""
        outputs = self.detector(pixel_values=self._normalise(images))
        logits = outputs.logits.float()
        has_empty_class = logits.shape[2] > len(self.classes)
        chances = logits.softmax(2)[..., :-1] if has_empty_class else logits.sigmoid()
        return chances.cpu(), outputs.pred_boxes.float().cpu()


def set_loss(
    chances: Tensor, guesses: Tensor, targets: Targets, weights: Tensor | float = 1.0
) -> Tensor:
    """DETR's loss in one frame: each object is matched with a query, and the rest should be empty.

    Each object's cost is bounded, or those that fog has erased would outweigh all the others.
    """
    boxes, indices, labelled = targets
    overlaps = generalized_box_iou(*(box_convert(e, "cxcywh", "xyxy") for e in (guesses, boxes)))
    cost = 5 * torch.cdist(guesses, boxes, p=1) - 2 * overlaps - chances[:, indices]
    pairs = linear_sum_assignment(cost.detach().nan_to_num())
    queries, objects = map(torch.from_numpy, pairs)
    overlap = overlaps[queries, objects]
    counted = (weights * (boxes[:, 3] > _LEAST_HEIGHT))[objects] * (overlap > _LEAST_OVERLAP)
    missed = _doubt(chances[queries, indices[objects]]) + 1.5 * (1 - overlap)
    invented = _doubt(1 - chances[:, labelled].sum(1)).index_fill(0, queries, 0)
    return (counted * missed).sum() / max(len(boxes), 1) ** 0.5 + 0.04 * invented.sum()


def _doubt(chances: Tensor) -> Tensor:
    """Like −log for large chances, but at most 2.5."""
    return (1 - chances.clamp(min=1e-4) ** 0.4) / 0.4
