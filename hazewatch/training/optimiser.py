"""The generator's optimiser."""

from typing import Any

import torch
from torch import Tensor, nn


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose steps are made orthogonal (Jordan et al. 2024), at Adam's scale.

    torch's own works in bf16, which takes about ten times as long on a CPU that must emulate it.
    """

    def __init__(self, matrices: list[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": 0.05, "momentum": 0.9})

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        [group] = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        for matrix in group["params"]:
            mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            ahead = matrix.grad.lerp(mean.lerp_(matrix.grad, 1 - momentum), momentum)
            matrix.mul_(1 - rate * group["weight_decay"])
            matrix.sub_(_orthogonalised(ahead), alpha=0.2 * rate * max(matrix.shape) ** 0.5)


class MuonWithAdam(torch.optim.Adam):
    """Muon for kernels and matrices, and Adam for biases, at one learning rate.

    On these small networks, Muon reaches in hundreds of steps what Adam does in thousands.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__(network.parameters(), betas=(0.9, 0.99))
        self._kernels = [each for each in network.parameters() if each.ndim > 1]
        self._muon = Muon([_as_matrix(kernel.data) for kernel in self._kernels])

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


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton–Schulz steps, which bring the singular values near to 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view, not a copy, of a channels-last kernel."""
    return kernel.movedim(1, -1).view(len(kernel), -1)
