"""Time hazewatch and its peers in turn, as whole processes, and print docs/speed.md's tables.

python benchmarks/speed.py yolo11n.pt [SECTION ...]
"""

import argparse
import json
import shutil
import sys
from itertools import product
from pathlib import Path

import torch
import yaml
from markdown import print_header, print_row
from processes import BIN, FOG, SCRATCH, empty, export_networks, fog_frames, hazewatch, measure

from hazewatch.detection.loading import locate_detector, open_detector
from hazewatch.detection.yolo_network import load_yolo
from hazewatch.frames.decoding import read_frame
from hazewatch.runtime import import_openvino
from hazewatch.scoring.labels.locating import read_labels

SIZES = {"VGA": (640, 480), "1080p": (1920, 1080), "24 MP": (6000, 4000)}
COUNTS = (1, 100, 1000)
FRAMES = Path(SCRATCH.name, "set/images")
AOD_PIXELS = 1000 * 1920 * 1080  # AOD-Net is not given more in all: it would take an hour


def peer(name: str, *arguments: object) -> float:
    return measure(sys.executable, Path(__file__).with_name("peers.py"), name, *arguments).seconds


def in_python(function: str, **options: str) -> float:
    options |= {"source": str(FRAMES), "out": str(empty())}
    call = f"import hazewatch; hazewatch.{function}(**{options})"
    return measure(sys.executable, "-c", call).seconds


def against(theirs: float, ours: float) -> str:
    return f"{theirs:.2f} ({theirs / ours:.2f}×)"


def dehaze(_: Path) -> None:
    print_header("dehaze", ["size", "frames", "CLI", "Python", "decode + encode", "AOD-Net", "MB"])
    for (title, (width, height)), count in product(SIZES.items(), COUNTS):
        fog_frames((width, height), count)
        ours = hazewatch("dehaze", FRAMES, "--out", empty())
        cells = [f"{ours.seconds:.2f}", f"{in_python('dehaze'):.2f}"]
        cells.append(against(peer("transcode", FRAMES, empty()), ours.seconds))
        affordable = width * height * count <= AOD_PIXELS
        cells.append(against(peer("aod_net", FRAMES, empty()), ours.seconds) if affordable else "")
        print_row([title, count, *cells, round(ours.megabytes)])


def export_for_ultralytics(yolo: Path, shape: list[int]) -> Path:
    """What `yolo export format=openvino` would make, if it ran on this torch."""
    model, folder = load_yolo(yolo).model.float().eval().fuse(), empty("model_openvino_model")
    model.model[-1].export, openvino = True, import_openvino()
    example = torch.zeros(1, 3, *shape)
    model(example)  # which sets its anchors
    converted = openvino.convert_model(torch.export.export(model, (example,)), input=example.shape)
    openvino.save_model(converted, folder / "model.xml", compress_to_fp16=False)
    facts = {"task": "detect", "stride": 32, "batch": 1, "imgsz": shape, "names": model.names}
    (folder / "metadata.yaml").write_text(yaml.safe_dump(facts))
    return folder


