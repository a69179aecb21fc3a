"""Batches that depend only on the seed and the step, so that a resumed run sees the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from hazewatch.frames.pixels import Pixels, fitted_size
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainSettings
from hazewatch.training import augmentation
from hazewatch.training.contrast import with_even_contrast
from hazewatch.training.datasets import Dataset, Scene, cached_loader
from hazewatch.training.roads import draw_road_fog
from hazewatch.training.synthesis import (
    OPTICAL_DEPTHS,
    Atmosphere,
    add_plume,
    degrade,
    draw_atmosphere,
)

Random = np.random.Generator
_LEVELS = np.linspace(0, 1, 256)


@dataclass(frozen=True)
class LabelledFrame:
    hazy: Tensor  # (1, 3, height, width)
    labels: Labels  # in shares of the frame's size
    classes: frozenset[str]  # those that were labelled; any other object may be there unmarked


@dataclass(frozen=True)
class Batch:
    """Images are (count, 3, size, size), RGB from 0 to 1; a part is None if no set supplies it."""

    hazy: Tensor | None
    clear: Tensor | None
    unpaired: Tensor | None  # real haze with no clear twin: only the discriminators can judge it
    labelled: list[LabelledFrame]


def to_tensor(images: Sequence[Pixels], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 255


def to_pixels(images: Tensor) -> np.ndarray:
    return (images.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()


class Batches:
    def __init__(
        self, datasets: Sequence[Dataset], settings: TrainSettings, device: torch.device
    ) -> None:
        self.settings, self.device = settings, device
        self.paired = [each for each in datasets if each.settings.clear or settings.contrast]
        self.unpaired = [each for each in datasets if not each.settings.clear]
        self.labelled = [each for each in datasets if each.classes and settings.detector]
        self.load = cached_loader(max(settings.detector_size, 3 * settings.size))

    def draw(self, step: int, rank: int = 0) -> Batch:
        random = np.random.default_rng([self.settings.seed, step, rank])
        hazy = clear = unpaired = None
        if self.paired:
            scenes = _choose(self.paired, self.settings.batch, random)
            pairs = [self._pair(dataset, scene, random, vary=True) for dataset, scene in scenes]
            hazy, clear = (to_tensor(side, self.device) for side in zip(*pairs, strict=True))
        if self.paired and self.unpaired:
            scenes = _choose(self.unpaired, self.settings.critic_batch, random)
            crops = [self._crops(*each, random, vary=True)[0] for each in scenes]
            unpaired = to_tensor(crops, self.device)
        scenes = _choose(self.labelled, self.settings.detector_batch, random)
        labelled = [self._labelled(each, scene, random) for each, scene in scenes if scene.labels]
        return Batch(hazy, clear, unpaired, labelled)

    def held_back(self) -> list[tuple[Tensor, Tensor]]:
        """For each set with clear images, the same hazy and clear batch every time."""
        random, batches = np.random.default_rng(0), []
        for dataset in self.paired:
            pairs = [self._pair(dataset, scene, random, vary=False) for scene in dataset.held_back]
            hazy, clear = (to_tensor(side, self.device) for side in zip(*pairs, strict=True))
            batches.append((hazy, clear))
        return batches

    def _pair(self, dataset: Dataset, scene: Scene, random: Random, vary: bool) -> list[Pixels]:
        hazy, clear = self._plain_pair(dataset, scene, random, vary)
        if self.settings.contrast and clear is not hazy:
            clear = with_even_contrast(clear)
        return [hazy, clear]

    def _plain_pair(
        self, dataset: Dataset, scene: Scene, random: Random, vary: bool
    ) -> list[Pixels]:
        if dataset.settings.road and scene.clear and scene.labels and scene.labels.classes:
            return self._road_pair(self.load(scene.clear), scene.labels, random)
        crops = self._crops(dataset, scene, random, vary)
        if not scene.clear:  # with --contrast, real fog is its own target
            thicker = vary and random.random() < 0.5
            return [
                augmentation.further_away(crops[0], random) if thicker else crops[0].copy(),
                crops[0],
            ]
        if scene.hazy:
            if vary and random.random() < dataset.settings.transplant:
                crops = self._transplanted(dataset, crops, random)
            # Scaling the veil gives the same scene under thinner or thicker haze.
            veil = random.uniform(0.75, 1.15) if vary else 1
            return [cv2.addWeighted(crops[0], veil, crops[1], 1 - veil, 0), crops[1]]
        clear = crops[0]
        if vary:
            clear = cv2.LUT(
                clear, (255 * _LEVELS ** random.uniform(0.8, 1.25)).round().astype(np.uint8)
            )
        if self.settings.haze == "ground" and random.random() < 0.3:
            clear = add_plume(clear, random)
        if random.random() < (dataset.settings.unhazed if vary else dataset.settings.unhazed == 1):
            return [clear, clear]
        atmosphere = self._atmosphere(random)
        return [atmosphere.veil(clear), atmosphere.veil(clear, self.settings.max_gain)]

    def _road_pair(self, clear: Pixels, labels: Labels, random: Random) -> list[Pixels]:
        clear, labels = augmentation.around_an_object(clear, labels, random)
        clear = cv2.resize(clear, [self.settings.size] * 2)
        by_distance = labels.classes and random.random() < 0.8
        fog = draw_road_fog(random, labels) if by_distance else self._atmosphere(random)
        return [fog.veil(clear), fog.veil(clear, self.settings.max_gain)]

    def _atmosphere(self, random: Random) -> Atmosphere:
        mode = self.settings.haze
        return draw_atmosphere(random, mode, OPTICAL_DEPTHS[mode]["mixed"])

    def _crops(self, dataset: Dataset, scene: Scene, random: Random, vary: bool) -> list[Pixels]:
        """The hazy and the clear image, whichever exist, squeezed square."""
        images = [self.load(path) for path in (scene.hazy, scene.clear) if path]
        size, upright = self.settings.size, self.settings.haze == "ground"
        if not vary:
            return [cv2.resize(each, (size, size)) for each in images]
        return augmentation.vary(images, size, random, upright, dataset.settings.scarce)

    def _transplanted(self, dataset: Dataset, pair: list[Pixels], random: Random) -> list[Pixels]:
        """Another scene, under the haze of this pair."""
        scarce, donors = dataset.settings.scarce, [d for d in self.paired if d.settings.clear]
        if random.random() < (0.8 if scarce else 0.5):
            donors = [each for each in donors if each.settings.scarce] if scarce else [dataset]
        clear = self._crops(*_choose(donors, 1, random)[0], random, vary=True)[-1]
        haze = augmentation.measure_haze(*pair)
        return [(augmentation.drifted(haze, random) if scarce else haze).apply(clear), clear]

    def _labelled(self, dataset: Dataset, scene: Scene, random: Random) -> LabelledFrame:
        path, labels = scene.hazy or scene.clear, scene.labels
        assert path and labels
        pixels = self.load(path)
        side = self.settings.detector_size * random.uniform(0.7, 1)
        size = fitted_size(pixels.shape[1], pixels.shape[0], int(side))
        pixels = cv2.resize(pixels, [max(round(length / 32), 2) * 32 for length in size])
        if random.random() < 0.5:
            mirrored = labels.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
            pixels, labels = cv2.flip(pixels, 1), replace(labels, boxes=mirrored)
        if not scene.hazy:
            pixels = degrade(self._atmosphere(random).veil(pixels), random)
        elif random.random() < 0.5:
            pixels = degrade(augmentation.further_away(pixels, random), random)
        return LabelledFrame(to_tensor([pixels], self.device), labels, dataset.classes)


def _choose(datasets: list[Dataset], count: int, random: Random) -> list[tuple[Dataset, Scene]]:
    if not datasets:
        return []
    shares = np.array([dataset.settings.share for dataset in datasets])
    chosen = [datasets[i] for i in random.choice(len(datasets), count, p=shares / shares.sum())]
    return [(each, each.training[random.integers(len(each.training))]) for each in chosen]
