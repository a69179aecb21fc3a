"""How alike a dehazed frame and its clear twin look to a detector's backbone.

The gradient of a detector's own loss is mostly noise, since few of its outputs matter in a frame.
Features give a target at every place.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_weights
from torchvision.transforms import Normalize

from hazewatch.detection.hub import load_hub_model
from hazewatch.detection.loading import locate_detector
from hazewatch.training.losses import Maps, pretrained

DETR = "facebook/detr-resnet-50"
MOBILENET = "mobilenetv3_large_100.ra_in1k"


class _Features(nn.Module):
    """A backbone's maps at an eighth and a sixteenth of the frame's size."""

    normalise: nn.Module
    early: nn.Module
    late: nn.Module

    def forward(self, image: Tensor) -> list[Tensor]:
        early = self.early(self.normalise(image))
        return [early.float(), self.late(early).float()]


class DetrFeatures(_Features):
    def __init__(self) -> None:
        super().__init__()
        model, processor = load_hub_model(locate_detector(DETR))
        resnet = model.model.backbone.model
        fold_norms(resnet)
        stem = [resnet.conv1, resnet.act1, resnet.maxpool]
        self.early, self.late = nn.Sequential(*stem, resnet.layer1, resnet.layer2), resnet.layer3
        self.normalise = Normalize(processor.image_mean, processor.image_std)
        self.requires_grad_(False)


class MobileFeatures(_Features):
    """MobileNetV3, with which a step takes a quarter as long."""

    def __init__(self) -> None:
        super().__init__()
        network = pretrained(MOBILENET, "likeness")
        fold_norms(network)
        _unstride(network)
        self.early = nn.Sequential(network.conv_stem, network.bn1, network.blocks[:3])
        self.late = network.blocks[3:5]
        self.normalise = Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
        self.requires_grad_(False)


def distance_loss(refined: Maps, clear: Maps, emphasis: Tensor) -> Tensor:
    """Σ ‖φ(refined) − φ(clear)‖² / 2‖φ(clear)‖² over the maps; a cosine misses faintness."""
    total = []
    for ours, theirs in zip(refined, clear, strict=True):
        weights = F.adaptive_avg_pool2d(emphasis, (ours.shape[2], ours.shape[3]))
        gaps = (ours - theirs).square().mean(1) / (2 * theirs.square().mean())
        total.append((gaps * weights).sum() / weights.sum())
    return torch.stack(total).sum()


def likeness_loss(dehazed: Maps, clear: Maps, emphasis: Tensor) -> Tensor:
    """Σ 1 − cos(φ(dehazed), φ(clear)) over the maps, as a mean over places, by their `emphasis`."""
    total = []
    for ours, theirs in zip(dehazed, clear, strict=True):
        weights = F.adaptive_avg_pool2d(emphasis, (ours.shape[2], ours.shape[3]))
        weights = weights / weights.mean((1, 2), keepdim=True)  # each frame counts the same
        total.append(((1 - F.cosine_similarity(ours, theirs)) * weights).mean())
    return torch.stack(total).sum()


def fold_norms(network: nn.Module) -> None:
    """Frozen norms are only a scale and a shift, but each costs several passes over its maps."""
    for (_, layer), (name, norm) in pairwise(list(network.named_modules())):
        if isinstance(layer, nn.Conv2d) and hasattr(norm, "running_mean"):
            statistics = norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
            layer.weight, layer.bias = fuse_conv_bn_weights(layer.weight, None, *statistics)
            network.set_submodule(name, getattr(norm, "act", nn.Identity()))


def _unstride(network: nn.Module) -> None:
    """In bf16 on a CPU, the gradient of a strided depthwise layer is ten times as slow."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride == (2, 2):
            layer.stride = (1, 1)
            network.set_submodule(name, nn.Sequential(layer, nn.AvgPool2d(1, 2)))
