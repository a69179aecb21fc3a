"""The same GAN with the refiner as its learner, on patches of frames that are already corrected.

With the guidance loss, which sees whole frames, the correction learns too.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hazewatch.dehazing.generator import Generator, apply_fields
from hazewatch.dehazing.layers import luma
from hazewatch.dehazing.refiner import Refiner, conditions_of
from hazewatch.training.batches import Batch, Twins
from hazewatch.training.contrast import TRAINING_PALING
from hazewatch.training.gan import Gan
from hazewatch.training.likeness import MobileFeatures, distance_loss
from hazewatch.training.losses import detail_loss, smoothness_loss


class RefiningGan(Gan):
    @property
    def _learner(self) -> Generator | Refiner:
        return self.generator if self.guidance else self._refiner

    @property
    def _refiner(self) -> Refiner:
        assert self.generator.refiner
        return self.generator.refiner

    def _open_backbone(self) -> nn.Module:
        return MobileFeatures()

    def _generator_terms(self, batch: Batch) -> tuple[dict[str, Tensor], list[Tensor]]:
        assert batch.twins
        corrected, conditions, clear, emphasis = self._patches(batch.twins)
        refined = self._refiner.refine(corrected, conditions, TRAINING_PALING).clamp(0, 1)
        refined = refined.contiguous(memory_format=torch.channels_last)

        def encode(first_patches: Tensor) -> list[Tensor]:
            return self._refiner.encode(first_patches, conditions[: len(first_patches)])

        terms, judged = self._papers_terms(encode, corrected, refined, clear, refined[:0])
        if self.backbone:
            terms["likeness"] = distance_loss(
                self.backbone(refined), self.backbone(clear), emphasis
            )
        if self.settings.losses.pixel:
            terms["pixel"] = detail_loss(refined, clear, emphasis)
        if self.guidance:
            hazy = batch.twins.hazy
            fields = self.generator.fields(hazy)
            whole = self.generator.finish(fields, hazy).clamp(0, 1)
            terms["guidance"] = self.guidance(whole, batch.twins.truths)
            if self.settings.losses.smoothness:
                terms["smoothness"] = smoothness_loss(fields)
        return terms, judged

    @torch.no_grad()
    def _patches(self, twins: Twins) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Corrected, conditions, clear and emphasis; every other one is mirrored."""
        assert twins.corners
        generator, side, hazy = self.averaged, self.settings.size, twins.hazy
        corrected = apply_fields(generator.fields(hazy), hazy, generator.on_luma).clamp(0, 1)
        size = hazy.shape[2:]
        conditions = F.interpolate(conditions_of(corrected, luma(hazy)), size, mode="bilinear")
        emphasis = F.interpolate(twins.emphasis[:, None], size)
        frames = torch.cat([corrected, twins.clear, emphasis, conditions], dim=1)
        patches = torch.stack(
            [
                frame[:, top : top + side, left : left + side]
                for frame, corners in zip(frames, twins.corners, strict=True)
                for left, top in corners
            ]
        )
        patches[::2] = patches[::2].flip(3)
        clear = patches[:, 3:6].contiguous(memory_format=torch.channels_last)
        return patches[:, :3], patches[:, 7:], clear, patches[:, 6]
