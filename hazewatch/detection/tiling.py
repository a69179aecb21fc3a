"""Overlapping tiles of a large scene, and one box per object from all of them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hazewatch.detection.detections import Detections, outline

OVERLAP = 0.25  # of a tile's side: any object up to that size is whole in some tile
_EDGE = 3  # pixels from a tile's inner edge within which a box counts as cut off
_SAME = 0.5  # overlap above which two boxes of a class, from different tiles, are one object
_DOUBTFUL = 0.25  # a whole box this much less confident than a piece does not stand in for it
_CELL = 256


class Tile(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def tiles_of(width: int, height: int, side: int) -> list[Tile]:
    def starts(length: int) -> list[int]:
        count = max(int(np.ceil((length - side) / (side * (1 - OVERLAP)))), 0) + 1
        return np.linspace(0, max(length - side, 0), count).round().astype(int).tolist()

    size = min(side, width), min(side, height)
    return [Tile(left, top, *size) for top in starts(height) for left in starts(width)]


def merge(
    tiles: Sequence[Tile], found: Sequence[Detections], width: int, height: int
) -> Detections:
    """Join each tile's detections, given in the tile's own pixels, into the scene's.

    Whole boxes come first, by confidence. A cut-off box is dropped if it lies in a whole one; the
    pieces of an object too large for any tile are united.
    """
    everything = Detections.joined(
        [f.moved(shift=t[:2]) for t, f in zip(tiles, found, strict=True)]
    )
    origins = np.repeat(np.arange(len(tiles)), [len(each) for each in found])
    views = np.array([(t.left, t.top, t.left + t.width, t.top + t.height) for t in tiles])[origins]
    boxes, corners = everything.boxes, everything.corners
    inner = views != [0, 0, width, height]
    cut = (((boxes - views) * [1, 1, -1, -1] <= _EDGE) & inner).any(axis=1)
    seen_by: dict[int, set[int]] = {}  # for each kept box, the tiles that it stands for
    nearby: dict[tuple[str, int, int], set[int]] = defaultdict(set)

    def cells(index: int) -> list[tuple[str, int, int]]:
        left, top, right, bottom = (boxes[index] // _CELL).astype(int).tolist()
        return list(
            product([everything.classes[index]], range(left, right + 1), range(top, bottom + 1))
        )

    def likeness(new: int, old: int) -> float:
        if cut[old]:  # two pieces of one object agree within the strip that both tiles see
            both = np.r_[
                np.maximum(views[new], views[old])[:2], np.minimum(views[new], views[old])[2:]
            ]
            low, high = np.tile(both[:2], 2), np.tile(both[2:], 2)
            return _overlap(
                outline(boxes[new].clip(low, high)), outline(boxes[old].clip(low, high))
            )
        if cut[new] and everything.confidences[old] < _DOUBTFUL * everything.confidences[new]:
            return 0
        piece, whole = (outline(boxes[i]) if corners is None else corners[i] for i in (new, old))
        return _overlap(piece, whole, of_first=cut[new])

    # Pieces go tile by tile, so that each meets the neighbour that it continues.
    for index in np.lexsort((-everything.confidences, origins * cut, cut)).tolist():
        origin = int(origins[index])
        near = np.fromiter({*nearby[cell] for cell in cells(index)}, int)
        touching = (boxes[near, :2] < boxes[index, 2:]) & (boxes[index, :2] < boxes[near, 2:])
        # The detector has already told apart the objects within one tile.
        rivals = [
            old
            for old in near[touching.all(axis=1)].tolist()
            if origin not in seen_by[old] or (cut[index] and not cut[old])
        ]
        score, keeper = max(((likeness(index, old), old) for old in rivals), default=(0, index))
        if score <= _SAME:
            keeper, seen_by[index] = index, set()
        elif cut[keeper]:
            for extent in (boxes, views):
                pair = extent[[keeper, index]]
                extent[keeper] = np.r_[pair[:, :2].min(axis=0), pair[:, 2:].max(axis=0)]
            everything.confidences[keeper] = everything.confidences[[keeper, index]].max()
            if corners is not None:
                corners[keeper] = cv2.boxPoints(
                    cv2.minAreaRect(corners[[keeper, index]].reshape(-1, 2))
                )
        seen_by[keeper].add(origin)
        for cell in cells(keeper):
            nearby[cell].add(keeper)
    return everything[np.array(list(seen_by), int)]


def _overlap(first: NDArray, second: NDArray, of_first: bool = False) -> float:
    """The intersection of two convex outlines, over their union or over the first."""
    areas = cv2.contourArea(first), cv2.contourArea(second)
    if not min(areas):
        return 0.0
    shared = cv2.intersectConvexConvex(first, second)[0]
    return shared / (areas[0] if of_first else sum(areas) - shared)
