"""Remake the tables of docs/accuracy.md from the sets in data/.

python benchmarks/accuracy.py yolo11n.pt [SECTION ...]
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from markdown import print_header, print_row

import hazewatch
from hazewatch.frames.decoding import read_frame
from hazewatch.scoring.comparison import Comparison, Variant
from hazewatch.scoring.labels.locating import read_labels

DATA = Path("data")
BASELINES = ("dark-channel", "clahe")
ROAD_USERS = "person,car,bus,truck"
AERIAL_DETECTOR = Path("runs/aerial-detector/fit/weights/best.pt")  # from aerial_detector.py
SCRATCH = tempfile.TemporaryDirectory()


def fresh() -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH.name))


def score(images: Path, detector: str | Path, dehazers: Any, **options: Any) -> Comparison:
    options |= {"detector": detector, "dehazer": dehazers, "map_report": True, "settle": 0}
    comparison = hazewatch.detect(images, out=fresh(), **options).comparison
    assert comparison
    return comparison


def map_cells(variant: Variant) -> list[str]:
    low, high = (100 * end for end in variant.interval)
    gain = "" if variant.name == "raw" else f"{100 * variant.gain:+.1f} ({low:+.1f} to {high:+.1f})"
    return [f"{100 * variant.mean.ap50:.1f}", f"{100 * variant.mean.ap50_95:.1f}", gain]


def print_comparison(title: str, comparison: Comparison) -> None:
    print_header(title, ["frames", "mAP50", "mAP50-95", "gain in mAP50 (95% interval)"])
    for variant in comparison.variants:
        print_row([variant.name, *map_cells(variant)])


def quality_cells(hazy: Path, clear: Path, dehazers: Any) -> dict[str, str]:
    """For each variant, PSNR with its 95% interval, and SSIM."""
    table = hazewatch.evaluate(hazy, clear, out=fresh(), dehazer=dehazers).table("quality")
    return {
        str(name): f"{rows.psnr.mean():.1f} ±{1.96 * rows.psnr.sem():.1f} / {rows.ssim.mean():.3f}"
        for name, rows in table.groupby("variant", sort=False)
    }


def fog(yolo: str) -> None:
    dehazers = (*BASELINES, "view", "detect")
    images = DATA / "fog-traffic/images"
    print_comparison("fog-traffic, YOLO", score(images, yolo, dehazers, classes=ROAD_USERS))
    print_comparison(
        "fog-people/choose, YOLO", score(DATA / "fog-people/choose/images", yolo, dehazers)
    )


def detr(_: str) -> None:
    images, detector = DATA / "fog-traffic/images", "facebook/detr-resnet-50"
    comparison = score(images, detector, "detect", classes=ROAD_USERS)
    print_comparison("fog-traffic, DETR", comparison)


def quality(_: str) -> None:
    print_header("PSNR in dB / SSIM", ["set", "raw", *BASELINES, "view"])
    for name in ("sots", "o-haze", "nh-haze"):
        pairs = DATA / name / "val"
        print_row(
            [name, *quality_cells(pairs / "hazy", pairs / "clear", (*BASELINES, "view")).values()]
        )


def harm(yolo: str) -> None:
    print_comparison("clear-coco, YOLO", score(DATA / "clear-coco/images", yolo, "detect"))
    print_header("Frames left untouched", ["set", "frames", "untouched"])
    for name in ("clear-coco", "clear-traffic", "clear-night", "smoke", "fog-traffic"):
        frames = hazewatch.dehaze(DATA / name / "images", out=fresh()).table("frames")
        print_row([name, len(frames), (~frames.dehazed).sum()])
    print_header("Plume contrast, after over before", ["weights", "lowest", "median", "fell"])
    labels = read_labels(DATA / "smoke/annotations").frames
    for weights in ("view", "detect"):
        pipeline, ratios = hazewatch.Pipeline(weights), []
        for path in sorted((DATA / "smoke/images").iterdir()):
            before, box = read_frame(path).pixels, labels[path.stem].boxes[0].astype(int)
            ratios.append(
                plume_contrast(pipeline.dehaze(before), box) / plume_contrast(before, box)
            )
        fell = f"{np.less(ratios, 1).sum()} of {len(ratios)}"
        print_row([weights, f"{min(ratios):.2f}", f"{np.median(ratios):.2f}", fell])


def plume_contrast(pixels: np.ndarray, box: np.ndarray) -> float:
    """The mean level inside the box against that in a surround of half the box's size each way."""
    left, top, right, bottom = box
    x, y = (right - left) // 2, (bottom - top) // 2
    inside = pixels[top:bottom, left:right].astype(float)
    both = pixels[max(top - y, 0) : bottom + y, max(left - x, 0) : right + x].astype(float)
    return abs(inside.mean() - (both.sum() - inside.sum()) / (both.size - inside.size))


