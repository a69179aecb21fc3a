"""What hazewatch is timed against. Each runs as a process of its own, and imports only its needs.

python benchmarks/peers.py NAME FRAMES [ARGUMENT ...]
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

CORES = os.process_cpu_count()


def transcode(frames: list[Path], out: str) -> None:
    """The limit for `dehaze`: decode and encode on all cores, and nothing else."""
    import simplejpeg

    def copy(path: Path) -> None:
        pixels = simplejpeg.decode_jpeg(path.read_bytes())
        Path(out, path.name).write_bytes(simplejpeg.encode_jpeg(pixels, 92, colorsubsampling="420"))

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(copy, frames))


def aod_net(frames: list[Path], out: str) -> None:
    """AOD-Net's five convolutions (Li et al. 2017). Random weights take the same time."""
    import cv2
    import torch

    shapes = ((3, 1), (3, 3), (6, 5), (6, 7), (12, 3))
    c1, c2, c3, c4, c5 = (torch.nn.Conv2d(n, 3, side, padding=side // 2) for n, side in shapes)
    torch.set_grad_enabled(False)
    torch.set_num_threads(CORES)
    for path in frames:
        x = torch.from_numpy(cv2.imread(path))[None].permute(0, 3, 1, 2) / 255
        x1 = c1(x).relu_()
        x2 = c2(x1).relu_()
        x3 = c3(torch.cat([x1, x2], 1)).relu_()
        x4 = c4(torch.cat([x2, x3], 1)).relu_()
        k = c5(torch.cat([x1, x2, x3, x4], 1)).relu_()
        clear = ((k * x - k + 1).clamp_(0, 1) * 255).byte()
        cv2.imwrite(Path(out, path.name), clear[0].permute(1, 2, 0).numpy())


def expert(frames: list[Path], export: str, reduction: str) -> None:
    """Reduced decoding and CLAHE at the detector's size on all cores, then Ultralytics' OpenVINO
    export, made beforehand for the frames' own shape.
    """
    import cv2
    from ultralytics import YOLO

    flag = getattr(cv2, f"IMREAD_REDUCED_COLOR_{reduction}", cv2.IMREAD_COLOR)

    def prepare(path: Path) -> Any:
        frame = cv2.imread(path, flag)
        scale = 640 / max(frame.shape)
        lab = cv2.cvtColor(cv2.resize(frame, None, fx=scale, fy=scale), cv2.COLOR_BGR2LAB)
        lab[..., 0] = cv2.createCLAHE(2, (8, 8)).apply(lab[..., 0])
        return cv2.cvtColor(lab, cv2.COLOR_LAB2BGR)

    model = YOLO(export, task="detect")
    with ThreadPoolExecutor(CORES) as pool:
        for frame in pool.map(prepare, frames):
            model.predict(frame, verbose=False)


def scikit_image(frames: list[Path], clear: str) -> None:
    """PSNR and SSIM of each frame, twice over, as `evaluate` scores raw and dehazed."""
    import cv2
    from skimage import metrics

    def measure(path: Path) -> None:
        pair = cv2.imread(path), cv2.imread(Path(clear, path.name))
        for _ in range(2):
            metrics.peak_signal_noise_ratio(*pair)
            metrics.structural_similarity(*pair, channel_axis=2, gaussian_weights=True)

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(measure, frames))


if __name__ == "__main__":
    name, folder, *arguments = sys.argv[1:]
    globals()[name](sorted(Path(folder).iterdir()), *arguments)
