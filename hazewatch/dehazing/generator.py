"""The generator of Wang et al. 2020, and its fast form that predicts a correction."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hazewatch.dehazing.constants import PAPER_STRIDE, SAMPLED_SIDE
from hazewatch.dehazing.layers import (
    ResidualBlock,
    blur,
    convolution,
    luma,
    padded,
    scaled,
    silenced,
)
from hazewatch.dehazing.refiner import Refiner
from hazewatch.frames.pixels import THUMBNAIL_SIDE

MAX_LOG_GAIN = 2.3  # a gain of 10: beyond it there is only noise left to amplify
_CELLS = 32  # along each side of the grid of cues and fields
_CUES, _TEXTURE_CUES = 10, 6  # the channels that the fast encoder sees
_FIELDS = 7  # what the fast decoder predicts: gain and shift per colour, and a local gain


class Encoder(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            [
                convolution(inputs, width, 7),
                convolution(width, 2 * width, 4, stride=2),
                convolution(2 * width, 4 * width, 4, stride=2),
            ]
        )
        self.blocks = nn.Sequential(*(ResidualBlock(4 * width, 1) for _ in range(4)))

    def forward(self, features: Tensor) -> list[Tensor]:
        """Feature maps at full, half and quarter size."""
        maps = []
        for stage in self.stages:
            features = stage(features)
            maps.append(features)
        return [*maps[:-1], self.blocks(features)]


class Merge(nn.ModuleList):
    """Double the coarse maps' size by repeating them, join the skipped maps, and convolve 5×5."""

    def __init__(self, width: int) -> None:
        super().__init__(convolution(3 * width, width, 5))

    def forward(self, coarse: Tensor, skipped: Tensor) -> Tensor:
        layer, activation = cast(tuple[nn.Conv2d, nn.Module], self)
        repeated, plain = layer.weight.split([coarse.shape[1], skipped.shape[1]], dim=1)
        # Taps that fall on copies of one value are added up first, which saves two thirds of them.
        summed = 4 * F.avg_pool2d(F.pad(repeated, (1, 1, 1, 1)), 2, 1).flip(2, 3).transpose(0, 1)
        upsampled = F.conv_transpose2d(coarse, summed, stride=2, padding=2)
        return activation(upsampled + F.conv2d(skipped, plain, layer.bias, padding=2))


class Decoder(nn.Module):
    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(ResidualBlock(4 * width, 3) for _ in range(4)))
        self.skips = nn.ModuleList([ResidualBlock(2 * width, 1), ResidualBlock(width, 1)])
        self.stages = nn.ModuleList([Merge(2 * width), Merge(width)])
        self.last = silenced(nn.Conv2d(width, outputs, 7, padding=3))

    def forward(self, maps: list[Tensor]) -> Tensor:
        features = self.blocks(maps[-1])
        for stage, skip, encoded in zip(self.stages, self.skips, maps[-2::-1], strict=True):
            features = stage(features, skip(encoded))
        return self.last(features)


class Generator(nn.Module):
    """Hazy to clear, both (batch, 3, height, width) RGB from 0 to 1; the output is not clipped.

    `paper` draws the picture itself. `fast` runs the same encoder and decoder on a thumbnail,
    with a global-context path, and predicts the gain and offset of a Correction. `luma` is
    `fast` with a gain that spares the colours. A `refiner` may follow either of those two.
    """

    def __init__(self, preset: str, width: int, texture: bool = False) -> None:
        super().__init__()
        self.preset, self.width, self.texture = preset, width, texture
        self.on_luma = preset == "luma"
        self.refiner: Refiner | None = None
        self.dropout = 0.0  # in training, around the global context
        fast, cues = preset != "paper", _CUES + texture * _TEXTURE_CUES
        self.encoder = Encoder(cues if fast else 3, width)
        self.decoder = Decoder(width, _FIELDS if fast else 3)
        if fast:
            self.context = nn.Sequential(
                nn.Linear(8 * width + 3 * cues, 128),
                nn.SiLU(),
                nn.Linear(128, 128),
                nn.SiLU(),
                silenced(nn.Linear(128, 8 * width + _FIELDS + 3)),
            )

    def forward(self, hazy: Tensor) -> Tensor:
        if self.preset != "paper":
            return self.finish(self.fields(hazy), hazy)
        height, width = hazy.shape[2:]
        return self.draw(padded(hazy, PAPER_STRIDE))[..., :height, :width]

    def draw(self, hazy: Tensor) -> Tensor:
        """The paper preset's picture, for sides that are multiples of PAPER_STRIDE."""
        return hazy + self.decoder(self.encode(hazy))

    def finish(self, fields: Tensor, hazy: Tensor) -> Tensor:
        corrected = apply_fields(fields, hazy, self.on_luma)
        return self.refiner(corrected.clamp(0, 1), hazy) if self.refiner else corrected

    def encode(self, image: Tensor) -> list[Tensor]:
        return self.encoder(2 * image - 1 if self.preset == "paper" else _cues(image, self.texture))

    def fields(self, hazy: Tensor) -> Tensor:
        """Three gains and three offsets, on a 32×32 grid."""
        cues = _cues(hazy, self.texture)
        colour = cues[:, :3] / 4 + 0.5
        if self.on_luma:
            colour = luma(colour)
        *skips, deepest = self.encoder(cues)
        summary = [cues.mean((2, 3)), cues.amin((2, 3)), cues.amax((2, 3))]
        summary += [deepest.mean((2, 3)), deepest.amax((2, 3))]
        context = self.context(F.dropout(torch.cat(summary, dim=1), self.dropout, self.training))
        context = context[..., None, None]
        scale, bias, overall, airlight = context.split([4 * self.width] * 2 + [_FIELDS, 3], dim=1)
        deepest = F.dropout2d(deepest * (1 + scale) + bias, self.dropout / 2, self.training)
        raw = 0.25 * self.decoder([*skips, deepest]).float() + overall
        gain = (MAX_LOG_GAIN * torch.tanh(_muted(raw[:, :3]) / MAX_LOG_GAIN)).exp()
        shift, local = 0.25 * _muted(raw[:, 3:6]), 4 * torch.tanh(raw[:, 6:] / 4)
        # `gain` stretches away from the airlight, as the scattering model does;
        # `local` stretches away from the surroundings, as CLAHE does.
        airlight = colour.mean((2, 3), keepdim=True) + 0.25 + 0.25 * _muted(airlight.float())
        surroundings = scaled(blur(F.avg_pool2d(colour, 2), 5), 2)
        offset = (1 - gain) * airlight + shift - local * surroundings
        return torch.cat([gain + local, offset], dim=1)


