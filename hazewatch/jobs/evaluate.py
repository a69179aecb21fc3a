"""`hazewatch evaluate`."""

from pathlib import Path
from statistics import fmean

import numpy as np

from hazewatch.archive.folder import claimed, default_out, write_run
from hazewatch.dehazing.dehazer import Dehazer, dehazer_fingerprint, open_dehazer
from hazewatch.errors import FrameError, HazewatchError
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.finding import pair_images
from hazewatch.frames.pixels import to_8_bits
from hazewatch.parallel import map_on_cores
from hazewatch.reports.tables import as_text, write_csv
from hazewatch.scoring.quality import SSIM_WINDOW, psnr, ssim
from hazewatch.settings import EvaluateSettings, variants_of
from hazewatch.watching import Summary, Watcher


def run(settings: EvaluateSettings, watcher: Watcher) -> Summary:
    pairs = pair_images(settings.hazy, settings.clear)
    variants = variants_of(settings.dehazer)
    dehazers = [open_dehazer(name, settings.device) for name in variants.values()]
    summary = Summary("evaluate", settings.out or default_out("evaluate", settings.hazy))
    with claimed(summary.out, "evaluate", settings.hazy):
        scores = {}
        results = map_on_cores(lambda pair: _score(*pair, dehazers), pairs.values())
        for done, (name, result) in enumerate(zip(pairs, results, strict=True), 1):
            if isinstance(result, FrameError):
                summary.failed += 1
                watcher.problem(str(result))
            else:
                scores[name] = dict(zip(variants, result, strict=True))
            watcher.progress("Evaluating", done, len(pairs))
        if not scores:
            raise HazewatchError(f"{settings.hazy}: no pair could be scored")
        rows = (
            (as_text(name), as_text(variant), *np.round(figures, 4))
            for name, own in scores.items()
            for variant, figures in own.items()
        )
        write_csv(summary.out / "quality.csv", ["image", "variant", "psnr", "ssim"], rows)
        for variant in variants:
            decibels, similarity = map(
                fmean, zip(*(own[variant] for own in scores.values()), strict=True)
            )
            summary.rows.append(
                {"variant": variant, "psnr": round(decibels, 2), "ssim": round(similarity, 4)}
            )
        summary.totals = {"pairs": len(scores), "failed": summary.failed}
        write_run(summary, settings, {name: dehazer_fingerprint(name) for name in settings.dehazer})
    return summary


def _score(
    hazy_path: Path, clear_path: Path, dehazers: list[Dehazer]
) -> list[tuple[float, float]] | FrameError:
    try:
        hazy, clear = read_frame(hazy_path).pixels, read_frame(clear_path).pixels
        if hazy.shape != clear.shape:
            raise FrameError(hazy_path, f"its size differs from that of {clear_path}")
        if min(hazy.shape[:2]) < SSIM_WINDOW:
            raise FrameError(hazy_path, f"SSIM needs at least {SSIM_WINDOW} pixels each way")
    except FrameError as error:
        return error
    if hazy.dtype != clear.dtype:
        hazy, clear = to_8_bits(hazy), to_8_bits(clear)
    return [(psnr(ours, clear), ssim(ours, clear)) for ours in (each(hazy) for each in dehazers)]
