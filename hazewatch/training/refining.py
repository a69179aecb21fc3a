"""The same GAN with the refiner as its learner, on patches of frames that are already corrected."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hazewatch.dehazing.generator import apply_fields
from hazewatch.dehazing.refiner import Refiner
from hazewatch.training.batches import Batch, Twins
from hazewatch.training.gan import Gan
from hazewatch.training.likeness import MobileFeatures, distance_loss
from hazewatch.training.losses import detail_loss


class RefiningGan(Gan):
    @property
    def _learner(self) -> Refiner:
        assert self.generator.refiner
        return self.generator.refiner

    def _open_backbone(self) -> nn.Module:
        return MobileFeatures()

    def _generator_terms(self, batch: Batch) -> tuple[dict[str, Tensor], list[Tensor]]:
        assert batch.twins
        corrected, clear, emphasis = self._patches(batch.twins)
        refined = self._learner(corrected).clamp(0, 1).contiguous(memory_format=torch.channels_last)
        terms, judged = self._papers_terms(corrected, refined, clear, unpaired=refined[:0])
        if self.backbone:
            terms["likeness"] = distance_loss(
                self.backbone(refined), self.backbone(clear), emphasis
            )
        if self.settings.losses.pixel:
            terms["pixel"] = detail_loss(refined, clear, emphasis)
        return terms, judged

    @torch.no_grad()
    def _patches(self, twins: Twins) -> tuple[Tensor, Tensor, Tensor]:
        """Corrected, clear and emphasis; every other one is mirrored."""
        assert twins.corners
        generator, side = self.averaged, self.settings.size
        corrected = apply_fields(generator.fields(twins.hazy), twins.hazy, generator.on_luma)
        emphasis = F.interpolate(twins.emphasis[:, None], twins.hazy.shape[2:])
        frames = torch.cat([corrected, twins.clear, emphasis], dim=1)
        patches = torch.stack(
            [
                frame[:, top : top + side, left : left + side]
                for frame, corners in zip(frames, twins.corners, strict=True)
                for left, top in corners
            ]
        ).clamp(0, 1)
        patches[::2] = patches[::2].flip(3)
        clear = patches[:, 3:6].contiguous(memory_format=torch.channels_last)
        return patches[:, :3], clear, patches[:, 6]
