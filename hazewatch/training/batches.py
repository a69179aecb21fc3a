"""Batches that depend only on the seed and the step, so that a resumed run sees the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from hazewatch.dehazing.classic import clahe
from hazewatch.dehazing.weights import open_weights
from hazewatch.frames.pixels import Pixels, fitted_size
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainSettings
from hazewatch.training.datasets import Dataset, Scene, cached_loader
from hazewatch.training.synthesis import (
    OPTICAL_DEPTHS,
    Atmosphere,
    add_plume,
    degrade,
    draw_atmosphere,
    measure_haze,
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
        self.paired = [each for each in datasets if each.settings.clear or each.settings.taught]
        self.unpaired = [each for each in datasets if not each.settings.clear]
        self.teacher = open_weights(settings.start).load() if settings.start else None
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
            crops = [self._crops(scene, random, vary=True)[0] for _, scene in scenes]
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
        return [hazy, clahe(clear) if self.settings.contrast and clear is not hazy else clear]

    def _plain_pair(
        self, dataset: Dataset, scene: Scene, random: Random, vary: bool
    ) -> list[Pixels]:
        crops = self._crops(scene, random, vary)
        if self.teacher and not scene.clear:
            with torch.no_grad():
                crops += list(to_pixels(self.teacher(to_tensor(crops, torch.device("cpu")))))
        if scene.hazy:
            if vary and random.random() < dataset.settings.transplant:
                donors = [each for each in self.paired if each.settings.clear]
                [(_, other)] = _choose(donors if random.random() < 0.5 else [dataset], 1, random)
                clear = self._crops(other, random, vary)[-1]
                crops = [measure_haze(*crops).apply(clear), clear]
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

    def _atmosphere(self, random: Random) -> Atmosphere:
        return draw_atmosphere(
            random, self.settings.haze, OPTICAL_DEPTHS[self.settings.haze]["mixed"]
        )

    def _crops(self, scene: Scene, random: Random, vary: bool) -> list[Pixels]:
        """The same part of the hazy and the clear image, whichever exist, squeezed square."""
        images = [self.load(path) for path in (scene.hazy, scene.clear) if path]
        if vary:
            shares = np.minimum(random.uniform(0.5, 1.25, 2), 1)
            starts = random.uniform(0, 1 - shares)
            images = [_part(image, starts, shares) for image in images]
        size = self.settings.size
        images = [cv2.resize(each, (size, size)) for each in images]
        if vary:
            flips = [1] if self.settings.haze == "ground" else [0, 1]
            for flip in (flip for flip in flips if random.random() < 0.5):
                images = [cv2.flip(image, flip) for image in images]
            if self.settings.haze == "overhead" and random.random() < 0.5:
                images = [cv2.transpose(image) for image in images]
            # Colours change, but greys stay grey, so the haze stays what it was.
            mixing = random.normal(0, 0.15, (3, 3)) + random.uniform(-0.3, 0.3) * np.eye(3)
            mixing = np.eye(3) + mixing - mixing.mean(axis=1, keepdims=True)
            exposure = random.uniform(0.94, 1.02)
            images = [cv2.transform(image, exposure * mixing) for image in images]
        return images

    def _labelled(self, dataset: Dataset, scene: Scene, random: Random) -> LabelledFrame:
        path, labels = scene.hazy or scene.clear, scene.labels
        assert path and labels
        pixels, boxes = self.load(path), labels.boxes
        side = self.settings.detector_size * random.uniform(0.7, 1)
        size = fitted_size(pixels.shape[1], pixels.shape[0], int(side))
        pixels = cv2.resize(pixels, [max(round(length / 32), 2) * 32 for length in size])
        if random.random() < 0.5:
            pixels, boxes = (
                cv2.flip(pixels, 1),
                boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0],
            )
        if not scene.hazy:
            pixels = degrade(self._atmosphere(random).veil(pixels), random)
        elif random.random() < 0.5:  # the same fog, as it looks further away
            airlight = np.percentile(pixels[::8, ::8], 85, axis=(0, 1))
            left = random.uniform(0.3, 0.9)
            pixels = cv2.transform(
                pixels, np.column_stack([left * np.eye(3), (1 - left) * airlight])
            )
            pixels = degrade(pixels, random)
        labels = Labels(boxes, labels.classes, labels.ignored, relative=True)
        return LabelledFrame(to_tensor([pixels], self.device), labels, dataset.classes)


def _choose(datasets: list[Dataset], count: int, random: Random) -> list[tuple[Dataset, Scene]]:
    if not datasets:
        return []
    shares = np.array([dataset.settings.share for dataset in datasets])
    chosen = [datasets[i] for i in random.choice(len(datasets), count, p=shares / shares.sum())]
    return [(each, each.training[random.integers(len(each.training))]) for each in chosen]


def _part(image: Pixels, starts: np.ndarray, shares: np.ndarray) -> Pixels:
    top, left = (starts * image.shape[:2]).astype(int)
    height, width = np.ceil(shares * image.shape[:2]).astype(int)
    return image[top : top + height, left : left + width]
