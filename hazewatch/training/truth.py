"""What a training frame is known to hold, in a detector's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_convert

from hazewatch.scoring.labels.types import Labels


class Targets(NamedTuple):
    boxes: Tensor  # centre and size, in shares of the frame
    indices: Tensor  # of each box's class
    labelled: Tensor  # a mask of classes


@dataclass(frozen=True)
class Truth:
    labels: Labels  # in shares of the frame's size
    classes: frozenset[str]  # those that were labelled; any other object may be there unmarked

    def targets(self, classes: Sequence[str]) -> Targets:
        """For a detector of these classes."""
        names = self.labels.classes
        known = [
            n for n, name in enumerate(names) if name in classes and not self.labels.ignored[n]
        ]
        corners = torch.tensor(self.labels.boxes[known], dtype=torch.float32)
        return Targets(
            box_convert(corners, "xyxy", "cxcywh"),
            torch.tensor([classes.index(names[number]) for number in known], dtype=torch.long),
            torch.tensor([each in self.classes for each in classes]),
        )
