"""`hazewatch train`."""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import distributed

from hazewatch.archive.folder import claimed, default_out, write_run
from hazewatch.dehazing.constants import REFINER_STRIDE
from hazewatch.dehazing.generator import Generator
from hazewatch.dehazing.refiner import Refiner
from hazewatch.dehazing.weights import open_weights
from hazewatch.detection.loading import detector_fingerprint, locate_detector
from hazewatch.errors import FrameError, HazewatchError, UsageError
from hazewatch.files import sha256
from hazewatch.reports.tables import write_map
from hazewatch.runtime import choose_device
from hazewatch.scoring.labels.locating import require_labels
from hazewatch.settings import TrainingSet, TrainSettings
from hazewatch.training.batches import Batches
from hazewatch.training.datasets import Dataset, open_dataset
from hazewatch.training.detector_loss import open_detector_loss
from hazewatch.training.gan import Gan
from hazewatch.training.loop import History, run_training
from hazewatch.training.refining import RefiningGan
from hazewatch.training.site import compare_on_held_back
from hazewatch.watching import Summary, Watcher

_FREE_TO_CHANGE = {"out", "quiet", "json", "device", "clear", "hazy", "annotations"}


def run(settings: TrainSettings, watcher: Watcher) -> Summary:
    settings = _completed(settings, watcher)
    source = settings.sets[0].clear or settings.sets[0].hazy or Path()
    summary = Summary("train", settings.out or default_out("train", source))
    with _process_group(settings) as (device, rank), contextlib.ExitStack() as stack:
        if rank == 0:
            stack.enter_context(claimed(summary.out, "train", source))
        else:
            watcher = Watcher()
        skipped: list[FrameError] = []
        datasets = [open_dataset(each, summary.out, skipped) for each in settings.sets]
        for error in skipped:
            watcher.problem(str(error))
        summary.failed = len(skipped)
        detector = locate_detector(settings.detector) if settings.detector else None
        detector_loss = open_detector_loss(detector, device) if detector else None
        for dataset in datasets:
            if (
                detector_loss
                and dataset.classes
                and dataset.classes.isdisjoint(detector_loss.classes)
            ):
                raise HazewatchError(
                    f"{dataset.settings.annotations}: the detector has none of its classes "
                    f"({', '.join(sorted(dataset.classes))})"
                )
        start = open_weights(settings.start) if settings.start else None
        fingerprints = {"start": sha256(start.path)} if start else {}
        fingerprints |= {"detector": detector_fingerprint(detector)} if detector else {}
        torch.manual_seed(settings.seed)
        generator = (
            start.load() if start else Generator(settings.preset, settings.width, settings.texture)
        )
        if settings.refine:
            generator.refiner = generator.refiner or Refiner()

        def on_step(history: History, done: float, losses: dict[str, float]) -> None:
            detail = " ".join(f"{name[:6]} {value:.3f}" for name, value in losses.items())
            watcher.progress("Training", done, 1, f"step {history.step}: {detail}")
            if not history.recent:
                watcher.note(", ".join(f"{k} {v:.5g}" for k, v in history.rows[-1].items()))

        history = run_training(
            (RefiningGan if settings.refine else Gan)(generator, settings, device, detector_loss),
            Batches(datasets, settings),
            summary.out,
            _recipe(settings, datasets) | fingerprints,
            on_step,
        )
        if rank:
            return summary
        weights = summary.out / "dehazer.safetensors"
        summary.totals = {"steps": history.step, "seconds": round(history.seconds)}
        if "psnr" in history.rows[-1]:
            summary.totals["validation_psnr"] = round(history.rows[-1]["psnr"], 2)
        if detector and (comparison := compare_on_held_back(datasets, detector, settings, weights)):
            summary.comparison = comparison
            write_map(comparison, summary.out)
        write_run(summary, settings, fingerprints | {"dehazer": sha256(weights)})
        watcher.note(f"Use it with --dehazer {weights}")
    return summary


def _completed(settings: TrainSettings, watcher: Watcher) -> TrainSettings:
    """With the folders of the command line as the one set, and the defaults that follow from it."""
    sets, start = settings.sets, settings.start
    if folder := settings.hazy or settings.clear:
        annotations = settings.annotations
        if settings.detector:
            annotations = require_labels(folder, annotations).path
            watcher.note(f"Labels: {annotations}")
            start = start or "detect"
        elif annotations:
            raise UsageError("--annotations is for tuning to a detector: add --detector")
        sets = (TrainingSet(clear=settings.clear, hazy=settings.hazy, annotations=annotations),)
    if settings.detector and not any(each.annotations for each in sets):
        raise UsageError("--detector needs labelled frames: pass --hazy DIR and --annotations PATH")
    if not (settings.detector or any(map(settings.gives_pairs, sets))):
        raise UsageError(
            "train needs --clear DIR, or --hazy DIR with --detector: "
            "pass it, or set it in hazewatch.toml"
        )
    if settings.losses.guidance and not (settings.refine and any(s.annotations for s in sets)):
        raise UsageError("the guidance loss needs --refine, and a set with annotations")
    if settings.refine:
        _check_refining(settings)
    return dataclasses.replace(settings, sets=sets, start=start)


def _check_refining(settings: TrainSettings) -> None:
    if settings.detector or not settings.start or open_weights(settings.start).preset == "paper":
        raise UsageError("--refine needs --start with fast or luma weights, and no --detector")
    if settings.size % REFINER_STRIDE or 2 * settings.size > settings.detector_size:
        raise UsageError(
            f"--refine needs a --size that is a multiple of {REFINER_STRIDE}, "
            "up to half of --detector-size"
        )


def _recipe(settings: TrainSettings, datasets: list[Dataset]) -> dict[str, str]:
    """What a checkpoint must share with a run that resumes it.

    Each setting has its own entry, so that one added by an upgrade does not stop a resume.
    """
    options = dataclasses.asdict(settings)
    losses, sets = options.pop("losses"), options.pop("sets")
    options |= {f"losses.{name}": weight for name, weight in losses.items()}
    options |= {f"sets.{name}": [each[name] for each in sets] for name in sets[0]}
    recipe = {k: repr(v) for k, v in options.items() if k.split(".")[-1] not in _FREE_TO_CHANGE}
    files = [
        (path.name, path.stat().st_size)
        for dataset in datasets
        for scene in dataset.training
        for path in (scene.clear, scene.hazy)
        if path
    ]
    return recipe | {"images": hashlib.sha256(ascii(files).encode()).hexdigest()}


@contextlib.contextmanager
def _process_group(settings: TrainSettings) -> Iterator[tuple[torch.device, int]]:
    """This process's device and rank; under torchrun, it joins the others."""
    device = torch.device(choose_device(settings.device))
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        yield device, 0
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device, distributed.get_rank()
    finally:
        distributed.destroy_process_group()
