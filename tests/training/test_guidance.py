import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import BUS, hazed

from hazewatch.frames.decoding import read_frame
from hazewatch.scoring.labels.types import Labels
from hazewatch.training.batches import stacked, to_floats
from hazewatch.training.guidance import Guidance, evened
from hazewatch.training.queries import set_loss
from hazewatch.training.truth import Targets, Truth

BOXES = torch.tensor([[0.2, 0.2, 0.1, 0.1], [0.7, 0.7, 0.2, 0.2]])
BOTH = torch.tensor([True, True])


def test_queries_cost_nothing_when_right_in_any_order():
    targets = Targets(BOXES, torch.tensor([0, 1]), BOTH)
    assert set_loss(torch.eye(2).flip(0), BOXES.flip(0), targets) == pytest.approx(0, abs=1e-5)
    assert set_loss(torch.eye(2), BOXES.flip(0), targets) > 1


@given(st.floats(0, 0.9))
def test_a_missed_object_costs_its_weight_within_a_bound(chance):
    chances, targets = torch.tensor([[chance, 0]]), Targets(BOXES[:1], torch.tensor([0]), BOTH)
    cost = set_loss(chances, BOXES[:1], targets)
    assert 0.1 < cost <= 2.5
    assert set_loss(chances, BOXES[:1], targets, 2) == pytest.approx(2 * cost)


@given(st.floats(2, 1e6))
def test_no_frame_outweighs_the_others(outlier):
    lengths = torch.tensor([0, 1, 1, outlier]).view(4, 1, 1, 1)
    assert evened(lengths).flatten().tolist() == pytest.approx([0, 1, 1, 1])


def test_a_step_against_the_gradient_helps_detr_to_see_through_fog(detr):
    hazy = to_floats(stacked([hazed(read_frame(BUS).pixels[::6, ::6], 0.08)]), "cpu")
    bus = Labels(np.array([[0.02, 0.21, 0.99, 0.69]]), ("bus",), np.array([False]), relative=True)
    guidance, truths = Guidance(), [Truth(bus, frozenset(["bus"]))]
    before = guidance(hazy.requires_grad_(), truths)
    before.backward()
    assert hazy.grad.norm() == pytest.approx(1, abs=0.01)
    assert guidance(hazy - 0.03 * hazy.grad, truths) < 0.8 * before
