"""Memory and time as archives and scenes grow: the last table of docs/speed.md.

python benchmarks/scale.py yolo11n.pt
"""

import os
import sys
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import rasterio
from markdown import print_header, print_row
from processes import Cost, empty, export_networks, fog_frames, hazewatch, measure

CAMERAS = 10
SCENE_SIDE = 20_000


def archive(size: tuple[int, int], count: int) -> Path:
    """Ten cameras, each with a frame every ten minutes, in a folder for each day."""
    folder = empty("archive")
    for number, (frame, _) in enumerate(fog_frames(size, count)):
        time = datetime(2026, 1, 1) + timedelta(minutes=10 * (number // CAMERAS))
        frame.rename(_with_folder(folder / f"camera-{number % CAMERAS}/{time:%Y/%m/%d/%H%M}.jpg"))
    return folder


def _with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def scene() -> Path:
    """One really hazy aerial photo, enlarged, in four 16-bit bands."""
    photo = cv2.imread(min(Path("data/aerial-real-haze").iterdir()))[..., [2, 1, 0, 1]]
    columns = cv2.resize(photo.astype(np.uint16) * 16, (SCENE_SIDE, 500))
    path, place = empty("scene") / "scene.tif", rasterio.Affine(1, 0, 500_000, 0, -1, 5_700_000)
    layout = {"dtype": "uint16", "tiled": True, "photometric": "rgb", "BIGTIFF": "YES"}
    with rasterio.open(
        path, "w", "GTiff", SCENE_SIDE, SCENE_SIDE, 4, "EPSG:32631", place, **layout
    ) as file:
        for top in range(0, SCENE_SIDE, 1000):
            rows = columns[np.arange(top, top + 1000) * 500 // SCENE_SIDE]
            file.write(rows.transpose(2, 0, 1), window=((top, top + 1000), (0, SCENE_SIDE)))
    os.utime(path, (0, 0))
    return path


def show(title: str, cost: Cost) -> None:
    print_row([title, f"{cost.seconds:.2f}", round(cost.megabytes)])


def main(yolo: str) -> None:
    export_networks(yolo)
    print_header("Scale", ["job", "seconds", "peak MB"])
    detect = ("detect", "--detector", yolo, "--size")
    for count in (2_000, 20_000):
        frames = archive((320, 240), count)
        show(f"`dehaze`, {count:,} frames", hazewatch("dehaze", frames, "--out", empty()))
        show(f"`detect --size 160`, {count:,}", hazewatch(*detect, 160, frames, "--out", empty()))
    frames, out = archive((96, 64), 100_000), empty()
    command = (*detect, 96, frames, "--dehazer", "none", "--out", out)
    show("`detect --size 96 --dehazer none`, 100,000", hazewatch(*command))
    show("the same again, with nothing new", hazewatch(*command))
    show("`find -printf` on those", measure("find", frames, "-type", "f", "-printf", "%s %T@\\n"))
    size = (out / "report.html").stat().st_size / 1e6
    show(
        f"`report` on those: {size:.1f} MB",
        measure(sys.executable, "-m", "hazewatch", "report", out),
    )
    path = scene()
    show(
        "`dehaze`, 20,000² scene",
        hazewatch("dehaze", path, "--dehazer", "aerial", "--out", empty()),
    )
    tiled = (*detect, 640, path, "--tile", "--dehazer", "aerial", "--out", empty())
    show("`detect --tile`, 20,000² scene", hazewatch(*tiled))


if __name__ == "__main__":
    main(sys.argv[1])
