import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from samples import hazed, in_floats, on_each_device, scene
from torch.nn import functional as F

from hazewatch.dehazing.correction import Window
from hazewatch.dehazing.dehazer import open_dehazer
from hazewatch.dehazing.generator import Generator
from hazewatch.dehazing.layers import blur, luma
from hazewatch.dehazing.refinement import Corrected, Refinement
from hazewatch.dehazing.refiner import Refiner, conditions_of
from hazewatch.dehazing.weights import open_weights
from hazewatch.errors import HazewatchError
from hazewatch.frames.pixels import thumbnail_of


@pytest.fixture(scope="module")
def refine():
    refinement = Refinement(open_weights("detect"), "cpu")
    return lambda pixels, strength: refinement(
        [Corrected(pixels.copy(), cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), strength)]
    )[0]


@pytest.fixture(scope="module")
def refiner():
    return open_weights("detect").load().refiner


def test_an_untrained_refiner_only_pales_colours_at_any_size():
    image = torch.rand(2, 3, 37, 50)
    refined = Refiner()(image, image)
    assert torch.allclose(luma(refined), luma(image), atol=1e-6)
    assert torch.allclose(refined.diff(dim=1), 0.7 * image.diff(dim=1), atol=1e-6)


def test_the_first_waves_join_into_the_smooth_picture_that_they_were_split_from():
    refiner, places = Refiner(), torch.arange(64.0)
    picture = (torch.sin(places / 3)[:, None] * torch.cos(places / 2))[None, None]
    joined = F.pixel_shuffle(refiner.join(refiner.split(picture)), 4)
    assert torch.allclose(joined[..., 6:-6, 6:-6], picture[..., 4:-4, 4:-4], atol=0.08)


@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from([np.uint8, np.uint16]))
def test_refinement_equals_the_float_network_at_any_size(refine, refiner, width, height, dtype):
    level = np.iinfo(dtype).max // 255
    pixels = hazed(scene(width, width, height), 0.6).astype(dtype) * dtype(level)
    expected = in_floats(lambda image: refiner(image, image), pixels)
    assert np.abs(refine(pixels, 1) - expected).max() < level


def test_conditions_tell_the_gain_and_how_sharp_the_frame_is():
    torch.manual_seed(0)
    sharp = torch.rand(1, 3, 64, 64)
    soft = blur(blur(sharp, 3), 3)
    plain, amplified, softened = (
        conditions_of(gain * image, luma(image)).mean((0, 2, 3))
        for gain, image in ((1, sharp), (3, sharp), (1, soft))
    )
    assert (amplified - plain).tolist() == pytest.approx([0, 1.6, 1.6, 0, 0, 0], abs=0.1)
    assert (softened[4:] < plain[4:] - 1).all()


def test_a_flat_frame_has_no_detail_even_at_its_edges():
    black, grey = torch.zeros(1, 3, 32, 48), torch.full((1, 3, 32, 48), 0.7)
    assert torch.allclose(*(conditions_of(each, luma(each)) for each in (black, grey)), atol=0.01)


def test_the_feature_loss_sees_the_maps_that_refining_uses(refiner):
    """On any other path, nothing would stop that loss from driving them up without bound."""
    image, used = torch.rand(1, 3, 32, 32), []
    conditions = conditions_of(image, luma(image) / 3)
    with refiner.down[-1].register_forward_hook(lambda *call: used.append(call[-1])):
        refiner.refine(image, conditions)
    assert torch.equal(refiner.encode(image, conditions)[-1], used[0])


def test_the_whole_chain_equals_the_float_networks():
    hazy, dehazer = hazed(scene(), 0.3), open_dehazer("detect")
    assert dehazer.plan([thumbnail_of(hazy)])[0].strength == 1
    assert np.abs(dehazer(hazy) - in_floats(open_weights("detect").load(), hazy)).mean() < 1


@on_each_device
def test_frames_of_mixed_shapes_and_weather_come_out_together_as_they_do_alone(device, monkeypatch):
    monkeypatch.setattr("hazewatch.cuda._RECORD_AT", 8)  # so that a short batch is replayed
    frames = [hazed(scene(seed), 0.3) for seed in range(10)]
    frames[3:3] = [scene(), hazed(scene(width=96, height=128), 0.3)]
    dehazer = open_dehazer("detect", device)
    plans = dehazer.plan([thumbnail_of(frame) for frame in frames])
    together = dehazer.apply_all(plans, frames)
    assert [plan.strength > 0 for plan in plans] == [number != 3 for number in range(12)]
    for frame, dehazed in zip(frames, together, strict=True):
        assert cv2.absdiff(dehazed, dehazer(frame)).mean() < 0.2


def test_refinement_fades_in(refine):
    pixels = hazed(scene(), 0.5)
    none, half, full = (refine(pixels, each) - pixels.astype(int) for each in (0, 0.5, 1))
    assert not none.any() and np.abs(full).mean() > 10
    assert np.abs(half - full / 2).mean() < 0.5


def test_a_detector_sees_the_same_whether_a_frame_is_reduced_before_or_after(refine):
    large = cv2.GaussianBlur(hazed(scene(width=1920, height=1080), 0.5), (0, 0), 2)
    before = refine(cv2.resize(large, (640, 360)), 1)
    assert cv2.absdiff(cv2.resize(refine(large, 1), (640, 360)), before).mean() < 0.5


def test_tiles_are_refined_like_the_whole_frame_and_the_callers_pixels_stay():
    dehazer, hazy = open_dehazer("detect"), hazed(scene())
    [plan] = dehazer.plan([thumbnail_of(hazy)])
    halves = [dehazer.apply(plan, hazy[:, x : x + 80], Window(x, 0, 160, 120)) for x in (0, 80)]
    assert cv2.absdiff(np.hstack(halves), plan.correction.apply(hazy)).mean() > 5
    assert cv2.absdiff(np.hstack(halves), dehazer.apply(plan, hazy)).mean() < 2
    assert np.array_equal(hazy, hazed(scene()))


def test_weights_of_format_1_open_without_a_refiner():
    header = json.dumps({"format": 1, "preset": "luma", "width": 4, "texture": False})
    save_file(Generator("luma", 4).state_dict(), "old", {"hazewatch": header})
    assert open_weights("old").load().refiner is None


def save_without_adapting(path, version):
    stored = open_weights("detect").load().state_dict()
    stored = {name: tensor for name, tensor in stored.items() if ".adapt." not in name}
    header = {"format": version, "preset": "luma", "width": 16, "texture": True, "refined": True}
    save_file(stored, path, {"hazewatch": json.dumps(header)})
    return stored


def test_a_refiner_of_format_3_needs_the_layers_that_adapt():
    save_without_adapting("cut", 3)
    with pytest.raises(HazewatchError, match="cut: the tensors do not fit"):
        open_weights("cut").load()


def test_a_refiner_of_format_2_opens_whole_and_does_not_adapt():
    stored = save_without_adapting("old", 2)
    opened, image = open_weights("old").load(), torch.rand(1, 3, 32, 32)
    assert all(torch.equal(opened.state_dict()[name], stored[name]) for name in stored)
    assert torch.equal(opened.refiner(image, image), opened.refiner(image, image / 4))
