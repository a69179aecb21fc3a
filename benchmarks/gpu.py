"""Time and score hazewatch on a GPU and on the same machine's CPU, beside stock Ultralytics.

python benchmarks/gpu.py yolo11n.pt
"""

import argparse
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from accuracy import DATA, ROAD_USERS, score
from markdown import print_header, print_row
from peers import transcode
from processes import empty, fog_frames

import hazewatch
from hazewatch.detection.loading import locate_detector
from hazewatch.detection.yolo_network import load_yolo
from hazewatch.frames.decoding import read_frame
from hazewatch.parallel import cores

DEVICES = ("cuda", "cpu")
FULL_HD = (1920, 1080)


def milliseconds(job: Callable[[], object], count: int) -> str:
    """For each of `count` frames, once a short run has loaded the networks."""
    fog_frames(FULL_HD, 100)
    job()
    fog_frames(FULL_HD, count)
    start = time.perf_counter()
    job()
    return f"{1000 * (time.perf_counter() - start) / count:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yolo", type=locate_detector, help="a COCO YOLO model")
    parser.add_argument("--frames", type=int, default=4000)
    args = parser.parse_args()
    [(first, _)] = fog_frames(FULL_HD, 1)
    folder, pixels, yolo = first.parent, read_frame(first).pixels, str(args.yolo)

    def dehaze(device: str) -> None:
        hazewatch.dehaze(folder, out=empty(), device=device)

    def detect(device: str, workers: int | None = None) -> None:
        hazewatch.detect(folder, out=empty(), detector=yolo, device=device, workers=workers)

    print_header("Milliseconds for each frame of 1080p", ["job", *DEVICES])
    for job in (dehaze, detect):
        times = [milliseconds(partial(job, device), args.frames) for device in DEVICES]
        print_row([f"`{job.__name__}`", *times])

    spread = milliseconds(partial(detect, DEVICES[0], cores()), args.frames)
    print_row([f"`detect --workers {cores()}`", spread, ""])
    limit = milliseconds(lambda: transcode(list(folder.iterdir()), str(empty())), args.frames)
    print_row(["decode + encode", "", limit])

    def one_by_one(pipeline: hazewatch.Pipeline) -> None:
        for _ in folder.iterdir():
            pipeline.detect(pixels)

    pipelines = [hazewatch.Pipeline("detect", yolo, device=device) for device in DEVICES]
    times = [milliseconds(partial(one_by_one, each), 100) for each in pipelines]
    print_row(["`Pipeline.detect`, one array at a time", *times])

    predict = partial(load_yolo(args.yolo).predict, folder, stream=True, verbose=False, batch=16)
    stock = milliseconds(lambda: deque(predict(device=DEVICES[0]), 0), args.frames)
    print_row(["Ultralytics' `predict`, in batches of 16", stock, ""])

    print_header("fog-traffic, mAP50 / mAP50-95", ["device", "raw", "dehazed"])
    for device in DEVICES:
        options = {"classes": ROAD_USERS, "device": device}
        means = [
            v.mean for v in score(DATA / "fog-traffic/images", yolo, "detect", **options).variants
        ]
        print_row([device, *(f"{100 * m.ap50:.1f} / {100 * m.ap50_95:.1f}" for m in means)])


if __name__ == "__main__":
    main()
