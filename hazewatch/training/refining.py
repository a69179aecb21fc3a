"""The same GAN with the refiner as its learner, on patches of frames that are already corrected."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hazewatch.dehazing.generator import Generator, apply_fields
from hazewatch.dehazing.layers import luma
from hazewatch.dehazing.refiner import Refiner, conditions_of
from hazewatch.settings import TrainSettings
from hazewatch.training.batches import Batch, Twins
from hazewatch.training.gan import Gan
from hazewatch.training.likeness import MobileFeatures, distance_loss
from hazewatch.training.losses import detail_loss
from hazewatch.training.optimiser import MuonWithAdam
from hazewatch.training.spotter import Spotter


class RefiningGan(Gan):
    def __init__(
        self, generator: Generator, settings: TrainSettings, device: torch.device, classes: int
    ) -> None:
        super().__init__(generator, settings, device, None)
        self.spotter: Spotter | None = None
        if settings.losses.objects:
            self.spotter = self._placed(Spotter(MobileFeatures.CHANNELS, classes))
            self.optimisers[0] = MuonWithAdam(nn.ModuleList([self._learner, self.spotter]))

    @property
    def _learner(self) -> Refiner:
        assert self.generator.refiner
        return self.generator.refiner

    def _open_backbone(self) -> nn.Module:
        return MobileFeatures()

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | ({"spotter": self.spotter} if self.spotter else {})

    def _generator_terms(self, batch: Batch) -> tuple[dict[str, Tensor], list[Tensor]]:
        assert batch.twins
        corrected, conditions, clear, emphasis, *marks = self._patches(batch.twins)
        refined = self._learner.refine(corrected, conditions).clamp(0, 1)
        refined, clear = (
            each.contiguous(memory_format=torch.channels_last) for each in (refined, clear)
        )
        terms, judged = self._papers_terms(corrected, refined, clear, unpaired=refined[:0])
        if self.backbone:
            maps = self.backbone(refined), self.backbone(clear)
            terms["likeness"] = distance_loss(*maps, emphasis[:, 0])
            if self.spotter:
                terms["objects"] = self.spotter.loss(*maps, *marks)
        if self.settings.losses.pixel:
            terms["pixel"] = detail_loss(refined, clear, emphasis[:, 0])
        return terms, judged

    @torch.no_grad()
    def _patches(self, twins: Twins) -> list[Tensor]:
        """Corrected, conditions, clear, emphasis and any marks; every other patch is mirrored."""
        assert twins.corners
        generator, side, hazy = self.averaged, self.settings.size, twins.hazy
        corrected = apply_fields(generator.fields(hazy), hazy, generator.on_luma).clamp(0, 1)
        size = hazy.shape[2:]
        conditions = F.interpolate(conditions_of(corrected, luma(hazy)), size, mode="bilinear")
        layers = [corrected, conditions, twins.clear, F.interpolate(twins.emphasis[:, None], size)]
        if twins.marks is not None:
            layers.append(F.interpolate(twins.marks, size))
        frames = torch.cat(layers, dim=1)
        patches = torch.stack(
            [
                frame[:, top : top + side, left : left + side]
                for frame, corners in zip(frames, twins.corners, strict=True)
                for left, top in corners
            ]
        )
        patches[::2] = patches[::2].flip(3)
        return list(patches.split([each.shape[1] for each in layers], dim=1))
