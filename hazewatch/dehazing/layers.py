"""The parts that the generator and the refiner are built from."""

from torch import Tensor, nn
from torch.nn import functional as F


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, 0.2)
    return nn.Sequential(layer, nn.LeakyReLU(0.2, inplace=True))


def silenced(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """A layer that starts with no effect, so that training starts from the identity."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class ResidualBlock(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.first = convolution(width, width, kernel)
        self.second = silenced(nn.Conv2d(width, width, kernel, padding=kernel // 2))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features))


def padded(image: Tensor, stride: int) -> Tensor:
    """With its last row and column repeated, up to multiples of `stride`."""
    height, width = image.shape[2:]
    return F.pad(image, (0, -width % stride, 0, -height % stride), mode="replicate")


def luma(image: Tensor) -> Tensor:
    return 0.299 * image[:, :1] + 0.587 * image[:, 1:2] + 0.114 * image[:, 2:]


def blur(image: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(image, side, 1, side // 2, count_include_pad=False)


def scaled(maps: Tensor, times: float) -> Tensor:
    return F.interpolate(maps, scale_factor=float(times), mode="bilinear")