def detect(yolo: Path) -> None:
    print_header("detect", ["size", "frames", "CLI", "Python", "yolo predict", "expert", "MB"])
    for title, (width, height) in SIZES.items():
        export = export_for_ultralytics(yolo, [-(-20 * height // width) * 32, 640])
        reduction = max(each for each in (1, 2, 4, 8) if width >= 640 * each)
        for count in COUNTS:
            fog_frames((width, height), count)
            ours = hazewatch("detect", FRAMES, "--detector", yolo, "--out", empty())
            api = in_python("detect", detector=str(yolo))
            quietly = ("save=False", "verbose=False", f"project={empty()}")
            stock = measure(BIN / "yolo", "predict", f"model={yolo}", f"source={FRAMES}", *quietly)
            peers = stock.seconds, peer("expert", FRAMES, export, reduction)
            cells = [
                f"{ours.seconds:.2f}",
                f"{api:.2f}",
                *(against(s, ours.seconds) for s in peers),
            ]
            print_row([title, count, *cells, round(ours.megabytes)])


def labelled_frames(size: tuple[int, int], count: int, yolo: Path) -> Path:
    """Fog frames with YOLO labels, and the data.yaml that describes them."""
    names, truth = open_detector(yolo).classes, read_labels(FOG / "annotations").frames
    lines, folder = {}, empty("set/labels")
    for stem, labels in truth.items():
        frame = read_frame(FOG / "images" / f"{stem}.jpg", 1)
        boxes = labels.boxes / ([frame.width, frame.height] * 2)
        lines[stem] = "".join(
            f"{names.index(name)} {(x + x2) / 2} {(y + y2) / 2} {x2 - x} {y2 - y}\n"
            for name, (x, y, x2, y2) in zip(labels.classes, boxes.clip(0, 1), strict=True)
        )
    for frame_path, photo in fog_frames(size, count):
        (folder / f"{frame_path.stem}.txt").write_text(lines[photo.stem])
    description = folder.with_name("data.yaml")
    description.write_text(json.dumps({"train": "images", "val": "images", "names": names}))
    return description


def map_report(yolo: Path) -> None:
    print_header("detect --map-report", ["job", "hazewatch", "peer"])
    description = labelled_frames(SIZES["1080p"], 1000, yolo)
    command = ("detect", FRAMES, "--detector", yolo, "--map-report", "--out")
    ours = hazewatch(*command, empty()).seconds
    val = (BIN / "yolo", "val", f"model={yolo}", f"data={description}", "plots=False")
    theirs = measure(*val, f"project={empty()}").seconds
    hazewatch("dehaze", FRAMES, "--dehazer", "detect", "--out", dehazed := empty())
    shutil.rmtree(FRAMES)
    dehazed.rename(FRAMES)
    theirs += measure(*val, f"project={empty()}").seconds
    print_row(["1,000 frames of 1080p; `yolo val` twice", f"{ours:.2f}", against(theirs, ours)])
    labelled_frames(SIZES["VGA"], 5000, yolo)
    out = empty()
    print_row(["5,000 frames of VGA", f"{hazewatch(*command, out).seconds:.2f}", ""])
    print_row(
        [
            "the same again: scoring and bootstrap alone",
            f"{hazewatch(*command, out).seconds:.2f}",
            "",
        ]
    )


def others(_: Path) -> None:
    print_header("Other commands", ["job", "hazewatch", "peer"])
    ours = min(measure(BIN / "hazewatch", "--help").seconds for _ in range(10))
    theirs = min(measure(sys.executable, "-c", "import typer, rich").seconds for _ in range(10))
    print_row(["`--help`; importing typer and rich", f"{ours:.3f}", against(theirs, ours)])
    empty("set")  # or `synthesize` would carry along the labels of another section
    fog_frames(SIZES["1080p"], 100)
    limit = peer("transcode", FRAMES, empty())
    for mode in ("overhead", "ground"):
        ours = hazewatch("synthesize", FRAMES, "--mode", mode, "--out", empty()).seconds
        title = f"`synthesize --mode {mode}`, 100 of 1080p; decode + encode"
        print_row([title, f"{ours:.2f}", against(limit, ours)])
    hazy, clear = "data/sots/train/hazy", "data/sots/train/clear"
    ours = hazewatch("evaluate", "--hazy", hazy, "--clear", clear, "--out", empty()).seconds
    theirs = peer("scikit_image", hazy, clear)
    print_row(["`evaluate`, 334 SOTS pairs; scikit-image", f"{ours:.2f}", against(theirs, ours)])
    hazewatch("train", "--clear", clear, "--steps", 200, "--out", out := empty())
    seconds = json.loads((out / "run.json").read_text())["totals"]["seconds"]
    print_row(["`train`, 200 steps of 16 images, without start-up", seconds, ""])


def main() -> None:
    sections = {each.__name__: each for each in (dehaze, detect, map_report, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yolo", type=locate_detector, help="a COCO YOLO model")
    parser.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    args = parser.parse_args()
    export_networks(args.yolo)
    for name in args.sections:
        sections[name](args.yolo)


if __name__ == "__main__":
    main()
