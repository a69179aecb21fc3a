import numpy as np
import pytest
import torch
from samples import hazed, save, scene, street

from hazewatch.detection.hub import load_hub_model
from hazewatch.scoring.labels.types import Labels
from hazewatch.training.batches import stacked, to_floats
from hazewatch.training.datasets import Scene, cached_loader
from hazewatch.training.frames import twin_frames
from hazewatch.training.likeness import DetrFeatures, MobileFeatures, distance_loss, likeness_loss

CPU = torch.device("cpu")


def test_places_count_by_their_emphasis():
    clear = torch.tensor([[[[1.0, 1.0]], [[0.0, 0.0]]]])
    dehazed = torch.tensor([[[[5.0, 0.0]], [[0.0, 1.0]]]])  # parallel, then at a right angle
    assert likeness_loss([dehazed], [clear], torch.tensor([[[3.0, 1.0]]])) == pytest.approx(1 / 4)


def test_the_distance_counts_faint_features_by_their_emphasis():
    clear, refined = torch.full((1, 4, 1, 2), 2.0), torch.tensor([2.0, 1.0]).expand(1, 4, 1, 2)
    emphasis = torch.tensor([[[3.0, 1.0]]])
    assert distance_loss([refined], [clear], emphasis) == pytest.approx(1 / 8 / 4)


def test_the_folded_backbone_gives_detrs_own_maps(detr):
    features, image = DetrFeatures(), to_floats(stacked([hazed(scene())]), CPU)
    backbone = load_hub_model(detr)[0].model.backbone.model
    expected = backbone(features.normalise(image))[1:3]
    for ours, theirs in zip(features(image), expected, strict=True):
        assert torch.allclose(ours, theirs, atol=1e-3)


def test_the_quickened_mobilenet_gives_its_own_maps(mobilenet):
    features, image = MobileFeatures(), to_floats(stacked([hazed(scene())]), CPU)
    expected = mobilenet.forward_intermediates(features.normalise(image))[1][2:4]
    for ours, theirs in zip(features(image), expected, strict=True):
        assert torch.allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_the_emphasis_follows_the_objects_through_crop_and_mirror(tmp_path, seed):
    pixels, boxes = street(cars=1)
    labels = Labels(np.divide(boxes, [160, 120] * 2), ("car",), np.zeros(1, bool), relative=True)
    road = Scene(save(tmp_path / "road.png", pixels), None, labels)
    random = np.random.default_rng(seed)
    hazy, clear, emphasis = twin_frames(
        road, True, cached_loader([], 256), (256, 160), "ground", random
    )
    places = np.argwhere((clear == (230, 20, 20)).all(axis=2)) / clear.shape[:2]
    assert len(places) and emphasis[*(places * emphasis.shape).astype(int).T].min() == 1
    assert emphasis.mean() < 0.7
    assert hazy.shape == clear.shape and hazy.std() < clear.std()
