"""Every option, with its default and help: the one source for the CLI, TOML files and Python.

This module imports nothing heavy, because `--help` reads it.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

Device = Literal["auto", "cpu", "cuda"]
Preset = Literal["fast", "luma", "paper"]
HazeMode = Literal["ground", "overhead"]
HazeLevel = Literal["light", "medium", "heavy", "mixed"]

SHIPPED_WEIGHTS = ("view", "detect", "aerial")
BUILT_IN_DEHAZERS = (*SHIPPED_WEIGHTS, "clahe", "dark-channel", "none")
MODEL_SUFFIXES = (".pt", ".onnx", ".engine")  # tell a missing file from a Hugging Face id
_DEHAZERS = f"{', '.join(BUILT_IN_DEHAZERS)}, or a weights file"


def variants_of(dehazers: tuple[str, ...]) -> dict[str, str]:
    """Raw frames and each dehazer, by the title that tables give them."""
    titled = {name: name for name in dehazers}
    return {"raw": "none"} | (titled if len(titled) > 1 else {"dehazed": dehazers[0]})


def option(default: Any, description: str, **limits: Any) -> Any:
    """A field with help text. `limits` are pydantic's: ge, gt, le, multiple_of, min_length."""
    return field(default=default, metadata={"description": description, **limits})


@dataclass(frozen=True, kw_only=True)
class Settings:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    out: Path | None = option(None, "Folder for results. Default: runs/COMMAND/SOURCE-NAME.")
    quiet: bool = option(False, "Print only problems.")
    json: bool = option(False, "Print the summary as JSON.")


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    device: Device = option("auto", "Where networks run; auto takes CUDA if there is a GPU.")


@dataclass(frozen=True, kw_only=True)
class ArchiveSettings(NetworkSettings):
    source: Path
    workers: int | None = option(
        None, "Batches in work at once. Default: one per core, up to 8 with a GPU.", ge=1
    )
    scheduler: str | None = option(None, "Address of a Dask scheduler that shares this storage.")
    since: str | None = option(None, "Only frames captured at or after this ISO date or time.")
    until: str | None = option(None, "Only frames captured before this ISO date or time.")
    timezone: str | None = option(None, "The cameras' time zone, such as Europe/Amsterdam.")
    time_pattern: str | None = option(None, "How paths spell the time, such as %d.%m.%Y_%H%M.")
    camera_pattern: str | None = option(None, "A regex whose first group in a path is the camera.")
    bands: tuple[int, int, int] | None = option(None, "A GeoTIFF's red, green and blue bands.")
    settle: float = option(2.0, "Seconds that a file must have lain unchanged.", ge=0)
    moved: bool = option(False, "Declare that SOURCE is the archive in --out, at a new place.")
    start_over: bool = option(False, "Set aside the results in --out, and process all again.")


@dataclass(frozen=True, kw_only=True)
class DehazeSettings(ArchiveSettings):
    """Write a dehazed copy of an image, a video or a folder tree."""

    dehazer: str = option("view", f"{_DEHAZERS}.")


@dataclass(frozen=True, kw_only=True)
class DetectSettings(ArchiveSettings):
    """Dehaze, detect objects, and score with --map-report."""

    dehazer: tuple[str, ...] = option(
        ("detect",), f"{_DEHAZERS}. Repeat it with --map-report to compare.", min_length=1
    )
    detector: str = option("yolo11n.pt", "An Ultralytics model name or file, or a Hugging Face id.")
    conf: float = option(0.25, "The least confidence to report.", ge=0.001, le=1)
    classes: str | None = option(None, "Only these classes, separated by commas.")
    size: int | None = option(None, "The detector's input size. Default: its own.", ge=32, le=4096)
    tile: bool = option(False, "Detect on overlapping full-resolution tiles, for large scenes.")
    stride: int = option(1, "In videos, detect on every Nth frame.", ge=1)
    map_report: bool = option(False, "Score raw against dehazed frames; needs labels.")
    annotations: Path | None = option(None, "A COCO file, or a folder of VOC or YOLO labels.")
    coco: bool = option(False, "Also write COCO results, with the ids of --annotations.")
    yolo: bool = option(False, "Also write YOLO text labels.")
    draw: bool = option(False, "Also write each frame with its boxes drawn.")


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(NetworkSettings):
    """Measure PSNR and SSIM on hazy and clear pairs."""

    hazy: Path = field(metadata={"description": "Folder of hazy images."})
    clear: Path = field(metadata={"description": "Folder of their clear twins."})
    dehazer: tuple[str, ...] = option(("view",), f"{_DEHAZERS}. Repeat to compare.", min_length=1)


@dataclass(frozen=True, kw_only=True)
class SynthesizeSettings(Settings):
    """Write a hazy copy of a set of images, with its labels."""

    source: Path
    mode: HazeMode = option("ground", "Haze that deepens with distance, or haze seen from above.")
    level: HazeLevel = option("mixed", "How thick the haze is; mixed draws from the whole range.")
    seed: int = option(0, "The same seed gives the same haze.", ge=0)
    annotations: Path | None = option(None, "Labels to carry along, if not in a usual place.")


