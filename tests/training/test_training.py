import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
import torch
from samples import BUS, COMMAND, hazed, on_each_device, put, rows, save, scene, write_voc

import hazewatch
from hazewatch.dehazing.weights import open_weights
from hazewatch.errors import HazewatchError
from hazewatch.frames.decoding import read_frame
from hazewatch.training.batches import stacked, to_floats
from hazewatch.training.contrast import with_bold_objects
from hazewatch.training.gan import Gan
from hazewatch.training.losses import VggFeatures, detail_loss

SMALL = """[train]
clear = "clear"
width = 4
batch = 2
size = 64
validate_every = 5
losses = { perceptual = 0, style = 0 }
"""
USUAL_LOSSES_OFF = dict.fromkeys(
    ("adversarial", "perceptual", "style", "feature", "pixel", "smoothness"), 0
)


@pytest.fixture(autouse=True)
def project(tmp_path):
    for number in range(6):
        save(tmp_path / f"clear/{number}.png", scene(number))
        save(tmp_path / f"hazy/{number}.png", hazed(scene(number), 0.5))
    put(tmp_path / "hazewatch.toml", SMALL)


def train(**options):
    return hazewatch.train(config="hazewatch.toml", **options)


@on_each_device
@pytest.mark.parametrize("preset", ["fast", "luma", "paper"])
def test_training_on_pairs_learns_to_dehaze(tmp_path, preset, device):
    train(hazy="hazy", out="out", steps=60, preset=preset, learning_rate=0.01, device=device)
    history = rows(tmp_path / "out/losses.csv")
    assert float(history[-1]["psnr"]) > float(history[0]["psnr"]) + 3
    assert (tmp_path / "out/samples/000060.jpg").exists()
    raw, dehazed = hazewatch.evaluate("hazy", "clear", dehazer="out/dehazer.safetensors").rows
    assert dehazed["psnr"] > raw["psnr"] + 3


def test_hazy_frames_alone_teach_even_contrast(tmp_path):
    put(tmp_path / "hazewatch.toml", SMALL.replace("clear", "hazy"))
    train(out="out", steps=20, contrast=True, preset="luma", learning_rate=0.01)
    hazy = hazed(scene(9))
    assert hazewatch.Pipeline("out/dehazer.safetensors").dehaze(hazy).std() > 1.2 * hazy.std()


def test_all_four_of_the_papers_losses_are_reported(tmp_path):
    try:
        VggFeatures()
    except HazewatchError:
        pytest.skip("VGG16 cannot be downloaded")
    train(out="out", steps=2, preset="paper", losses={"pixel": 0})
    [row] = rows(tmp_path / "out/losses.csv")
    assert all(float(row[name]) > 0 for name in ("adversarial", "perceptual", "style", "feature"))
    assert "pixel" not in row


@on_each_device
def test_likeness_alone_teaches_dehazing(tmp_path, detr, device):
    options = {"losses": USUAL_LOSSES_OFF | {"likeness": 1}, "detector_size": 96}
    train(hazy="hazy", out="out", steps=30, learning_rate=0.01, device=device, **options)
    history = rows(tmp_path / "out/losses.csv")
    assert float(history[-1]["likeness"]) < 0.7 * float(history[0]["likeness"])


@on_each_device
def test_refining_trains_a_refiner_and_nothing_else(tmp_path, mobilenet, device):
    losses = {"likeness": 1, "pixel": 20}
    options = {"start": "view", "refine": True, "detector_size": 128, "losses": losses}
    train(out="out", steps=40, learning_rate=0.01, device=device, **options)
    *_, last = rows(tmp_path / "out/losses.csv")
    assert all(float(last[name]) > 0 for name in ("likeness", "pixel", "adversarial", "feature"))
    refined, view = (open_weights(name).load() for name in ("out/dehazer.safetensors", "view"))
    assert refined.refiner and all(
        map(torch.equal, view.parameters(), refined.parameters(), strict=False)
    )

    unseen = [(hazed(scene(seed)), with_bold_objects(scene(seed))) for seed in range(9, 13)]
    hazy, aim = (to_floats(stacked(side), "cpu") for side in zip(*unseen, strict=True))
    before, after = (
        detail_loss(each.eval()(hazy).clamp(0, 1), aim, torch.ones_like(aim[:, 0]))
        for each in (view, refined)
    )
    assert after < 0.8 * before


@on_each_device
def test_guidance_tunes_both_networks(tmp_path, detr, device):
    labels = write_voc(tmp_path / "voc", {f"{n}.png": [("car", (5, 5, 90, 90))] for n in range(6)})
    options = {"start": "detect", "losses": USUAL_LOSSES_OFF | {"guidance": 1}}
    with pytest.raises(HazewatchError, match="guidance loss needs --refine, and a set with"):
        train(refine=True, **options)
    put(tmp_path / "hazewatch.toml", SMALL.replace('clear = "clear"', ""))
    options |= {"sets": [{"clear": "clear", "annotations": labels}], "detector_size": 128}
    train(out="out", steps=2, refine=True, device=device, **options)
    tuned, start = (open_weights(name).load() for name in ("out/dehazer.safetensors", "detect"))
    for name in ("decoder.last.bias", "refiner.gains.bias"):  # biases have no weight decay
        assert (tuned.get_parameter(name) - start.get_parameter(name)).abs().max() > 1e-5


