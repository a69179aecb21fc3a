import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hazewatch.scoring.labels.types import Labels
from hazewatch.training.spotter import Spotter, marks_of

CLASSES = ["bus", "car", "person"]


@given(st.floats(0, 0.9), st.floats(0, 0.9), st.floats(0.001, 0.1))
def test_a_mark_peaks_on_its_object_and_only_sought_classes_are_known(left, top, side):
    box = np.array([[left, top, left + side, top + side]])
    labels = Labels(box, ("car",), np.zeros(1, bool), relative=True)
    bus, car, person = marks_of(labels, {"car", "person"}, CLASSES, (640, 360))
    assert (bus < 0).all() and not person.any() and car.max() > 0.8
    row, column = np.unravel_index(car.argmax(), car.shape)
    centre = box.reshape(2, 2).mean(axis=0) * (640, 360)
    assert (4 * column + 2, 4 * row + 2) == pytest.approx(centre, abs=2.01)


def test_nothing_is_known_of_a_frame_without_labels():
    assert (marks_of(None, {"car"}, CLASSES, (64, 36)) < 0).all()


def gradients(refined_seed, marks):
    torch.manual_seed(refined_seed)
    refined = [torch.randn(2, 4, side, side, requires_grad=True) for side in (8, 4)]
    torch.manual_seed(0)
    spotter, clear = Spotter(8, 1), [torch.randn(2, 4, side, side) for side in (8, 4)]
    torch.nn.init.normal_(spotter[-1].weight)
    spotter.loss(refined, clear, marks).backward()
    return spotter[1].weight.grad, refined[0].grad


def test_the_spotter_judges_refined_frames_but_learns_from_clear_ones_alone():
    (learnt, judged), (learnt_again, _) = (gradients(n, torch.ones(2, 1, 8, 8)) for n in (1, 2))
    assert learnt.any() and judged.any()
    assert torch.equal(learnt, learnt_again)


def test_unknown_marks_teach_nothing():
    assert not any(each.any() for each in gradients(1, -torch.ones(2, 1, 8, 8)))
