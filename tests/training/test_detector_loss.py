import pytest
import torch

from hazewatch.frames.decoding import read_frame
from hazewatch.scoring.labels.types import Labels
from hazewatch.training.batches import stacked, to_floats
from hazewatch.training.detector_loss import open_detector_loss
from hazewatch.training.truth import Truth

CPU = torch.device("cpu")


@pytest.fixture(scope="module", params=["yolo", "detr"])
def loss(request):
    return open_detector_loss(request.getfixturevalue(request.param), CPU)


@pytest.fixture
def cars(data):
    pixels = read_frame(data / "clear-traffic/images/0000f77c-6257be58.jpg").pixels[96:288]
    return to_floats(stacked([pixels]), CPU)


def without_any(*labelled):
    return Truth(Labels.of([], "test"), frozenset(labelled))


def test_an_unlabelled_class_is_no_false_alarm(loss, cars):
    ignored, counted = (
        loss(cars, cars, frame) for frame in (without_any("giraffe"), without_any("giraffe", "car"))
    )
    assert ignored["detector"] < 0.02 * counted["detector"]
    assert ignored["retention"] == pytest.approx(0, abs=1e-4)


def test_retention_asks_for_the_contrast_of_a_faded_unlabelled_class(loss, cars):
    contrast = torch.tensor(0.04, requires_grad=True)
    faded = torch.lerp(torch.tensor(0.7), cars, contrast)
    cost = loss(faded, cars, without_any("giraffe"))["retention"]
    cost.backward()
    assert cost > 0.2 and contrast.grad < 0