@pytest.mark.parametrize("options", [{}, {"start": "view", "size": 72}])
def test_refining_says_what_it_needs(options):
    with pytest.raises(HazewatchError, match="--refine needs"):
        train(refine=True, **options)


def test_a_checkpoint_with_other_layers_is_refused_with_a_way_on():
    train(out="out", steps=1)
    state = torch.load("out/checkpoint.pt")
    state["gan"]["generator"].popitem()
    torch.save(state, "out/checkpoint.pt")
    with pytest.raises(HazewatchError, match=r"other layers.*--start out/dehazer"):
        train(out="out", steps=1)


def test_a_checkpoint_is_not_blamed_for_a_full_gpu(monkeypatch):
    train(out="out", steps=1)
    monkeypatch.setattr(Gan, "load_state_dict", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(torch.OutOfMemoryError):
        train(out="out", steps=1)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    command = [*COMMAND, "train", "--steps", "25", "--device", "cpu", "--out", "broken"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as victim:
        while not (tmp_path / "broken/checkpoint.pt").exists() and victim.poll() is None:
            time.sleep(0.01)
        victim.kill()
    assert torch.load("broken/checkpoint.pt")["history"]["step"] < 25
    for out in ("broken", "whole"):
        train(out=out, steps=25, device="cpu")
    for name in ("dehazer.safetensors", "losses.csv"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_another_recipe_does_not_overwrite_a_run(tmp_path):
    train(out="out", steps=1)
    with pytest.raises(HazewatchError, match="other seed"):
        train(out="out", steps=1, seed=1)


def test_a_checkpoint_from_before_a_setting_existed_still_resumes(tmp_path):
    put(tmp_path / "hazewatch.toml", SMALL.replace('clear = "clear"', ""))

    def run(dusk):
        return train(out="out", steps=1, sets=[{"clear": "clear", "dusk": dusk}])

    run(0)
    with pytest.raises(HazewatchError, match=r"other sets\.dusk:"):
        run(0.5)
    state = torch.load("out/checkpoint.pt")
    del state["recipe"]["sets.dusk"]
    torch.save(state, "out/checkpoint.pt")
    assert run(0).totals["steps"] == 1


def test_fine_tuning_starts_from_shipped_weights():
    train(out="out", minutes=0.005, start="view", learning_rate=1e-6)
    tuned, shipped = (open_weights(name).load() for name in ("out/dehazer.safetensors", "view"))
    gaps = [
        (a - b).abs().max() for a, b in zip(tuned.parameters(), shipped.parameters(), strict=True)
    ]
    assert 0 < max(gaps) < 1e-3


def test_an_unreadable_image_is_named_and_the_rest_train(cli, tmp_path):
    put(tmp_path / "clear/broken.jpg", "")
    result = cli("train", "--steps", 1)
    assert result.exit_code == 3 and "broken.jpg: the file is empty" in result.stderr
    assert any(tmp_path.glob("runs/train/*/dehazer.safetensors"))


def test_two_processes_train_together_under_torchrun(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = ["train", "--steps", "5", "--device", "cpu", "--out", "two"]
    subprocess.run([*launch, "-m", "hazewatch", *options], check=True, timeout=120)
    train(out="one", steps=5, device="cpu")
    [two], [one] = (rows(tmp_path / out / "losses.csv") for out in ("two", "one"))
    assert two["step"] == "5"
    assert two["psnr"] != one["psnr"]  # the second process's batches had their say


def test_fitting_to_a_site_reports_before_and_after(foggy_streets, untrained, tmp_path):
    images, truth = foggy_streets
    labels = write_voc(tmp_path / "voc", {name: [("0", (5, 5, 60, 60))] for name in truth})
    options = {"steps": 3, "detector_size": 64, "out": "out", "annotations": labels}
    summary = hazewatch.train(hazy=images, detector=untrained("yolo11n"), **options)
    assert [variant.name for variant in summary.comparison.variants] == ["before", "tuned"]
    assert summary.comparison.frames == 2
    assert float(rows(tmp_path / "out/losses.csv")[0]["detector"]) > 0


def test_retention_holds_the_scores_of_unlabelled_classes(tmp_path, yolo, monkeypatch):
    monkeypatch.setattr("hazewatch.jobs.train.compare_on_held_back", Mock(return_value=None))
    for number in range(3):
        save(tmp_path / f"site/{number}.jpg", hazed(read_frame(BUS, 256).pixels))
    labels = write_voc(
        tmp_path / "voc", {f"{n}.jpg": [("person", (5, 99, 60, 220))] for n in range(3)}
    )
    options = {"hazy": "site", "annotations": labels, "detector": yolo, "detector_size": 128}
    options |= {"steps": 12, "validate_every": 6, "detector_batch": 1, "learning_rate": 1e-3}

    def drift(out, **losses):
        hazewatch.train(out=out, losses=losses, **options)
        return float(rows(tmp_path / out / "losses.csv")[-1]["retention"])

    assert drift("held") < 0.5 * drift("free", retention=0)
