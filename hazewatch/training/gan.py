"""One training step: the generator's, then the discriminators'."""

import contextlib
import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from hazewatch.cuda import without_cudnn
from hazewatch.dehazing.generator import Generator
from hazewatch.dehazing.refiner import Refiner
from hazewatch.errors import HazewatchError
from hazewatch.settings import TrainSettings
from hazewatch.training import losses
from hazewatch.training.batches import Batch, LabelledFrame, Twins
from hazewatch.training.detector_loss import DetectorLoss
from hazewatch.training.discriminators import Discriminators
from hazewatch.training.guidance import Guidance
from hazewatch.training.likeness import DetrFeatures, likeness_loss
from hazewatch.training.optimiser import MuonWithAdam

Encode = Callable[[Tensor], list[Tensor]]
_AVERAGE_OVER = 200  # steps: the weights that are saved are a running mean, which is steadier


class Gan:
    def __init__(
        self,
        generator: Generator,
        settings: TrainSettings,
        device: torch.device,
        detector_loss: DetectorLoss | None,
    ) -> None:
        self.settings, self.device, self.detector_loss = settings, device, detector_loss
        generator.dropout = settings.dropout
        self.generator = self._placed(generator).train()
        self.averaged = copy.deepcopy(generator).eval().requires_grad_(False)
        tuning = detector_loss and settings.start
        # Not in a checkpoint: a resumed run is built from the same --start.
        self.untuned = copy.deepcopy(self.averaged) if tuning else nn.Identity()
        self.discriminators = self._placed(Discriminators(generator.width))
        paired = any(map(settings.gives_pairs, settings.sets))
        uses_vgg = paired and (settings.losses.perceptual or settings.losses.style)
        self.vgg = self._placed(losses.VggFeatures()) if uses_vgg else None
        uses_backbone = paired and settings.losses.likeness
        self.backbone = self._placed(self._open_backbone()) if uses_backbone else None
        self.guidance = self._placed(Guidance()) if settings.losses.guidance else None
        self.optimisers = [
            MuonWithAdam(self._learner),
            torch.optim.Adam(self.discriminators.parameters(), betas=(0.5, 0.99), fused=True),
        ]
        self.precision = _mixed_precision(device)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.precision == torch.float16)

    def step(self, batch: Batch, number: int, learning_rate: float) -> dict[str, float]:
        """Train on one batch, and return each loss by name, unweighted."""
        torch.manual_seed(self.settings.seed * 1_000_003 + number)
        with without_cudnn() if batch.labelled else contextlib.nullcontext():  # their shapes vary
            return self._step(batch, number, learning_rate)

    def _step(self, batch: Batch, number: int, learning_rate: float) -> dict[str, float]:
        mixed = torch.autocast(self.device.type, self.precision, self.precision is not None)
        with mixed:
            self.discriminators.requires_grad_(False)
            terms, judged = self._generator_terms(batch)
        if not terms:
            return {}
        total = torch.stack([getattr(self.settings.losses, k) * v for k, v in terms.items()]).sum()
        self._descend(self.optimisers[0], total, learning_rate)
        if judged:
            real, fake = judged
            with mixed:
                self.discriminators.requires_grad_(True)
                # Detached: this step must teach the discriminators, and not the generator.
                logits = self.discriminators(torch.cat([real, fake.detach()]))
            terms["discriminator"] = losses.discriminator_loss(
                [each[: len(real)] for each in logits], [each[len(real) :] for each in logits]
            )
            self._descend(self.optimisers[1], terms["discriminator"], min(learning_rate, 4e-4))
        self.scaler.update()
        share = max(1 / _AVERAGE_OVER, 10 / (number + 10))
        means, latest = list(self.averaged.parameters()), list(self.generator.parameters())
        get_ema_multi_avg_fn(1 - share)(means, latest, None)
        values = {name: term.item() for name, term in terms.items()}
        for name in (name for name, value in values.items() if not math.isfinite(value)):
            raise HazewatchError(f"the {name} loss is not finite: lower --learning-rate")
        return values

    @property
    def _learner(self) -> Generator | Refiner:
        return self.generator

    def _open_backbone(self) -> nn.Module:
        return DetrFeatures()

    def _generator_terms(self, batch: Batch) -> tuple[dict[str, Tensor], list[Tensor]]:
        """The losses that are switched on, and the real and fake crops that were judged."""
        weights, generator = self.settings.losses, self.generator
        terms: dict[str, Tensor] = {}
        if self.detector_loss and weights.detector and batch.labelled:
            terms |= self._detectors_terms(batch.labelled)
        if batch.twins:
            terms["likeness"] = self._likeness(batch.twins)
        if batch.hazy is None or batch.clear is None:
            return terms, []
        hazy = batch.hazy if batch.unpaired is None else torch.cat([batch.hazy, batch.unpaired])
        if generator.preset != "paper":
            fields = generator.fields(hazy)
            dehazed = generator.finish(fields, hazy)
            if weights.smoothness:
                terms["smoothness"] = losses.smoothness_loss(fields)
        else:
            dehazed = generator(hazy)
        dehazed, unpaired = dehazed[: len(batch.hazy)], dehazed[len(batch.hazy) :]
        if weights.pixel:
            terms["pixel"] = losses.pixel_loss(dehazed, batch.clear)
        if weights.exposure and batch.unpaired is not None:
            terms["exposure"] = losses.exposure_loss(unpaired, batch.unpaired)
        if weights.cast and batch.unpaired is not None:
            terms["cast"] = losses.cast_loss(unpaired, batch.unpaired)
        papers, judged = self._papers_terms(
            generator.encode, batch.hazy, dehazed, batch.clear, unpaired
        )
        return terms | papers, judged

    def _papers_terms(
        self, encode: Encode, hazy: Tensor, dehazed: Tensor, clear: Tensor, unpaired: Tensor
    ) -> tuple[dict[str, Tensor], list[Tensor]]:
        """VGG costs twenty times what the fast generator does, so these four see a sample."""
        weights, terms, judged = self.settings.losses, {}, []
        count, side = self.settings.critic_batch, min(self.settings.critic_size, hazy.shape[2])
        top, left = torch.randint(hazy.shape[2] - side + 1, (2,)).tolist()
        fake, real, unpaired = (
            images[:count, :, top : top + side, left : left + side]
            for images in (dehazed, clear, unpaired)
        )
        if weights.adversarial:
            judged = [real, torch.cat([fake, unpaired])]
            terms["adversarial"] = losses.adversarial_loss(self.discriminators(judged[1]))
        if self.vgg:
            fake_maps, real_maps = self.vgg(fake), self.vgg(real)
            if weights.perceptual:
                terms["perceptual"] = losses.perceptual_loss(fake_maps, real_maps)
            if weights.style:
                terms["style"] = losses.style_loss(fake_maps, real_maps)
        if weights.feature:
            terms["feature"] = losses.feature_loss(encode(hazy[:count]), encode(clear[:count]))
        return terms, judged

    def _detectors_terms(self, frames: list[LabelledFrame]) -> dict[str, Tensor]:
        assert self.detector_loss
        each = []
        for frame in frames:
            dehazed, untuned = (g(frame.hazy).clamp(0, 1) for g in (self.generator, self.untuned))
            each.append(self.detector_loss(dehazed, untuned, frame.truth))
        return {name: torch.stack([terms[name] for terms in each]).mean() for name in each[0]}

    def _likeness(self, twins: Twins) -> Tensor:
        assert self.backbone
        dehazed = self.generator(twins.hazy).clamp(0, 1)
        return likeness_loss(self.backbone(dehazed), self.backbone(twins.clear), twins.emphasis)

    def _descend(self, optimiser: torch.optim.Adam, loss: Tensor, learning_rate: float) -> None:
        group = optimiser.param_groups[0]
        group["lr"] = learning_rate
        optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        if distributed.is_initialized():
            _average_across_processes([parameter.grad for parameter in group["params"]])
        self.scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(group["params"], 1.0)
        self.scaler.step(optimiser)

    def _placed(self, module: Any) -> Any:
        return module.to(self.device, memory_format=torch.channels_last)

    def _parts(self) -> dict[str, Any]:
        return {
            "generator": self.generator,
            "averaged": self.averaged,
            "discriminators": self.discriminators,
            "generator_optimiser": self.optimisers[0],
            "discriminator_optimiser": self.optimisers[1],
            "scaler": self.scaler,
        }

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])


def _mixed_precision(device: torch.device) -> torch.dtype | None:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def _average_across_processes(gradients: list[Tensor]) -> None:
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    distributed.all_reduce(flat)
    flat /= distributed.get_world_size()
    for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(mean.view(gradient.shape))
