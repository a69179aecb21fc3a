"""Three discriminators of one structure, on an average-pooled pyramid."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm


class Discriminators(nn.Module):
    """Logits that each patch is a real clear image; the paper's sigmoid is part of the loss."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(_discriminator(width) for _ in range(3))

    def forward(self, image: Tensor) -> list[Tensor]:
        image = 2 * image - 1
        return [judge(F.avg_pool2d(image, 2**level)) for level, judge in enumerate(self.scales)]


def _discriminator(width: int) -> nn.Sequential:
    # Not batch norm, which would tell real from fake by the statistics of the batch.
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([3, width, 2 * width, 4 * width, 8 * width]):
        layers += [spectral_norm(nn.Conv2d(inputs, outputs, 3, 2, 1)), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 1))
