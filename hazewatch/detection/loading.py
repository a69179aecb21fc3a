"""From a detector's name to its files, and from those to a Detector."""

import difflib
import hashlib
import re
from functools import lru_cache
from pathlib import Path
lazy import urllib.request

lazy from huggingface_hub import constants, snapshot_download, try_to_load_from_cache

from hazewatch.detection.detections import Detector, class_key
from hazewatch.detection.yolo import OtherHead, Yolo
from hazewatch.errors import HazewatchError, UsageError
from hazewatch.files import cache_folder, sha256, write_whole
from hazewatch.settings import MODEL_SUFFIXES, Device
lazy from hazewatch.detection.hub import Hub
lazy from hazewatch.detection.stock import Stock

ULTRALYTICS_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_HUB_FILES = ["config.json", "preprocessor_config.json", "*.safetensors"]


class DownloadError(HazewatchError):
    """The detector is not on disk, and cannot be fetched."""


def locate_detector(name: str) -> Path:
    """The model's file or folder, downloaded if this is its first use."""
    if Path(name).exists():
        return Path(name)
    if re.fullmatch(r"(yolo|rtdetr)[\w-]*(\.pt)?", name):
        return _download_ultralytics(name.removesuffix(".pt") + ".pt")
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and not name.endswith(MODEL_SUFFIXES):
        return _download_hub(name)
    raise HazewatchError(
        f"{name}: no such file; --detector takes a model file, an Ultralytics name such as "
        "yolo11n.pt, or a Hugging Face id such as facebook/detr-resnet-50"
    )


def detector_fingerprint(path: Path) -> str:
    if path.is_file():
        return sha256(path)
    parts = sorted(file for file in path.iterdir() if file.is_file())
    return hashlib.sha256("".join(map(sha256, parts)).encode()).hexdigest()


def is_hub_model(path: Path) -> bool:
    return (path / "config.json").is_file()


def open_detector(path: Path, device: Device = "auto", size: int | None = None) -> Detector:
    return _open(path.absolute(), detector_fingerprint(path), device, size)


@lru_cache(maxsize=1)
def _open(path: Path, fingerprint: str, device: Device, size: int | None) -> Detector:
    """The fingerprint is there so that a changed file is loaded again."""
    if is_hub_model(path):
        return Hub(path, device, size)
    if path.suffix == ".pt":
        try:
            return Yolo(path, device, size)
        except OtherHead:
            pass

    return Stock(path, device, size)


def class_indices(detector: Detector, classes: tuple[str, ...] | None) -> list[int]:
    """The detector's numbers for these class keys; with None, for every class that it has."""
    keys = [class_key(name) for name in detector.classes]
    for name in classes or ():
        if name not in keys:
            close = difflib.get_close_matches(name, keys, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"it has {', '.join(keys)}"
            raise UsageError(f"--classes: the detector has no class '{name}'; {hint}")
    return [index for index, key in enumerate(keys) if key != "n/a" and key in (classes or keys)]


def parse_classes(classes: str | None) -> tuple[str, ...] | None:
    return tuple(sorted({class_key(name) for name in (classes or "").split(",")} - {""})) or None


def limit_hub_timeout() -> None:
    """To a day. Some mirrors set it to decades, which overflows in httpcore2 2.19."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)


def _download_ultralytics(name: str) -> Path:
    target = cache_folder() / name
    if not target.exists():
        # Ultralytics' own downloader retries for minutes when there is no network.
        try:
            with urllib.request.urlopen(f"{ULTRALYTICS_RELEASE}/{name}", timeout=10) as response:
                content = response.read()
        except OSError as error:
            raise DownloadError(
                f"{name}: cannot download it ({getattr(error, 'reason', error)}); fetch it from "
                "Ultralytics and pass --detector PATH, or pass --detector facebook/detr-resnet-50"
            ) from error
        write_whole(target, content)
    return target


def _download_hub(name: str) -> Path:
    # A copy on disk wins, so that a cron job needs no network and its detector never changes.
    cached = [try_to_load_from_cache(name, file) for file in (*_HUB_FILES[:2], "model.safetensors")]
    if all(isinstance(file, str) for file in cached):
        return Path(str(cached[0])).parent
    limit_hub_timeout()
    try:
        return Path(snapshot_download(name, allow_patterns=_HUB_FILES))
    except (OSError, ValueError) as error:
        raise DownloadError(
            f"{name}: not a file, and cannot be downloaded from Hugging Face; "
            "check the id and the network, or pass the folder of a saved model"
        ) from error