@dataclass(frozen=True, kw_only=True)
class DemoSettings(NetworkSettings):
    """Run the whole chain on sample photos; needs no data."""

    detector: str | None = option(None, "Default: YOLO11n, or DETR if that cannot be downloaded.")


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """Pairs; or clear images, which are hazed on the fly; or real hazy images alone."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    clear: Path | None = None
    hazy: Path | None = None
    annotations: Path | None = None
    share: float = option(1.0, "How often it is drawn, relative to the other sets.", gt=0)
    unhazed: float = option(0.15, "The share of clear images that stay clear.", ge=0, le=1)
    transplant: float = option(
        0.0, "The share of pairs whose haze goes on another scene.", ge=0, le=1
    )
    scarce: bool = option(False, "A few dozen pairs: zoom, turn and relight them harder.")
    wisps: bool = option(False, "Patchy haze: give it fine wisps when it is transplanted.")
    dusk: float = option(0.0, "The share of images seen in dim, coloured light.", ge=0, le=1)
    road: bool = option(False, "Labelled clear roads: fog them by distance, and light the lamps.")


@dataclass(frozen=True, kw_only=True)
class LossWeights:
    """A weight of 0 switches a term off."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    adversarial: float = option(0.002, "Fool three discriminators.", ge=0)
    perceptual: float = option(0.002, "Match the clear image's VGG features.", ge=0)
    style: float = option(0.002, "Match their Gram matrices.", ge=0)
    feature: float = option(0.002, "Encode hazy and clear images alike.", ge=0)
    pixel: float = option(1.0, "Match the clear image's pixels.", ge=0)
    smoothness: float = option(0.05, "Keep gain and offset smooth (not in the paper preset).", ge=0)
    exposure: float = option(0.0, "Keep real, unpaired fog from going dark or clipping.", ge=0)
    cast: float = option(0.0, "Keep real, unpaired fog from taking on new colours.", ge=0)
    likeness: float = option(0.0, "Match the clear frame's deep features, on objects most.", ge=0)
    guidance: float = option(0.0, "With refine: tune both networks to what DETR finds.", ge=0)
    detector: float = option(0.05, "Please the frozen detector, if one is given.", ge=0)
    retention: float = option(0.05, "Keep its scores for classes that are not labelled.", ge=0)


@dataclass(frozen=True, kw_only=True)
class TrainSettings(NetworkSettings):
    """Train a dehazer, or tune one for your own detector."""

    clear: Path | None = option(None, "Clear images; without --hazy they are hazed on the fly.")
    hazy: Path | None = option(None, "Their hazy twins, or labelled hazy frames for --detector.")
    annotations: Path | None = option(None, "Labels of those frames, for --detector.")
    detector: str | None = option(None, "A frozen detector to tune the dehazer for.")
    start: str | None = option(None, "Weights to fine-tune: view, detect, aerial or a file.")
    preset: Preset = option("fast", "The generator's form, unless --start sets it.")
    width: int = option(16, "Channels of the first layer, unless --start sets it.", ge=2, le=256)
    texture: bool = option(False, "Also judge haze by fine texture, unless --start sets it.")
    steps: int = option(2000, "How many steps to train for.", ge=1)
    minutes: float | None = option(None, "Train for this long instead.", gt=0)
    batch: int = option(16, "Images in a step.", ge=1)
    size: int = option(128, "Side of the training crops.", ge=64, multiple_of=4)
    learning_rate: float | None = option(
        None, "Default: 0.002; 0.0004 with --start; 0.0001 to tune for a --detector.", gt=0
    )
    dropout: float = option(
        0.0, "Keeps a few dozen scenes from being learnt by heart.", ge=0, le=0.9
    )
    seed: int = option(0, "The same seed gives the same weights.", ge=0)
    haze: HazeMode = option("ground", "The kind of haze that is synthesized.")
    max_gain: float = option(5.0, "Synthetic haze is only to be thinned this many times.", ge=1)
    contrast: bool = option(False, "Aim for pictures with even local contrast, for detectors.")
    refine: bool = option(False, "Train a refiner that follows --start.")
    critic_batch: int = option(2, "Images of a step that the paper's four losses see.", ge=1)
    critic_size: int = option(64, "Side of the crops that they see.", ge=64)
    detector_batch: int = option(2, "Frames in a step for the detector and likeness losses.", ge=1)
    detector_size: int = option(640, "Their longer side.", ge=64, multiple_of=32)
    validate_every: int = option(250, "Steps between validations and checkpoints.", ge=1)
    sets: tuple[TrainingSet, ...] = ()  # these two come from a settings file or from Python
    losses: LossWeights = LossWeights()

    def gives_pairs(self, images: TrainingSet) -> bool:
        """With `contrast` or `refine`, real fog is its own target."""
        return bool(images.clear) or self.contrast or self.refine


COMMANDS: dict[str, type[Settings]] = {
    "dehaze": DehazeSettings,
    "detect": DetectSettings,
    "evaluate": EvaluateSettings,
    "synthesize": SynthesizeSettings,
    "train": TrainSettings,
    "demo": DemoSettings,
}
