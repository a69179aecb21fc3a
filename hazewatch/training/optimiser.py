"""The generator's optimiser."""

from typing import Any

import torch
from torch import Tensor, nn


class MuonWithAdam(torch.optim.Adam):
    """Muon for kernels and matrices, and Adam for biases, at one learning rate.

    On these small networks, Muon reaches in hundreds of steps what Adam does in thousands.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__(network.parameters(), betas=(0.9, 0.99))
        self._kernels = [each for each in network.parameters() if each.ndim > 1]
        self._muon = torch.optim.Muon(
            [_as_matrix(kernel.data) for kernel in self._kernels],
            weight_decay=0.05,
            momentum=0.9,
            adjust_lr_fn="match_rms_adamw",
        )

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        [group] = self._muon.param_groups
        group["lr"] = self.param_groups[0]["lr"]
        for kernel, matrix in zip(self._kernels, group["params"], strict=True):
            assert kernel.grad is not None
            matrix.grad, kernel.grad = _as_matrix(kernel.grad), None  # so that Adam skips it
        self._muon.step()
        super().step()

    def state_dict(self) -> dict[str, Any]:
        return {"adam": super().state_dict(), "muon": self._muon.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict["adam"])
        self._muon.load_state_dict(state_dict["muon"])


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view, not a copy, of a channels-last kernel: torch's Muon takes only matrices."""
    return kernel.movedim(1, -1).view(len(kernel), -1)
