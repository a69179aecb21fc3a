"""The paper's four losses, and those added to them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms import Normalize
lazy import timm

from hazewatch.dehazing.layers import luma
from hazewatch.detection.loading import limit_hub_timeout
from hazewatch.errors import HazewatchError

VGG = "vgg16.tv_in1k"
_VGG_LAYERS = (3, 8, 15)  # relu1_2, relu2_2, relu3_3
_MAX_DEEPENING = 2.5  # times a region's own colour, which haze dilutes
_UNSEEN_CAST = 0.01

Maps = Sequence[Tensor]


def pretrained(name: str, losses: str) -> Any:
    """A timm model, which the named `losses` need."""
    limit_hub_timeout()
    try:
        return timm.create_model(name, pretrained=True).eval().requires_grad_(False)
    except (OSError, RuntimeError) as error:
        raise HazewatchError(
            f"cannot download timm/{name}: connect once, or set {losses} to 0 under [train.losses]"
        ) from error


class VggFeatures(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        vgg = pretrained(VGG, "perceptual and style")
        self.layers = vgg.features[: _VGG_LAYERS[-1] + 1]
        self.normalise = Normalize(vgg.pretrained_cfg["mean"], vgg.pretrained_cfg["std"])

    def forward(self, image: Tensor) -> list[Tensor]:
        features, maps = self.normalise(image), []
        for index, layer in enumerate(self.layers):
            features = layer(features)
            if index in _VGG_LAYERS:
                maps.append(features.float())
        return maps


def adversarial_loss(fake_logits: Maps) -> Tensor:
    """−log D(G(hazy)), averaged over patches and scales."""
    return torch.stack([F.softplus(-logits.float()).mean() for logits in fake_logits]).mean()


def discriminator_loss(real_logits: Maps, fake_logits: Maps) -> Tensor:
    """−log D(clear) − log(1 − D(G(hazy)))."""
    return adversarial_loss(real_logits) + adversarial_loss([-logits for logits in fake_logits])


def perceptual_loss(dehazed: Maps, clear: Maps) -> Tensor:
    """Σ ‖φ(dehazed) − φ(clear)‖² / CHW over the VGG layers."""
    return torch.stack([F.mse_loss(a, b) for a, b in zip(dehazed, clear, strict=True)]).sum()


def gram(features: Tensor) -> Tensor:
    """ψψᵀ / CHW."""
    rows = features.flatten(2)
    with torch.autocast(features.device.type, enabled=False):  # the sums overflow half precision
        return rows @ rows.transpose(1, 2) / rows[0].numel()


def style_loss(dehazed: Maps, clear: Maps) -> Tensor:
    """Σ ‖gram(dehazed) − gram(clear)‖² over the VGG layers."""
    gaps = [gram(a) - gram(b) for a, b in zip(dehazed, clear, strict=True)]
    return torch.stack([gap.square().sum((1, 2)).mean() for gap in gaps]).sum()


def feature_loss(hazy: Maps, clear: Maps) -> Tensor:
    """Σ |E(hazy) − E(clear)| / CHW over the encoder's stages.

    The clear image supervises, so no gradient flows into its features.
    """
    pairs = zip(hazy, clear, strict=True)
    return torch.stack([F.l1_loss(a.float(), b.detach().float()) for a, b in pairs]).sum()


def pixel_loss(dehazed: Tensor, clear: Tensor) -> Tensor:
    """Each image's root mean square error: it follows PSNR, but one bad image does not dominate.

    What will be clipped counts only a little, or the fear of overshooting would hold contrast back.
    """
    shown = dehazed.lerp(dehazed.clamp(0, 1), 0.8)
    return ((shown - clear).square().mean((1, 2, 3)) + 1e-8).sqrt().mean()


def detail_loss(refined: Tensor, clear: Tensor, emphasis: Tensor) -> Tensor:
    """The mean error of luma, by `emphasis`, apart from what is even over 16 pixels."""
    error = luma(refined - clear)
    even = F.interpolate(F.avg_pool2d(error, 16), error.shape[2:], mode="bilinear")
    return ((error - even)[:, 0].abs() * emphasis).sum() / emphasis.sum()


def smoothness_loss(fields: Tensor) -> Tensor:
    """Mean step between neighbours in gain and offset; steep ones become halos at full size."""
    return fields.diff(dim=2).abs().mean() + fields.diff(dim=3).abs().mean()


def exposure_loss(dehazed: Tensor, hazy: Tensor) -> Tensor:
    """For real fog with no clear twin: how far regions fall under half their level, or clip."""
    darkening = F.adaptive_avg_pool2d(0.5 * hazy - dehazed, 8).relu().mean()
    return darkening + (dehazed - dehazed.clamp(0, 1)).abs().mean()


def cast_loss(dehazed: Tensor, hazy: Tensor) -> Tensor:
    """For real fog with no clear twin: how far each region's colour is from its own, deepened.

    Fogged photos of sunny days would otherwise teach that there is blue sky behind any grey.
    """
    regions = (F.adaptive_avg_pool2d(image, 8) for image in (dehazed, hazy))
    after, before = (each - each.mean(1, keepdim=True) for each in regions)
    deepening = (after * before).sum(1) / (before.square().sum(1) + 1e-8)
    foreign = after - deepening.detach().clamp(0, _MAX_DEEPENING)[:, None] * before
    return (foreign.norm(dim=1) - _UNSEEN_CAST).relu().mean()


def retention_loss(now: Tensor, before: Tensor) -> Tensor:
    """Σ KL(before ‖ now) over a detector's chances, for each object's worth of them."""
    cross, own = (
        F.binary_cross_entropy_with_logits(each.logit(1e-7), before, reduction="sum")
        for each in (now, before)
    )
    return (cross - own) / before.sum().clamp(min=1)
