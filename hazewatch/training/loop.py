"""The training loop, with its validation and checkpoints."""

import csv
import io
import math
import pickle
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, distributed

from hazewatch.dehazing.weights import save_weights
from hazewatch.errors import HazewatchError
from hazewatch.files import replacing, write_whole
from hazewatch.frames.encoding import encode_jpeg
from hazewatch.scoring.quality import psnr
from hazewatch.training.batches import Batches, to_pixels
from hazewatch.training.feeding import feeding
from hazewatch.training.gan import Gan

CHECKPOINT_VERSION = 1
_CHECKPOINT_SECONDS = 60
_WARM_UP = 0.02  # of the run
_SHEET_COLUMNS = 10


@dataclass
class History:
    step: int = 0
    seconds: float = 0.0
    rows: list[dict[str, float]] = field(default_factory=list)  # one per validation
    recent: list[dict[str, float]] = field(default_factory=list)  # losses since the last one


def run_training(
    gan: Gan,
    batches: Batches,
    out: Path,
    recipe: dict[str, str],
    on_step: Callable[[History, float, dict[str, float]], None],
) -> History:
    """Train to the end, from the checkpoint in `out` if it has one of the same `recipe`."""
    settings, checkpoint = gan.settings, out / "checkpoint.pt"
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    history = _resume(gan, checkpoint, recipe) if checkpoint.exists() else History()
    # Any faster, and the refiner learns a site's few labelled frames by heart.
    tuning_rate = 1e-4 if settings.detector else 4e-4
    peak_rate = settings.learning_rate or (tuning_rate if settings.start else 2e-3)
    held_back = batches.held_back(gan.device)
    started, saved = time.monotonic() - history.seconds, time.monotonic()

    def share_done() -> float:
        if settings.minutes is None:
            return history.step / settings.steps
        share = torch.tensor(history.seconds / 60 / settings.minutes, device=gan.device)
        if distributed.is_initialized():  # every process must stop at the same step
            distributed.broadcast(share, 0)
        return share.item()

    with feeding(batches, history.step, rank, gan.device) as coming:
        done = share_done()
        while done < 1:
            rate = peak_rate * min(done / _WARM_UP + 0.05, 1) * (1 + math.cos(math.pi * done)) / 2
            losses = gan.step(next(coming), history.step, rate)
            history.step += 1
            history.seconds = time.monotonic() - started
            done = share_done()
            if rank:
                continue
            history.recent.append(losses)
            validating = history.step % settings.validate_every == 0 or done >= 1
            if validating:
                _validate(gan, held_back, history, out)
            if validating or time.monotonic() - saved > _CHECKPOINT_SECONDS:
                state = {"format": CHECKPOINT_VERSION, "recipe": recipe, "history": asdict(history)}
                with replacing(checkpoint) as partial, partial.open("wb") as file:
                    torch.save(state | {"gan": gan.state_dict()}, file)
                saved = time.monotonic()
            on_step(history, min(done, 1), losses)
    return history


def _resume(gan: Gan, checkpoint: Path, recipe: dict[str, str]) -> History:
    try:
        state = torch.load(checkpoint, "cpu", weights_only=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError) as error:
        raise HazewatchError(f"{checkpoint}: damaged; delete it to train from the start") from error
    if state["format"] > CHECKPOINT_VERSION:
        raise HazewatchError(f"{checkpoint}: written by a newer hazewatch; upgrade to resume it")
    remedy = (
        f"pass another --out (and --start {checkpoint.with_name('dehazer.safetensors')} "
        "to build on it)"
    )
    if changed := [key for key, value in state["recipe"].items() if recipe.get(key) != value]:
        raise HazewatchError(
            f"{checkpoint.parent} holds a run with other {', '.join(changed)}: {remedy}"
        )
    try:
        gan.load_state_dict(state["gan"])
    except torch.OutOfMemoryError:  # no fault of the checkpoint
        raise
    except RuntimeError as error:
        raise HazewatchError(f"{checkpoint}: its networks have other layers: {remedy}") from error
    return History(**state["history"])


def _validate(
    gan: Gan, held_back: list[tuple[Tensor, Tensor]], history: History, out: Path
) -> None:
    """Write the weights, a row of losses.csv and the sample sheet."""
    terms = defaultdict(list)
    for losses in history.recent:
        for name, value in losses.items():
            terms[name].append(value)
    row = {"step": history.step} | {name: fmean(values) for name, values in terms.items()}
    scores, columns = [], []
    for hazy, clear in held_back:
        dehazed = torch.cat([gan.averaged(image[None]) for image in hazy])
        triples = list(zip(*map(to_pixels, (hazy, dehazed, clear)), strict=True))
        scores.append(fmean(psnr(ours, target) for _, ours, target in triples))
        columns += [np.vstack(each) for each in triples[: -(-_SHEET_COLUMNS // len(held_back))]]
    if held_back:
        row["psnr"] = fmean(scores)
        if len(scores) > 1:
            row |= {f"psnr_{number}": score for number, score in enumerate(scores, 1)}
        write_whole(out / "samples" / f"{history.step:06}.jpg", encode_jpeg(np.hstack(columns)))
    history.rows.append(row)
    history.recent.clear()
    table = io.StringIO()
    writer = csv.DictWriter(table, list({key: None for each in history.rows for key in each}))
    writer.writeheader()
    writer.writerows({key: round(value, 6) for key, value in each.items()} for each in history.rows)
    write_whole(out / "losses.csv", table.getvalue())
    save_weights(gan.averaged, out / "dehazer.safetensors")
