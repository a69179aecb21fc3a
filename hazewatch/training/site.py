"""Whether tuning for a detector paid, on the labelled hazy frames that training held back."""

from collections.abc import Sequence
from pathlib import Path

from hazewatch.archive.chain import Chain, Picture
from hazewatch.dehazing.dehazer import open_dehazer
from hazewatch.detection.detections import Detections, class_key
from hazewatch.detection.loading import open_detector
from hazewatch.frames.decoding import read_frame
from hazewatch.scoring.comparing import ScoredFrame, compare
from hazewatch.scoring.comparison import SCORING_CONFIDENCE, Comparison
from hazewatch.settings import DetectSettings, TrainSettings
from hazewatch.training.datasets import Dataset


def compare_on_held_back(
    datasets: Sequence[Dataset], detector_path: Path, settings: TrainSettings, tuned: Path
) -> Comparison | None:
    real = [each for each in datasets if each.settings.hazy and each.classes]
    held = [(s.hazy, s.labels) for each in real for s in each.held_back if s.hazy and s.labels]
    if not any(labels.classes for _, labels in held):
        return None
    detector = open_detector(detector_path, settings.device)
    classes = sorted(
        frozenset(map(class_key, detector.classes)).intersection(*(d.classes for d in real))
    )
    chain = Chain(detector, tuple(classes), tile=False)
    names = {"before": settings.start or "none", "tuned": str(tuned)}
    dehazers = {title: open_dehazer(name, settings.device) for title, name in names.items()}
    frames, found = [], {title: list[Detections]() for title in dehazers}
    for path, labels in held:
        frame = read_frame(path, chain.long_side)
        picture = chain.reduced(Picture.of_frame(frame))
        for title, dehazer in dehazers.items():
            plans = dehazer.plan([picture.thumbnail])
            found[title] += chain.detect([picture], dehazer, plans, SCORING_CONFIDENCE)
        frames.append(
            ScoredFrame(path.name, labels.in_pixels(frame.width, frame.height), plans[0].haze)
        )
    return compare(frames, found, classes, DetectSettings.conf)
