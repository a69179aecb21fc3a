"""Train the aerial benchmark's detector with stock Ultralytics, on a copy of the data.

python benchmarks/aerial_detector.py data/aerial/train data/aerial/train.json yolo11n.pt
"""

import argparse
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import torch
from ultralytics import YOLO

VALIDATE_EVERY = 10


def copy_as_yolo_set(images: Path, annotations: Path, copy: Path) -> Path:
    """Ultralytics writes caches beside labels and rewrites JPEGs, so it gets only a copy."""
    coco = json.loads(annotations.read_text())
    indices = {category["id"]: index for index, category in enumerate(coco["categories"])}
    for position, image in enumerate(coco["images"]):
        split = copy / ("train" if position % VALIDATE_EVERY else "val")
        (split / "images").mkdir(parents=True, exist_ok=True)
        (split / "labels").mkdir(exist_ok=True)
        shutil.copyfile(images / image["file_name"], split / "images" / image["file_name"])
        width, height = image["width"], image["height"]
        lines = []
        for box in coco["annotations"]:
            if box["image_id"] == image["id"]:
                x, y, w, h = box["bbox"]
                centre = f"{(x + w / 2) / width} {(y + h / 2) / height}"
                lines.append(f"{indices[box['category_id']]} {centre} {w / width} {h / height}\n")
        (split / "labels" / image["file_name"]).with_suffix(".txt").write_text("".join(lines))
    names = [category["name"] for category in coco["categories"]]
    description = copy / "data.yaml"
    description.write_text(json.dumps({"train": "train", "val": "val", "names": names}))
    return description


@torch.no_grad()
def restate_batch_norms(model: torch.nn.Module, images: Path) -> None:
    """Give each batch norm the data's statistics without changing what the model computes.

    A checkpoint rebuilt from an export has identity statistics; training mode would replace them
    at the first step and so erase what it has learnt.
    """

    def restate(norm: torch.nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        slope = norm.weight / (norm.running_var + norm.eps).sqrt()
        norm.bias += slope * (mean - norm.running_mean)
        norm.weight.copy_(slope * (variance + norm.eps).sqrt())
        norm.running_mean, norm.running_var = mean, variance

    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(restate) for norm in norms]
    frames = [cv2.resize(cv2.imread(path), (512, 512)) for path in sorted(images.iterdir())[::8]]
    model.eval()(torch.from_numpy(np.stack(frames)).flip(3).permute(0, 3, 1, 2) / 255)
    for hook in hooks:
        hook.remove()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("start", help="the COCO model to start from")
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--out", type=Path, default=Path("runs/aerial-detector"))
    args = parser.parse_args()
    out = args.out.resolve()
    description = copy_as_yolo_set(args.images, args.annotations, out / "data")
    detector = YOLO(args.start)
    restate_batch_norms(detector.model, out / "data/train/images")
    detector.train(
        data=description,
        epochs=args.epochs,
        imgsz=512,
        batch=8,
        nbs=8,
        flipud=0.5,
        close_mosaic=5,
        cache="ram",
        plots=False,
        project=out,
        name="fit",
        exist_ok=True,
    )


if __name__ == "__main__":
    main()
