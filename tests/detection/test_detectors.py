import socket
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from samples import BUS, hazy_folder, on_each_device, put, rows, scene

import hazewatch
from hazewatch.detection import loading
from hazewatch.detection.loading import open_detector
from hazewatch.detection.yolo import Yolo
from hazewatch.detection.yolo_network import Candidates, load_yolo
from hazewatch.errors import HazewatchError
from hazewatch.frames.decoding import read_frame


@pytest.mark.parametrize("architecture", ["yolo11n", "yolov9t", "yolo11n-obb", "yolo26n"])
def test_each_head_gives_stock_ultralytics_boxes(untrained, architecture):
    path = untrained(architecture)
    frame = np.random.default_rng(0).integers(255, size=(90, 128, 3), dtype=np.uint8)
    [stock] = load_yolo(path).predict(frame[..., ::-1].copy(), conf=0.05, imgsz=128, verbose=False)
    detector = open_detector(path)
    [ours] = detector([frame], 0.05, range(80))
    theirs = (stock.boxes if stock.obb is None else stock.obb).cpu().numpy()
    assert isinstance(detector, Yolo)
    assert (ours.corners is not None) == (stock.obb is not None)
    assert ours.confidences[0] == pytest.approx(theirs.conf[0], abs=0.01)
    for box in theirs.xyxy[:3].clip(0, [128, 90, 128, 90]):
        assert np.abs(ours.boxes - box).max(axis=1).min() < 3


@pytest.mark.parametrize("architecture", ["yolo11n", "yolo11n-obb"])
@pytest.mark.parametrize("share", [0, 0.05, 1])
def test_both_shortcuts_give_the_whole_heads_rows(untrained, architecture, share):
    pixels = torch.randint(255, (2, 64, 96, 3), generator=torch.manual_seed(0), dtype=torch.uint8)
    with torch.no_grad():
        whole = load_yolo(untrained(architecture)).model.eval()(pixels.permute(0, 3, 1, 2) / 255)[0]
        best = whole[:, 4:84].amax((0, 1))
        least = best.quantile(1 - share) + (1e-3 if share == 0 else -1e-4)
        network = Candidates(load_yolo(untrained(architecture)))
        kept, selected = network(pixels, least), network.select(network.dense(pixels), least)
    wanted = best >= least
    assert torch.allclose(selected, whole[..., wanted], atol=0.01)
    assert kept.shape[2] <= wanted.sum() + 3  # each level always has its first cell
    assert torch.allclose(
        kept[..., kept[:, 4:84].amax((0, 1)) >= least], whole[..., wanted], atol=0.01
    )


@pytest.mark.cuda
@pytest.mark.parametrize("architecture", ["yolo11n", "yolov9t", "yolo11n-obb", "yolo26n"])
def test_a_replayed_graph_gives_what_the_network_does(untrained, architecture, monkeypatch):
    monkeypatch.setattr("hazewatch.cuda._RECORD_AT", 1)
    shapes = [(64, 96, 3), (96, 64, 3)]
    frames = [
        np.random.default_rng(n).integers(255, size=shapes[n % 2], dtype="u1") for n in range(4)
    ]
    detector = Yolo(untrained(architecture), "cuda", 96)
    first, *_, last = ([detector([f], 0.05, range(80))[0] for f in frames] for _ in range(3))
    assert not np.array_equal(first[0].confidences, first[2].confidences)
    for run, replayed in zip(first, last, strict=True):
        assert replayed.boxes == pytest.approx(run.boxes, abs=0.01)


@on_each_device
def test_another_kind_of_model_runs_through_ultralytics_itself(untrained, device):
    detector = open_detector(untrained("yolov8n-worldv2"), device)
    [objects] = detector([scene()], 0.001, range(80))
    assert not isinstance(detector, Yolo)
    assert (objects.boxes[:, 2] <= 160).all() and len(detector.classes) == 80


@on_each_device
def test_a_frames_boxes_do_not_depend_on_its_batch(yolo, device):
    bus, detector = read_frame(BUS).pixels, open_detector(yolo, device)
    [alone] = detector([bus], 0.5, range(80))
    together = detector([scene(), bus, cv2.flip(bus, 1)], 0.5, range(80))[1]
    assert {"bus", "person"} <= set(alone.classes)
    assert together.classes == alone.classes
    assert together.boxes == pytest.approx(alone.boxes, abs=1)


@on_each_device
def test_a_hugging_face_detector_finds_the_bus(detr, device):
    pipeline = hazewatch.Pipeline("none", detr, conf=0.9, classes=["Bus"], size=480, device=device)
    objects = pipeline.detect(BUS)
    assert objects.classes == ("bus",)
    assert objects.boxes[0] == pytest.approx([15, 230, 805, 745], abs=40)


def test_a_detector_out_of_reach_is_never_swapped(cli, tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr(loading, "ULTRALYTICS_RELEASE", address)
        result = cli("detect", hazy_folder(tmp_path / "in"))
    assert result.exit_code == 1
    assert "yolo11n.pt" in result.stderr and "--detector PATH" in result.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("name", ["yolov5n.pt", "o'hare.pt"])
def test_a_files_name_never_makes_ultralytics_load_another(untrained, name):
    path = untrained("yolo11n-obb").copy(name)
    for other in ("yolov5nu.pt", "ohare.pt"):
        put(Path(other), "junk")
    assert load_yolo(path).task == "obb"


def test_a_file_that_is_no_model_is_named(tmp_path):
    with pytest.raises(HazewatchError, match=r"junk\.pt: Ultralytics cannot load"):
        open_detector(put(tmp_path / "junk.pt", "junk"))


def test_oriented_boxes_reach_the_csv_and_yolo_labels(untrained, tmp_path):
    options = {"detector": untrained("yolo11n-obb"), "conf": 0.05, "yolo": True, "tile": True}
    hazewatch.detect(hazy_folder(tmp_path / "in", 1), out="out", **options)
    assert len(rows(tmp_path / "out/detections.csv")[0]["corners"].split()) == 8
    assert len((tmp_path / "out/labels/0000.txt").read_text().splitlines()[0].split()) == 9
