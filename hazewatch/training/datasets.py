"""The images of a run, split into those trained on and those held back, and cached small."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hazewatch.errors import FrameError, HazewatchError, UsageError
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.finding import find_images, pair_images
from hazewatch.frames.pixels import Pixels, shrink, to_8_bits
from hazewatch.parallel import map_on_cores
from hazewatch.scoring.labels.locating import require_labels
from hazewatch.scoring.labels.matching import match_labels
from hazewatch.scoring.labels.types import Labels
from hazewatch.settings import TrainingSet
from hazewatch.training.synthesis import Random

_CACHE_BYTES = 2 << 30


@dataclass(frozen=True)
class Scene:
    clear: Path | None
    hazy: Path | None
    labels: Labels | None  # in shares of the frame's size

    @property
    def paths(self) -> list[Path]:
        """The hazy and the clear image, whichever exist."""
        return [path for path in (self.hazy, self.clear) if path]


@dataclass(frozen=True)
class Dataset:
    settings: TrainingSet
    training: list[Scene]
    held_back: list[Scene]
    classes: frozenset[str]  # those that its labels name


Loader = Callable[[Path], Pixels]


def cached_loader(scenes: Iterable[Scene], long_side: int) -> Loader:
    """The cache is filled at once, so that forked processes share it."""

    def read(path: Path) -> Pixels:
        return shrink(to_8_bits(read_frame(path, long_side).pixels), long_side)

    paths = list(dict.fromkeys(path for scene in scenes for path in scene.paths))
    cache, room = {}, _CACHE_BYTES
    for path, pixels in zip(paths, map_on_cores(read, paths), strict=True):
        if (room := room - pixels.nbytes) < 0:
            break
        cache[path] = pixels
    return lambda path: cache[path] if path in cache else read(path)


def choose(datasets: list[Dataset], count: int, random: Random) -> list[tuple[Dataset, Scene]]:
    if not datasets:
        return []
    shares = np.array([dataset.settings.share for dataset in datasets])
    chosen = [datasets[i] for i in random.choice(len(datasets), count, p=shares / shares.sum())]
    return [(each, each.training[random.integers(len(each.training))]) for each in chosen]


def open_dataset(settings: TrainingSet, out: Path, skipped: list[FrameError]) -> Dataset:
    """Unreadable images are left out, and added to `skipped`."""
    files: dict[str, tuple[Path | None, Path | None]]
    if settings.hazy and settings.clear:
        files = dict(pair_images(settings.hazy, settings.clear))
    elif settings.clear:
        files = {name: (None, path) for name, path in find_images(settings.clear, [out]).items()}
    elif settings.hazy:
        files = {name: (path, None) for name, path in find_images(settings.hazy, [out]).items()}
    else:
        raise UsageError("each of [[train.sets]] needs clear or hazy images")
    folder = settings.hazy or settings.clear
    assert folder
    labels: dict[str, Labels] = {}
    if settings.annotations:
        label_set = require_labels(folder, settings.annotations)
        labels = {
            name: label_set.frames[key]
            for name, key in match_labels(label_set, files, folder).items()
        }
    scenes = []
    for name, (hazy, clear) in files.items():
        try:
            scenes.append(_check(hazy, clear, labels.get(name)))
        except FrameError as error:
            skipped.append(error)
    # Split by clear image, so that one scene under several hazes stays on one side.
    subjects = sorted({scene.clear or scene.hazy for scene in scenes}, key=_shuffled)
    if len(subjects) < 2:
        raise HazewatchError(f"{folder}: training needs at least two readable images")
    share, most = (5, 200) if labels else (12, 24)  # mAP needs more frames than PSNR does
    held = set(subjects[: min(max(len(subjects) // share, 1), most)])
    return Dataset(
        settings,
        [scene for scene in scenes if (scene.clear or scene.hazy) not in held],
        [scene for scene in scenes if (scene.clear or scene.hazy) in held],
        frozenset(name for each in labels.values() for name in each.classes),
    )


def _shuffled(path: Path | None) -> tuple[int, str]:
    assert path
    return zlib.crc32(ascii(path.name).encode()), str(path)


def _check(hazy: Path | None, clear: Path | None, labels: Labels | None) -> Scene:
    frames = [read_frame(path, long_side=1) for path in (hazy, clear) if path]
    width, height = frames[0].width, frames[0].height
    if (frames[-1].width, frames[-1].height) != (width, height):
        raise FrameError(hazy, f"its size differs from that of {clear}")
    if labels:
        boxes = labels.in_pixels(width, height).boxes / ([width, height] * 2)
        labels = Labels(boxes, labels.classes, labels.ignored, relative=True)
    return Scene(clear, hazy, labels)