def index(_: str) -> None:
    summary = hazewatch.dehaze(DATA / "fixed-camera/images", out=fresh())
    visibility = pandas.read_csv(DATA / "fixed-camera/visibility.csv")
    frames = summary.table("frames").merge(visibility)
    clock = frames.captured_at.str[11:16]
    day, evening = frames[clock.between("06:30", "16:30")], frames[clock.between("16:31", "21:00")]
    episodes = summary.table("episodes")
    print_header("The haze index on fixed-camera", ["measure", "result"])
    for measure, result in {
        "lowest under 1 km, 06:30 to 16:30": day.haze[day.visibility_m < 1000].min(skipna=False),
        "highest over 10 km, 06:30 to 16:30": day.haze[day.visibility_m > 10_000].max(),
        "rank correlation with visibility": day.haze.corr(day.visibility_m, "spearman"),
        "highest from 16:40 to 21:00": evening.haze.max(),
    }.items():
        print_row([measure, f"{result:.2f}"])
    print_row(["too dark to judge", f"{frames.haze.isna().sum()} of {len(frames)}"])
    print_row(
        ["fog episodes", ", ".join(episodes.start.str[11:16] + " to " + episodes.end.str[11:16])]
    )


def site(yolo: str) -> None:
    def tune(**losses: float) -> str:
        images = DATA / "fog-people/train/images"
        out = hazewatch.train(hazy=images, detector=yolo, losses=losses, out=fresh()).out
        return str(out / "dehazer.safetensors")

    weights = {"detect": "detect", "tuned": tune(), "tuned without `retention`": tune(retention=0)}
    dehazers = list(weights.values())
    comparison = score(DATA / "fog-people/choose/images", yolo, dehazers)
    print_comparison("Fitted on fog-people/train, scored on choose", comparison)
    _, *roads = score(DATA / "fog-traffic/images", yolo, dehazers, classes=ROAD_USERS).variants
    print_header("AP50 on fog-traffic", ["weights", *(each.name for each in roads[0].scores)])
    for title, variant in zip(weights, roads, strict=True):
        print_row([title, *(f"{100 * each.ap50:.1f}" for each in variant.scores)])


def ablation(yolo: str) -> None:
    recipes = sorted(Path("pipelines/ablation").glob("*.toml"))
    weights = [str(hazewatch.train(config=each).out / "dehazer.safetensors") for each in recipes]
    pictures = quality_cells(DATA / "sots/val/hazy", DATA / "sots/val/clear", weights)
    variants = score(DATA / "fog-traffic/images", yolo, weights, classes=ROAD_USERS).variants
    print_header("Ablation", ["losses", "PSNR / SSIM", "mAP50", "mAP50-95", "gain (95% interval)"])
    for title, variant in zip(["raw", *(each.stem for each in recipes)], variants, strict=True):
        print_row([title, pictures[variant.name], *map_cells(variant)])


def aerial(_: str) -> None:
    clear, dehazers = DATA / "aerial/val", (*BASELINES, "aerial")
    hazes = [("overhead", level) for level in ("mixed", "light", "medium", "heavy")]
    sets = {
        f"{mode} {level}": hazewatch.synthesize(clear, out=fresh(), mode=mode, level=level).out
        / "images"
        for mode, level in [*hazes, ("ground", "medium")]
    }
    print_header("Aerial PSNR in dB / SSIM", ["haze", "raw", *dehazers])
    for title, images in sets.items():
        print_row([title, *quality_cells(images, clear, dehazers).values()])
    unhazed = score(clear, AERIAL_DETECTOR, "aerial").variants
    print_header(
        "Aerial AP50", ["haze", "frames", *(each.name for each in unhazed[0].scores), "won back"]
    )
    for variant in unhazed:
        print_row(
            ["none", variant.name, *(f"{100 * each.ap50:.0f}" for each in variant.scores), ""]
        )
    for title, images in list(sets.items())[1:]:
        variants = score(images, AERIAL_DETECTOR, dehazers).variants
        taken = unhazed[0].mean.ap50 - variants[0].mean.ap50
        for variant in variants:
            won = f"{variant.gain / taken:.0%}" if variant.gain else ""
            print_row(
                [title, variant.name, *(f"{100 * each.ap50:.0f}" for each in variant.scores), won]
            )


def main() -> None:
    sections = {f.__name__: f for f in (fog, detr, quality, harm, index, site, ablation, aerial)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yolo", help="a COCO YOLO model")
    parser.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    args = parser.parse_args()
    for name in args.sections:
        sections[name](args.yolo)


if __name__ == "__main__":
    main()
