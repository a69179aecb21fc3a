"""Batches that depend only on the seed and the step, so that a resumed run sees the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from hazewatch.frames.pixels import Pixels
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainSettings
from hazewatch.training import augmentation
from hazewatch.training.contrast import with_even_contrast
from hazewatch.training.datasets import Dataset, Scene, cached_loader
from hazewatch.training.frames import labelled_frame, twin_frames
from hazewatch.training.roads import draw_road_fog
from hazewatch.training.synthesis import (
    Atmosphere,
    Random,
    add_plume,
    draw_any_atmosphere,
)

_LEVELS = np.linspace(0, 1, 256)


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
        count = self.settings.detector_batch if self.settings.losses.likeness else 0
        twins = [self._twins(*each, random) for each in _choose(self.paired, count, random)]
        return Batch(hazy, clear, unpaired, labelled, twins)

    def held_back(self) -> list[tuple[Tensor, Tensor]]:
        """For each set with clear images, the same hazy and clear batch every time."""
        random, batches = np.random.default_rng(0), []
        for dataset in self.paired:
            pairs = [self._pair(dataset, scene, random, vary=False) for scene in dataset.held_back]
            hazy, clear = (to_tensor(side, self.device) for side in zip(*pairs, strict=True))
            batches.append((hazy, clear))
        return batches

    def _pair(self, dataset: Dataset, scene: Scene, random: Random, vary: bool) -> list[Pixels]:
        options = dataset.settings
        if scene.hazy:
            hazy, clear = self._real_pair(dataset, scene, random, vary)
        elif options.road and scene.clear and scene.labels and scene.labels.classes:
            hazy, clear = self._road_pair(self.load(scene.clear), scene.labels, random)
        else:
            clear = self._clear_scene(dataset, scene, random, vary)
            if random.random() < (options.unhazed if vary else options.unhazed == 1):
                return [clear, clear]
            hazy, clear = self._veiled(clear, draw_any_atmosphere(random, self.settings.haze))
        if vary and random.random() < options.dusk:
            hazy, clear = augmentation.at_dusk([hazy, clear], random)
        return [hazy, with_even_contrast(clear) if self.settings.contrast else clear]

    def _real_pair(
        self, dataset: Dataset, scene: Scene, random: Random, vary: bool
    ) -> list[Pixels]:
        crops = self._crops(dataset, scene, random, vary)
        if not scene.clear:
            [fog], thicker = crops, vary and random.random() < 0.5
            return [augmentation.further_away(fog, random) if thicker else fog, fog]
        if vary and random.random() < dataset.settings.transplant:
            crops = self._transplanted(dataset, crops, random)
        # Scaling the veil gives the same scene under thinner or thicker haze.
        veil = random.uniform(0.8, 1.2) if vary else 1
        return [cv2.addWeighted(crops[0], veil, crops[1], 1 - veil, 0), crops[1]]

    def _clear_scene(self, dataset: Dataset, scene: Scene, random: Random, vary: bool) -> Pixels:
        [clear] = self._crops(dataset, scene, random, vary)
        if vary:
            curve = 255 * _LEVELS ** random.uniform(0.8, 1.25)
            clear = cv2.LUT(clear, curve.round().astype(np.uint8))
        smoky = self.settings.haze == "ground" and random.random() < 0.3
        return add_plume(clear, random) if smoky else clear

    def _road_pair(self, clear: Pixels, labels: Labels, random: Random) -> list[Pixels]:
        clear, labels = augmentation.around_an_object(clear, labels, random)
        clear = cv2.resize(clear, [self.settings.size] * 2)
        by_distance = labels.classes and random.random() < 0.8
        fog = (
            draw_road_fog(random, labels)
            if by_distance
            else draw_any_atmosphere(random, self.settings.haze)
        )
        return self._veiled(clear, fog)

    def _veiled(self, clear: Pixels, haze: Atmosphere) -> list[Pixels]:
        return [haze.veil(clear), haze.veil(clear, self.settings.max_gain)]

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
        pixels, labels = labelled_frame(scene, self.load, self.settings, random)
        return LabelledFrame(to_tensor([pixels], self.device), labels, dataset.classes)

    def _twins(self, dataset: Dataset, scene: Scene, random: Random) -> Twins:
        *images, emphasis = twin_frames(
            scene, dataset.settings.road, self.load, self.settings, random
        )
        hazy, clear = (to_tensor([each], self.device) for each in images)
        return Twins(hazy, clear, torch.from_numpy(emphasis.copy()).to(self.device)[None])


def _choose(datasets: list[Dataset], count: int, random: Random) -> list[tuple[Dataset, Scene]]:
    if not datasets:
        return []
    shares = np.array([dataset.settings.share for dataset in datasets])
    chosen = [datasets[i] for i in random.choice(len(datasets), count, p=shares / shares.sum())]
    return [(each, each.training[random.integers(len(each.training))]) for each in chosen]
