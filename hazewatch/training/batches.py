"""Batches that depend only on the seed and the step, so that a resumed run sees the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hazewatch.frames.pixels import Pixels
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainSettings
from hazewatch.training.datasets import Dataset, Scene, cached_loader, choose
from hazewatch.training.frames import labelled_frame, twin_frames
from hazewatch.training.pairs import Pairs
from hazewatch.training.synthesis import Random


@dataclass(frozen=True)
class LabelledFrame:
    hazy: Tensor  # (1, 3, height, width)
    labels: Labels  # in shares of the frame's size
    classes: frozenset[str]  # those that were labelled; any other object may be there unmarked


@dataclass(frozen=True)
class Twins:
    hazy: Tensor  # (1, 3, height, width)
    clear: Tensor
    emphasis: Tensor  # (1, rows, columns), stretched over the frame


@dataclass(frozen=True)
class Batch:
    """Images are (count, 3, size, size), RGB from 0 to 1; a part is None if no set supplies it."""

    hazy: Tensor | None
    clear: Tensor | None
    unpaired: Tensor | None  # real haze with no clear twin: only the discriminators can judge it
    labelled: list[LabelledFrame]
    twins: list[Twins]


def to_tensor(images: Sequence[Pixels], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2).contiguous() / 255


def to_pixels(images: Tensor) -> np.ndarray:
    return (images.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()


class Batches:
    def __init__(
        self, datasets: Sequence[Dataset], settings: TrainSettings, device: torch.device
    ) -> None:
        self.settings, self.device = settings, device
        self.paired = [each for each in datasets if settings.gives_pairs(each.settings)]
        self.unpaired = [each for each in datasets if not each.settings.clear]
        self.labelled = [each for each in datasets if each.classes and settings.detector]
        self.load = cached_loader(max(settings.detector_size, 3 * settings.size))
        self.pairs = Pairs(self.paired, self.load, settings)

    def draw(self, step: int, rank: int = 0) -> Batch:
        random = np.random.default_rng([self.settings.seed, step, rank])
        hazy = clear = unpaired = None
        if self.paired:
            scenes = choose(self.paired, self.settings.batch, random)
            pairs = [self.pairs.draw(*each, random, vary=True) for each in scenes]
            hazy, clear = (to_tensor(side, self.device) for side in zip(*pairs, strict=True))
        if self.paired and self.unpaired:
            scenes = choose(self.unpaired, self.settings.critic_batch, random)
            crops = [self.pairs.crops(*each, random, vary=True)[0] for each in scenes]
            unpaired = to_tensor(crops, self.device)
        scenes = choose(self.labelled, self.settings.detector_batch, random)
        labelled = [self._labelled(each, scene, random) for each, scene in scenes if scene.labels]
        count = self.settings.detector_batch if self.settings.losses.likeness else 0
        twins = [self._twins(*each, random) for each in choose(self.paired, count, random)]
        return Batch(hazy, clear, unpaired, labelled, twins)

    def held_back(self) -> list[tuple[Tensor, Tensor]]:
        """For each set with clear images, the same hazy and clear batch every time."""
        random, batches = np.random.default_rng(0), []
        for dataset in self.paired:
            pairs = [
                self.pairs.draw(dataset, scene, random, vary=False) for scene in dataset.held_back
            ]
            hazy, clear = (to_tensor(side, self.device) for side in zip(*pairs, strict=True))
            batches.append((hazy, clear))
        return batches

    def _labelled(self, dataset: Dataset, scene: Scene, random: Random) -> LabelledFrame:
        pixels, labels = labelled_frame(scene, self.load, self.settings, random)
        return LabelledFrame(to_tensor([pixels], self.device), labels, dataset.classes)

    def _twins(self, dataset: Dataset, scene: Scene, random: Random) -> Twins:
        *images, emphasis = twin_frames(
            scene, dataset.settings.road, self.load, self.settings, random
        )
        hazy, clear = (to_tensor([each], self.device) for each in images)
        return Twins(hazy, clear, torch.from_numpy(emphasis.copy()).to(self.device)[None])
