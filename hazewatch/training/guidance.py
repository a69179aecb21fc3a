"""DETR's detection loss, with a gradient that other detectors also gain from.

As it comes, that gradient is mostly noise, and a few frames have tens of times as much as others.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hazewatch.detection.loading import locate_detector
from hazewatch.training.likeness import DETR, fold_norms
from hazewatch.training.queries import Queries, set_loss
from hazewatch.training.truth import Truth

_ZOOM = 1.4  # DETR's cells are four times as wide as a YOLO's finest
_DAMPING = 0.7
_MOST_WEIGHT = 2.5  # of a rare class, which counts in mAP as much as a common one


class Guidance(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.queries = Queries(locate_detector(DETR))
        resnet = self.queries.detector.model.backbone.model
        fold_norms(resnet)
        # What flows through a ResNet's skips is less particular to it (Wu et al. 2020).
        for block in resnet.modules():
            if hasattr(block, "conv3") and block.downsample is None:
                block.conv2.register_forward_hook(_damp_gradient)

    def forward(self, frames: Tensor, truths: Sequence[Truth]) -> Tensor:
        seen = frames.detach().requires_grad_()
        size = [round(_ZOOM * side / 32) * 32 for side in frames.shape[2:]]
        zoomed = F.interpolate(seen, size, mode="bilinear")
        outputs = self.queries(zoomed.contiguous(memory_format=torch.channels_last))
        targets = [truth.targets(self.queries.classes) for truth in truths]
        counts = torch.cat([each.indices for each in targets]).bincount(minlength=1)
        weights = (counts.max() / counts).sqrt().clamp(max=_MOST_WEIGHT)
        with torch.autocast(frames.device.type, enabled=False):
            losses = [
                set_loss(chances, guesses, each, weights[each.indices])
                for chances, guesses, each in zip(*outputs, targets, strict=True)
            ]
            loss = torch.stack(losses).mean()
            [gradient] = torch.autograd.grad(loss, seen)
        # Worth the loss, but with the evened gradient.
        return loss.item() + ((frames - frames.detach()) * evened(gradient)).sum() / len(frames)


def evened(gradients: Tensor) -> Tensor:
    """Each frame's at a length of 1, or less if it is much shorter than most."""
    lengths = torch.linalg.vector_norm(gradients, dim=(1, 2, 3), keepdim=True)
    return gradients / lengths.maximum(0.7 * lengths.median() + 1e-9)


def _damp_gradient(_layer: nn.Module, _inputs: tuple, output: Tensor) -> None:
    output.register_hook(lambda gradient: _DAMPING * gradient)
