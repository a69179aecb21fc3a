"""A small U-Net that readies a corrected frame's luma for a detector, at the detector's scale.

A smooth gain amplifies noise and JPEG blocks as much as faint objects. The refiner tells them
apart: it predicts a gain for each of three bands of detail, a shift, and a small residual.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hazewatch.dehazing.layers import ResidualBlock, blur, convolution, enlarged, luma, silenced
from hazewatch.dehazing.refinement import STRIDE


class Refiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                convolution(1, 16, 4, stride=2),
                convolution(16, 32, 4, stride=2),
                nn.Sequential(convolution(32, 48, 4, stride=2), ResidualBlock(48, 3)),
                nn.Sequential(convolution(48, 64, 4, stride=2), ResidualBlock(64, 3)),
            ]
        )
        self.colour = nn.Conv2d(3, 32, 1)
        self.up = nn.ModuleList(
            [nn.Conv2d(64, 48, 1), convolution(48, 32, 3), convolution(32, 16, 3)]
        )
        self.gains = silenced(nn.Conv2d(16, 4, 3, padding=1))
        self.residual = nn.Sequential(
            convolution(16, 8, 3), silenced(nn.Conv2d(8, 4, 3, padding=1)), nn.PixelShuffle(2)
        )

    def forward(self, corrected: Tensor) -> Tensor:
        """(batch, 3, height, width) RGB from 0 to 1, of any size; the output is not clipped."""
        height, width = corrected.shape[2:]
        padded = F.pad(corrected, (0, -width % STRIDE, 0, -height % STRIDE), mode="replicate")
        return corrected + self.change(padded)[..., :height, :width]

    def change(self, image: Tensor) -> Tensor:
        """What to add to all three colours, for sides that are multiples of STRIDE."""
        grey, half, quarter, surroundings = pyramid = _pyramid(image)
        *skips, features = self._encode(image, pyramid)
        for stage, skip in zip(self.up, skips[::-1], strict=True):
            decoded = stage(features)
            features = skip + enlarged(decoded, 2)
        # Flattened, or OpenVINO keeps channels last, where it enlarges one four times slower.
        gains = 0.5 * self.gains(decoded).float().flatten(1)
        fine, middle, coarse, shift = (each.view_as(quarter) for each in gains.chunk(4, dim=1))
        change = coarse * (quarter - enlarged(surroundings, 2)) + 0.2 * shift
        change = enlarged(change, 2) + enlarged(middle, 2) * (half - enlarged(quarter, 2))
        change = enlarged(change, 2) + enlarged(fine, 4) * (grey - enlarged(half, 2))
        return change + 0.08 * self.residual(features).float()

    def encode(self, image: Tensor) -> list[Tensor]:
        """Feature maps, from half the image's size down to a sixteenth."""
        return self._encode(image, _pyramid(image))

    def _encode(self, image: Tensor, pyramid: list[Tensor]) -> list[Tensor]:
        detail, small = pyramid[0] - enlarged(pyramid[-1], 8), F.avg_pool2d(image, 4)
        maps = [self.down[0](10 * detail).contiguous(memory_format=torch.channels_last)]
        maps.append(self.down[1](maps[0]) + self.colour(8 * small - 5 * pyramid[2] - 1.35))
        for stage in self.down[2:]:
            maps.append(stage(maps[-1]))
        return maps


def _pyramid(image: Tensor) -> list[Tensor]:
    """Luma at full, half and quarter size, and at an eighth its mean over 24 pixels."""
    levels = [luma(image)]
    for _ in range(3):
        levels.append(F.avg_pool2d(levels[-1], 2))
    return [*levels[:-1], blur(levels[-1], 3)]


class Change(nn.Module):
    """The refiner for the runtime: 8-bit (batch, height, width, 3) in, one plane a frame out."""

    def __init__(self, refiner: Refiner) -> None:
        super().__init__()
        self.refiner = refiner

    def forward(self, pixels: Tensor) -> Tensor:
        return self.refiner.change(pixels.permute(0, 3, 1, 2).float() / 255)[:, 0]
