import os

import pytest
import torch
from hypothesis import settings
from samples import SHARED, RedCars, hazed, put, save, street
from typer.testing import CliRunner

from hazewatch.cli import app
from hazewatch.detection import loading
from hazewatch.detection.yolo_network import import_ultralytics
from hazewatch.errors import HazewatchError
from hazewatch.training.likeness import MOBILENET
from hazewatch.training.losses import pretrained

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, worker_id):
    """One for the whole run, so that its workers export each network only once."""
    own = tmp_path_factory.getbasetemp()
    os.environ["HAZEWATCH_CACHE"] = str((own if worker_id == "master" else own.parent) / "cache")


@pytest.fixture(scope="session", autouse=True)
def one_torch_thread():
    """Here and in child processes: the workers already fill the cores."""
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    def run(*arguments):
        return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)

    return run


@pytest.fixture
def red_cars(tmp_path, monkeypatch):
    """A --detector that loads as RedCars."""
    monkeypatch.setattr(loading, "_open", lambda *_: RedCars())
    return put(tmp_path / "red-cars.pt", "weights")


@pytest.fixture
def foggy_streets(tmp_path):
    """Twelve hazy frames in site/images, and the truth about them."""
    truth = {}
    for number in range(12):
        pixels, boxes = street(number, cars=number % 4)
        save(tmp_path / "site/images" / f"{number:02}.png", hazed(pixels))
        truth[f"{number:02}.png"] = [("car", box) for box in boxes]
    return tmp_path / "site/images", truth


@pytest.fixture(scope="session")
def data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public image sets in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def yolo():
    if not (path := SHARED / "detector/yolo11n.pt").exists():
        pytest.skip("needs ../shared/detector/yolo11n.pt")
    return path


@pytest.fixture(scope="session")
def detr():
    pytest.importorskip("transformers")
    try:
        return loading.locate_detector("facebook/detr-resnet-50")
    except loading.DownloadError:
        pytest.skip("facebook/detr-resnet-50 cannot be downloaded")


@pytest.fixture(scope="session")
def mobilenet():
    try:
        return pretrained(MOBILENET, "likeness")
    except HazewatchError:
        pytest.skip("MobileNetV3 cannot be downloaded")


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    """Makes an Ultralytics checkpoint whose random weights report many varied boxes."""

    def make(architecture):
        torch.manual_seed(0)
        model = import_ultralytics().YOLO(f"{architecture}.yaml").model.train()
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
                layer.weight.data.fill_(0.3)  # keeps rounding errors from growing layer by layer
        model(torch.rand(4, 3, 128, 128))
        for name, parameter in model.model[-1].named_parameters():
            if "cv3" in name and name.endswith(".2.bias") and parameter.numel() == 80:
                parameter.data.fill_(-1)
        path = tmp_path_factory.mktemp("models") / f"{architecture}.pt"
        torch.save({"model": model.eval(), "train_args": {"imgsz": 128}}, path)
        return path

    return make
