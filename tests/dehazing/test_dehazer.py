from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch
from samples import hazed, in_floats, on_each_device, scene

from hazewatch.dehazing.correction import Correction
from hazewatch.dehazing.dehazer import Plan, open_dehazer
from hazewatch.dehazing.generator import Generator
from hazewatch.dehazing.haze_index import judge_haze
from hazewatch.dehazing.smoothing import Smoother
from hazewatch.dehazing.weights import open_weights, save_weights
from hazewatch.frames.pixels import thumbnail_of
from hazewatch.scoring.quality import psnr
from hazewatch.settings import SHIPPED_WEIGHTS


@on_each_device
@pytest.mark.parametrize("name", SHIPPED_WEIGHTS)
def test_the_fast_path_is_within_two_levels_of_the_float_network(name, device, monkeypatch):
    monkeypatch.setattr("hazewatch.cuda._RECORD_AT", 3)
    hazy = cv2.GaussianBlur(hazed(scene(width=512, height=400)), (0, 0), 2)
    reference = in_floats(open_weights(name).load(), hazy)
    dehazer = open_dehazer(name, device)
    for seed in range(1, 4):  # after which a GPU replays a graph
        dehazer(hazed(scene(seed, width=512, height=400), 0.2))
    assert np.abs(dehazer(hazy) - reference).mean() < 2
    assert np.abs(hazy - reference).mean() > 20


def test_the_paper_preset_has_no_seams_between_tiles(tmp_path):
    torch.manual_seed(0)
    generator = Generator("paper", 2)
    for parameter in generator.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    save_weights(generator, tmp_path / "paper.safetensors")
    hazy = hazed(scene(width=704, height=576))
    reference = in_floats(generator, hazy)
    assert np.abs(open_dehazer("paper.safetensors")(hazy) - reference).max() < 1
    assert np.abs(hazy - reference).mean() > 2


@pytest.mark.parametrize("name", [*SHIPPED_WEIGHTS, "dark-channel"])
@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_each_dehazer_brings_a_frame_nearer_the_clear_one(name, dtype, scale):
    clear, hazy = (each.astype(dtype) * dtype(scale) for each in (scene(), hazed(scene())))
    assert psnr(open_dehazer(name)(hazy), clear) > psnr(hazy, clear) + 2


def test_clahe_raises_local_contrast_alike_in_8_and_16_bits():
    hazy = hazed(cv2.GaussianBlur(scene(width=640, height=480), (0, 0), 8))
    clahe = open_dehazer("clahe")
    assert clahe(hazy).std() > 1.3 * hazy.std()
    assert np.abs(clahe(hazy * np.uint16(257)) / 257 - clahe(hazy)).max() < 1


@pytest.mark.parametrize("name", ["view", "detect"])
def test_clear_dark_and_blank_frames_pass_through(name):
    night = np.random.default_rng(0).integers(0, 25, (120, 160, 3), np.uint8)
    for pixels in (scene(), night, np.zeros_like(night), np.full_like(night, 255)):
        assert np.array_equal(open_dehazer(name)(pixels), pixels)
    assert judge_haze(thumbnail_of(night)).index is None


def test_infrared_gains_no_colour():
    infrared = np.dstack([hazed(scene())[..., 1]] * 3)
    dehazed = open_dehazer("view")(infrared)
    assert dehazed.std() > infrared.std()
    assert np.ptp(dehazed, axis=2).max() == 0


def test_the_index_rises_with_haze_and_correction_fades_in():
    frames = [hazed(scene(), transmission) for transmission in np.linspace(1, 0.2, 161)]
    indices = [judge_haze(thumbnail_of(frame)).index for frame in frames[::10]]
    assert indices == sorted(indices) and indices[0] < 0.3 and indices[-1] > 0.8
    dehazer = open_dehazer("view")
    assert max(cv2.absdiff(a, b).mean() for a, b in pairwise(map(dehazer, frames))) < 6


def test_smoothing_damps_a_change_but_not_across_a_cut():
    def plan(gain):
        return Plan(0.8, 1, Correction(np.full((2, 2, 3), gain, "f4"), np.zeros((2, 2, 3), "f4")))

    smooth, shot, other_shot = Smoother(), thumbnail_of(scene(0)), thumbnail_of(scene(1))
    smooth(plan(2), shot, 0)
    assert smooth(plan(3), shot, 0.04).correction.gain.max() < 2.1
    assert smooth(plan(5), other_shot, 0.08).correction.gain.min() == 5


def test_threads_can_export_different_networks_at_once(tmp_path, monkeypatch):
    hazy, names = hazed(scene()), ["view", "aerial"]
    expected = [open_dehazer(name, "cpu")(hazy) for name in names]
    monkeypatch.setenv("HAZEWATCH_CACHE", str(tmp_path / "empty"))
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: open_dehazer(name, "cpu")(hazy), names))
    assert np.array_equal(results, expected)
    assert len(list(tmp_path.glob("empty/*.xml"))) == 2