def apply_fields(fields: Tensor, hazy: Tensor, on_luma: bool = False) -> Tensor:
    """The differentiable float reference for Correction.apply."""
    # Bilinear upsampling as two matrix products, whose gradient is far cheaper than interpolate's.
    down, across = (
        F.interpolate(torch.eye(cells, device=hazy.device)[None], side, mode="linear")[0]
        for cells, side in zip(fields.shape[2:], hazy.shape[2:], strict=True)
    )
    with torch.autocast(hazy.device.type, enabled=False):
        gain, offset = (down.T @ each @ across for each in (fields[:, :3] - 1, fields[:, 3:]))
    return torch.addcmul(hazy + offset, gain, luma(hazy) if on_luma else hazy)


def _cues(image: Tensor, texture: bool) -> Tensor:
    """What the fast encoder sees of each cell."""
    if image.shape[2:] != (SAMPLED_SIDE, SAMPLED_SIDE):
        image = F.interpolate(image, THUMBNAIL_SIDE, mode="bilinear")
        image = F.interpolate(image, SAMPLED_SIDE, mode="nearest-exact")
    colour, darkest = _by_cell(torch.mean, image), _by_cell(torch.amin, image)
    centred = colour - colour.mean((2, 3), keepdim=True)
    grey = (image[:, :1] + image[:, 1:2] + image[:, 2:]) / 3
    level = colour.mean(1, keepdim=True).repeat_interleave(SAMPLED_SIDE // _CELLS, dim=3)
    deviation = (grey.unflatten(2, (_CELLS, -1)) - level.unsqueeze(3)).abs().flatten(2, 3)
    height = torch.linspace(-1, 1, _CELLS, device=image.device)[:, None]
    cues = [
        4 * colour - 2,
        centred / (2 * centred.abs().mean((1, 2, 3), keepdim=True) + 0.02),
        4 * darkest.amin(1, keepdim=True) - 2,
        4 * _by_cell(torch.amax, image).amax(1, keepdim=True) - 2,
        (_by_cell(torch.mean, deviation) + 0.004).log() + 3.5,
        height.expand_as(colour[:, :1]),
    ]
    if texture:  # haze has gradients, but only the scene has texture, which tells the transmission
        framed = F.pad(grey, (1, 1, 1, 1), mode="replicate")
        down = framed[..., 2:, 1:-1] + framed[..., :-2, 1:-1] - 2 * grey
        across = framed[..., 1:-1, 2:] + framed[..., 1:-1, :-2] - 2 * grey
        cues.insert(-1, (_by_cell(torch.mean, down.abs().minimum(across.abs())) + 0.002).log() + 4)
        cues[2:2] = [16 * (colour[:, ::2] - colour[:, 1:2]), 4 * darkest - 2]
    return torch.cat(cues, dim=1).contiguous(memory_format=torch.channels_last)


def _by_cell(reduce: Callable[[Tensor, int], Tensor], image: Tensor) -> Tensor:
    """Whole rows first: with so few channels, that is several times faster than pooling."""
    rows = reduce(image.unflatten(2, (_CELLS, -1)), 3)
    return reduce(rows.unflatten(3, (_CELLS, -1)), 4)


def _muted(channels: Tensor) -> Tensor:
    """Haze is nearly grey, so differences between colours are learnt slower than their mean."""
    return 0.3 * channels + 0.7 * channels.mean(1, keepdim=True)


class Inference(nn.Module):
    """The generator for the runtime: 8-bit (batch, height, width, 3) in, channels last out."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, pixels: Tensor) -> Tensor:
        hazy = pixels.permute(0, 3, 1, 2).float() / 255
        run = self.generator.draw if self.generator.preset == "paper" else self.generator.fields
        return run(hazy).permute(0, 2, 3, 1)
