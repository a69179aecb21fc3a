import pytest
import torch

from hazewatch.training.optimiser import Muon


def torchs(matrix):
    return torch.optim.Muon([matrix], 0.01, 0.05, 0.9, adjust_lr_fn="match_rms_adamw")


def descend(optimiser, gradients):
    [group] = optimiser.param_groups
    group["lr"] = 0.01
    for gradient in gradients:
        group["params"][0].grad = gradient
        optimiser.step()


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_carries_on_from_torchs_own_and_takes_the_same_steps(shape):
    torch.manual_seed(0)
    matrix, gradients = torch.randn(shape), torch.randn(6, *shape)
    descend(theirs := torchs(matrix), gradients[:3])
    torch.save(theirs.state_dict(), "state.pt")
    start, twin = matrix.clone(), matrix.clone()
    ours = Muon([twin])
    ours.load_state_dict(torch.load("state.pt"))
    for optimiser in (ours, theirs):
        descend(optimiser, gradients[3:])
    assert (twin - matrix).norm() < 0.03 * (matrix - start).norm()


def test_a_silent_layer_stays_finite():
    descend(Muon([matrix := torch.zeros(4, 4)]), torch.zeros(1, 4, 4))
    assert not matrix.any()
