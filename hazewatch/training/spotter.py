"""A small detector of centres that learns beside the refiner, and judges it.

Likeness counts every feature the same. The spotter learns from clear frames which of them tell an
object from its background, and so where the refiner's effort pays.
"""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hazewatch.dehazing.layers import enlarged, silenced
from hazewatch.scoring.labels.types import Labels
from hazewatch.training.frames import Size
from hazewatch.training.losses import Maps
from hazewatch.training.synthesis import Floats

_UNKNOWN = -1  # the mark of a class that nobody looked for
_CELL = 4  # pixels along each side of a mark
_LEAST_REACH = 6  # pixels from the centre, or the smallest objects would fall between features
_PRIOR = -3  # the logit that it starts from: most places are empty


def marks_of(
    labels: Labels | None, sought: Collection[str], classes: Sequence[str], size: Size
) -> Floats:
    """For each of the classes, a coarse map that peaks at 1 on the centre of each object."""
    across, down = (np.arange(_CELL / 2, side, _CELL, dtype=np.float32) for side in size)
    marks = np.full((len(classes), len(down), len(across)), _UNKNOWN, np.float32)
    if labels:
        marks[[name in sought for name in classes]] = 0
        for box, name in zip(labels.boxes.reshape(-1, 2, 2) * size, labels.classes, strict=True):
            (x, y), (wide, high) = box.mean(axis=0), (0.4 * (box[1] - box[0])).clip(_LEAST_REACH)
            peak = np.outer(*(np.exp(-(d**2)) for d in ((down - y) / high, (across - x) / wide)))
            marks[classes.index(name)] = np.maximum(marks[classes.index(name)], peak)
    return marks


class Spotter(nn.Sequential):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__(
            nn.Dropout2d(0.1),
            nn.Conv2d(features, 96, 1),
            nn.SiLU(),
            nn.Conv2d(96, 64, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(64, 64, 3, padding=2, dilation=2),
            nn.SiLU(),
            silenced(nn.Conv2d(64, classes, 1)),
        )

    def loss(self, refined: Maps, clear: Maps, marks: Tensor) -> Tensor:
        """The mean of two errors: on `clear` it teaches the spotter, and on `refined` the refiner.

        A spotter that learnt from refined frames would get used to their faults.
        """
        scales = clear[0].std(), clear[1].std()
        ours, theirs = (
            torch.cat([early / scales[0], enlarged(late / scales[1], 2)], dim=1)
            for early, late in (refined, clear)
        )
        frozen = {name: each.detach() for name, each in self.named_parameters()}
        judged = torch.func.functional_call(self.eval(), frozen, ours)
        logits = torch.stack([judged, self.train()(theirs)]).float() + _PRIOR
        marks = F.adaptive_avg_pool2d(marks, (ours.shape[2], ours.shape[3])).expand_as(logits)
        errors = F.binary_cross_entropy_with_logits(logits, marks.relu(), reduction="none")
        return (errors * (marks >= 0)).sum(2).mean()
