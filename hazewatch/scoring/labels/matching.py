"""Which labels belong to which image."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from hazewatch.errors import HazewatchError
from hazewatch.frames.finding import IMAGE_SUFFIXES
from hazewatch.scoring.labels.types import LabelSet


def match_labels(labels: LabelSet, images: Collection[str], root: Path) -> dict[str, str]:
    """The label name of each image that has one; images are named by their paths under `root`.

    Two names match if one path ends with the other; the longest such match wins, then the one
    that agrees with `root` and with the suffix too. A tie is an error, never a guess.
    """
    by_stem = defaultdict(list)
    for image in images:
        by_stem[_parts(image)[-1]].append(image)
    claims = defaultdict(list)
    for name in labels.frames:
        scored = [(_likeness(name, image, root), image) for image in by_stem[_parts(name)[-1]]]
        if best := _best(labels, name, scored):
            claims[best[1]].append((best[0], name))
    matched = {
        image: best[1] for image, own in claims.items() if (best := _best(labels, image, own))
    }
    if not matched:
        raise HazewatchError(
            f"{labels.path}: none of its {len(labels.frames)} labelled names matches any of the "
            f"{len(images)} images ({few(labels.frames)} against {few(images)})"
        )
    return matched


def same_place(name: str, image: str, root: Path) -> bool:
    """Whether the image's whole path ends with the label's name."""
    ours = _parts(name)
    return [*root.absolute().parts, *_parts(image)][-len(ours) :] == ours


def few(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:3]) + (", …" if len(ordered) > 3 else "")


def _parts(name: str) -> list[str]:
    name = unicodedata.normalize("NFC", name)
    stem = name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name
    return stem.split("/")


def _likeness(name: str, image: str, root: Path) -> float:
    ours, theirs = _parts(name), _parts(image)
    shared = min(len(ours), len(theirs))
    if ours[-shared:] != theirs[-shared:]:
        return 0
    same_suffix = name.rpartition(".")[2].lower() == image.rpartition(".")[2].lower()
    return (
        shared
        + 0.4 * same_place(name, image, root)
        + 0.2 * (len(ours) == len(theirs))
        + 0.1 * same_suffix
    )


def _best(labels: LabelSet, name: str, scored: list[tuple[float, str]]) -> tuple[float, str] | None:
    top = max((score for score, _ in scored), default=0)
    winners = [other for score, other in scored if score == top > 0]
    if len(winners) > 1:
        raise HazewatchError(f"{labels.path}: {name} matches each of {few(winners)}; rename one")
    return (top, winners[0]) if winners else None
