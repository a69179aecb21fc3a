"""Batches that depend only on the seed and the step, so that a resumed run sees the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hazewatch.frames.pixels import Pixels
from hazewatch.settings import TrainSettings
from hazewatch.training.datasets import Dataset, Scene, cached_loader, choose
from hazewatch.training.frames import draw_size, emphasis_of, labelled_frame, twin_frames
from hazewatch.training.pairs import Pairs
from hazewatch.training.patches import damaged_frame, patch_corners
from hazewatch.training.synthesis import Random
from hazewatch.training.truth import Truth

_TWINS_SHAPE = (8, 5)  # between the shapes that most cameras have


@dataclass(frozen=True)
class LabelledFrame:
    hazy: Tensor  # a batch of one
    truth: Truth


@dataclass(frozen=True)
class Twins:
    hazy: Tensor
    clear: Tensor
    emphasis: Tensor  # (count, rows, columns), stretched over the frames
    corners: list[list[list[int]]] | None = None  # each frame's patches, for the refiner
    truths: Sequence[Truth] = ()  # and what each is known to hold


@dataclass(frozen=True)
class Batch:
    """A part is None if no set supplies it. Images are 8-bit until they are put `on` a device."""

    hazy: Tensor | None
    clear: Tensor | None
    unpaired: Tensor | None  # real haze with no clear twin: only the discriminators can judge it
    labelled: list[LabelledFrame]
    twins: Twins | None

    def on(self, device: torch.device) -> Batch:
        hazy, clear, unpaired = (
            None if each is None else to_floats(each, device)
            for each in (self.hazy, self.clear, self.unpaired)
        )
        labelled = [replace(each, hazy=to_floats(each.hazy, device)) for each in self.labelled]
        if twins := self.twins:
            images = to_floats(twins.hazy, device), to_floats(twins.clear, device)
            twins = Twins(*images, twins.emphasis.to(device), twins.corners, twins.truths)
        return Batch(hazy, clear, unpaired, labelled, twins)


def stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))


def to_floats(images: Tensor, device: torch.device) -> Tensor:
    """From 8-bit (count, height, width, 3) to (count, 3, height, width), RGB from 0 to 1."""
    return images.to(device).permute(0, 3, 1, 2).contiguous() / 255


def to_pixels(images: Tensor) -> Pixels:
    return (images.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()


class Batches:
    def __init__(self, datasets: Sequence[Dataset], settings: TrainSettings) -> None:
        self.settings = settings
        self.paired = [each for each in datasets if settings.gives_pairs(each.settings)]
        self.unpaired = [each for each in datasets if not each.settings.clear]
        self.labelled = [each for each in datasets if each.classes and settings.detector]
        smallest_first = sorted((each.training for each in datasets), key=len)
        long_side = max(settings.detector_size, 3 * settings.size)
        self.load = cached_loader((*scenes for scenes in smallest_first), long_side)
        self.pairs = Pairs(self.paired, self.load, settings)

    def draw(self, step: int, rank: int = 0) -> Batch:
        random = np.random.default_rng([self.settings.seed, step, rank])
        if self.settings.refine:
            return Batch(None, None, None, [], self._damaged(random))
        hazy = clear = unpaired = None
        if self.paired:
            scenes = choose(self.paired, self.settings.batch, random)
            pairs = [self.pairs.draw(*each, random, vary=True) for each in scenes]
            hazy, clear = map(stacked, zip(*pairs, strict=True))
        if self.paired and self.unpaired:
            scenes = choose(self.unpaired, self.settings.critic_batch, random)
            unpaired = stacked([self.pairs.unpaired(*each, random) for each in scenes])
        scenes = choose(self.labelled, self.settings.detector_batch, random)
        labelled = [self._labelled(each, scene, random) for each, scene in scenes if scene.labels]
        twins = self._twins(random) if self.paired and self.settings.losses.likeness else None
        return Batch(hazy, clear, unpaired, labelled, twins)

    def held_back(self, device: torch.device) -> list[tuple[Tensor, Tensor]]:
        """For each set with clear images, the same hazy and clear batch every time."""
        random, batches = np.random.default_rng(0), []
        for dataset in self.paired:
            pairs = [
                damaged_frame(dataset, scene, self.load, self.settings, random)[:2]
                if self.settings.refine
                else self.pairs.draw(dataset, scene, random, vary=False)
                for scene in dataset.held_back
            ]
            hazy, clear = (to_floats(stacked(side), device) for side in zip(*pairs, strict=True))
            batches.append((hazy, clear))
        return batches

    def _labelled(self, dataset: Dataset, scene: Scene, random: Random) -> LabelledFrame:
        pixels, labels = labelled_frame(scene, self.load, self.settings, random)
        return LabelledFrame(stacked([pixels]), Truth(labels, dataset.classes))

    def _twins(self, random: Random) -> Twins:
        size = draw_size(_TWINS_SHAPE, self.settings, random)
        twins = [
            twin_frames(scene, dataset.settings.road, self.load, size, self.settings.haze, random)
            for dataset, scene in choose(self.paired, self.settings.detector_batch, random)
        ]
        hazy, clear, emphasis = map(stacked, zip(*twins, strict=True))
        return Twins(hazy, clear, emphasis)

    def _damaged(self, random: Random) -> Twins:
        settings, frames, corners, truths = self.settings, [], [], []
        count = -(-settings.batch // settings.detector_batch)
        for dataset, scene in choose(self.paired, settings.detector_batch, random):
            hazy, clear, labels = damaged_frame(dataset, scene, self.load, settings, random)
            frames.append((hazy, clear, emphasis_of(labels)))
            truths.append(Truth(labels, dataset.classes if scene.labels else frozenset()))
            size = hazy.shape[1], hazy.shape[0]
            corners.append(patch_corners(labels, size, settings.size, count, random).tolist())
        hazy_frames, clear_frames, emphasis = map(stacked, zip(*frames, strict=True))
        return Twins(hazy_frames, clear_frames, emphasis, corners, truths)
