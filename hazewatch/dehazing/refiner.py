"""A small U-Net that readies a corrected frame's luma for a detector, at the detector's scale.

A smooth gain amplifies noise and JPEG blocks as much as faint objects. The refiner tells them
apart: it splits overlapping blocks into waves, and predicts a gain and an offset for each wave.
How much of a wave is noise depends on the frame, so its conditions adapt the network.
No layer works at more than a quarter of the frame's size, which is what makes it cheap.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hazewatch.dehazing.constants import PALING, REFINER_STRIDE
from hazewatch.dehazing.layers import (
    ResidualBlock,
    blur,
    convolution,
    luma,
    padded,
    scaled,
    silenced,
)

_HOP = 4  # between blocks, which are twice as wide
_WAVES = 32  # the slower half of a block's
_CONDITIONS = 6


class Refiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(1, 32, 2 * _HOP, _HOP, _HOP // 2)
        nn.init.kaiming_normal_(self.first.weight, 0.2)
        self.colour = nn.Conv2d(3, 32, 1)
        self.down = nn.ModuleList(
            [
                nn.Sequential(convolution(32, 48, 3, stride=2), convolution(48, 48, 3)),
                nn.Sequential(convolution(48, 64, 3, stride=2), ResidualBlock(64, 3)),
            ]
        )
        self.up = nn.ModuleList([nn.Conv2d(64, 48, 1), convolution(48, 32, 3)])
        self.last = convolution(32, 32, 1)
        self.gains, self.offsets = (silenced(nn.Conv2d(32, _WAVES, 1)) for _ in range(2))
        self.adapt = nn.Sequential(
            convolution(_CONDITIONS, 16, 1), silenced(nn.Conv2d(16, 2 * 32 + _WAVES, 1))
        )
        self.split = nn.Conv2d(1, _WAVES, 2 * _HOP, _HOP, _HOP // 2, bias=False)
        # A transposed convolution would do the same, but OpenVINO takes ten times as long over it.
        self.join = nn.Conv2d(_WAVES, _HOP**2, 2, padding=1, bias=False)
        self.split.weight.data.copy_(waves := _windowed_cosines())
        quarters = waves.view(_WAVES, 2, _HOP, 2, _HOP).permute(2, 4, 0, 1, 3).flip(3, 4)
        self.join.weight.data.copy_(quarters.flatten(0, 1))

    def forward(self, corrected: Tensor, hazy: Tensor) -> Tensor:
        """(batch, 3, height, width) RGB from 0 to 1, of any size; the output is not clipped."""
        height, width = corrected.shape[2:]
        corrected, hazy = padded(corrected, REFINER_STRIDE), padded(hazy, REFINER_STRIDE)
        return self.refine(corrected, conditions_of(corrected, luma(hazy)))[..., :height, :width]

    def refine(self, corrected: Tensor, conditions: Tensor, paling: float = PALING) -> Tensor:
        """For sides that are multiples of REFINER_STRIDE."""
        return corrected.lerp(luma(corrected), paling) + self.change(corrected, conditions)

    def change(self, corrected: Tensor, conditions: Tensor) -> Tensor:
        """What to add to all three colours."""
        detail, boost, (*skips, features) = self._encode(corrected, conditions)
        for stage, skip in zip(self.up, skips[::-1], strict=True):
            features = skip + scaled(stage(features), 2)
        features = self.last(features)
        gains = 0.5 * (self.gains(features) + boost)
        waves = gains * self.split(detail) + 0.05 * self.offsets(features)
        inside = slice(_HOP // 2, -_HOP // 2)
        return F.pixel_shuffle(self.join(waves), _HOP)[..., inside, inside].float()

    def encode(self, image: Tensor, conditions: Tensor) -> list[Tensor]:
        """Feature maps, from a quarter of the image's size down to a sixteenth."""
        return self._encode(image, conditions)[-1]

    def _encode(self, image: Tensor, conditions: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The image's detail, what its conditions add to each wave's gain, and the maps."""
        detail, colour = _cues(image)
        conditions = F.interpolate(conditions, colour.shape[2:], mode="bilinear")
        conditions = conditions.contiguous(memory_format=torch.channels_last)
        scale, bias, boost = self.adapt(conditions).split([32, 32, _WAVES], dim=1)
        first = self.first(10 * detail) * (1 + scale) + self.colour(colour) + bias
        maps = [F.leaky_relu(first, 0.2).contiguous(memory_format=torch.channels_last)]
        for stage in self.down:
            maps.append(stage(maps[-1]))
        return detail, boost, maps


def conditions_of(corrected: Tensor, hazy_luma: Tensor) -> Tensor:
    """What a corrected patch does not tell, at an eighth of the frame's size, spread to about ±1.

    These are how much detail the camera recorded and how far that was amplified, both nearby and
    in the whole frame; and how sharp the frame is, since a soft one has only noise in fast waves.
    """
    half = scaled(hazy_luma, 0.5)
    fine, middle, coarse = map(_detail, (hazy_luma, half, scaled(half, 0.5)))
    recorded, amplified = (
        (blur(F.avg_pool2d(each, 2), 3) + 0.001).log()
        for each in (coarse, _detail(luma(F.avg_pool2d(corrected, 4))))
    )
    fine, middle, coarse = (
        (each.mean((2, 3), keepdim=True) + 0.0002).log() for each in (fine, middle, coarse)
    )
    gain = 1.5 * (amplified - recorded) - 1
    overall = gain.mean((2, 3), keepdim=True), coarse + 5
    sharpness = 4 * (fine - middle) + 1, 4 * (middle - coarse) + 1
    return torch.cat(torch.broadcast_tensors(recorded + 5.5, gain, *overall, *sharpness), dim=1)


def _detail(grey: Tensor) -> Tensor:
    """The distance from a 3×3 mean. OpenVINO would pool one plane as slowly as eight."""
    around = F.pad(grey, (1, 1, 1, 1), mode="replicate")
    columns = around[..., :-2, :] + around[..., 1:-1, :] + around[..., 2:, :]
    return (grey - (columns[..., :-2] + columns[..., 1:-1] + columns[..., 2:]) / 9).abs()


def _cues(image: Tensor) -> tuple[Tensor, Tensor]:
    """Luma less its mean over 24 pixels; and at a quarter size, colours spread to about ±1."""
    small = F.avg_pool2d(image, _HOP).contiguous()
    grey = luma(small)
    surroundings = scaled(blur(F.avg_pool2d(grey, 2), 3), 2 * _HOP)
    return luma(image) - surroundings, 8 * small - 5 * grey - 1.35


def _windowed_cosines() -> Tensor:
    """The waves that training starts from: JPEG's, faded towards the edges of their block."""
    side = 2 * _HOP
    rates, places = torch.arange(side), torch.pi * (torch.arange(side) + 0.5) / side
    lines = F.normalize(torch.cos(rates[:, None] * places)) * places.sin()
    slowest = (rates[:, None] ** 2 + rates**2).flatten().argsort(stable=True)[:_WAVES]
    return torch.kron(lines, lines)[slowest].view(_WAVES, 1, side, side)


class Change(nn.Module):
    """The refiner for the runtime: 8-bit corrected RGB and hazy luma in, one plane a frame out."""

    def __init__(self, refiner: Refiner) -> None:
        super().__init__()
        self.refiner = refiner

    def forward(self, pixels: Tensor) -> Tensor:
        corrected, hazy_luma = (pixels.permute(0, 3, 1, 2).float() / 255).split([3, 1], dim=1)
        return self.refiner.change(corrected, conditions_of(corrected, hazy_luma))[:, 0]
