"""The outcome of scoring raw against dehazed frames, as plain data, and the verdict in words."""

from dataclasses import asdict, dataclass, replace
from typing import Any

SCORING_CONFIDENCE = 0.001  # any higher threshold cuts the precision-recall curve short
FEWEST_FRAMES = 5  # with fewer, a bootstrap has too little to draw from


@dataclass(frozen=True)
class ClassScore:
    name: str  # "all" for the mean over classes
    objects: int
    precision: float  # these two at the user's confidence and IoU 0.5
    recall: float
    ap50: float
    ap50_95: float
    curve: list[float]  # precision at IoU 0.5, for recall 0, 0.01, … 1


@dataclass(frozen=True)
class Variant:
    name: str
    scores: list[ClassScore]  # the mean comes last
    gain: float  # in mAP50 over the first variant
    interval: list[float]  # of the gain: 95%, from a paired bootstrap over frames
    by_haze: list[float | None]  # mAP50 in each of Comparison.haze_levels

    @property
    def mean(self) -> ClassScore:
        return self.scores[-1]


@dataclass(frozen=True)
class Comparison:
    frames: int
    confidence: float
    variants: list[Variant]  # the first is what the others are held against
    haze_levels: dict[str, int]  # frames in each
    gained: dict[str, int]  # frames where the second variant did best: more hits less false alarms
    lost: dict[str, int]

    def verdict(self, variant: Variant) -> str:
        low, high = variant.interval
        if self.frames < FEWEST_FRAMES or low <= 0 <= high:
            return "too close to tell"
        return "helps" if low > 0 else "hurts"

    def sentence(self, variant: Variant) -> str:
        subject = {"dehazed": "Dehazing", "tuned": "Tuning"}.get(variant.name, variant.name)
        verdict = self.verdict(variant)
        opening = f"{subject} {verdict}" if " " not in verdict else f"{subject}: {verdict}"
        before, after = (100 * each.mean.ap50 for each in (self.variants[0], variant))
        verb = "rises" if after > before else "falls" if after < before else "goes"
        low, high = (100 * end for end in variant.interval)
        spread = f"95% interval {low:+.1f} to {high:+.1f}"
        if self.frames < FEWEST_FRAMES:
            spread = "too few frames for an interval"
        return (
            f"{opening}. mAP50 {verb} from {before:.1f} to {after:.1f} on {self.frames} frames "
            f"({100 * variant.gain:+.1f} points; {spread})."
        )

    def headline(self) -> list[dict[str, Any]]:
        return [
            {"variant": each.name, "map50": each.mean.ap50, "map50_95": each.mean.ap50_95}
            | (
                {"gain": each.gain, "interval": each.interval, "verdict": self.verdict(each)}
                if number
                else {}
            )
            for number, each in enumerate(self.variants)
        ]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> Comparison:
        variants = [
            Variant(**each | {"scores": [ClassScore(**score) for score in each["scores"]]})
            for each in stored["variants"]
        ]
        return replace(Comparison(**stored), variants=variants)
