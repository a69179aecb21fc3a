"""Dehaze, then detect: the one chain behind images, video frames, scenes and arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import cv2

from hazewatch.dehazing.correction import Window
from hazewatch.dehazing.dehazer import Dehazer, Plan
from hazewatch.detection.detections import Detections, Detector
from hazewatch.detection.loading import class_indices
from hazewatch.detection.tiling import Tile, merge, tiles_of
from hazewatch.frames.decoding import Frame
from hazewatch.frames.pixels import Pixels, Thumbnail, fitted_size, thumbnail_of, to_8_bits
from hazewatch.parallel import map_on_cores

_TILES_AT_ONCE = 4


@dataclass(frozen=True)
class Picture:
    pixels: Pixels  # all of it, perhaps reduced
    width: int  # at full size
    height: int
    read: Callable[[int, int, int, int], Pixels] | None = None  # a full-size part, if on disk

    @staticmethod
    def of(pixels: Pixels) -> Picture:
        return Picture(pixels, pixels.shape[1], pixels.shape[0])

    @staticmethod
    def of_frame(frame: Frame) -> Picture:
        return Picture(frame.pixels, frame.width, frame.height)

    @cached_property
    def thumbnail(self) -> Thumbnail:
        return thumbnail_of(self.pixels)

    def part(self, tile: Tile) -> Pixels:
        if self.read:
            return self.read(*tile)
        return self.pixels[tile.top : tile.top + tile.height, tile.left : tile.left + tile.width]


class Chain:
    def __init__(self, detector: Detector, classes: tuple[str, ...] | None, tile: bool) -> None:
        self.detector, self._tile = detector, tile
        self._wanted = class_indices(detector, classes)
        self.long_side = None if tile else detector.size  # the most that is worth decoding

    def reduced(self, picture: Picture) -> Picture:
        """The picture with only the pixels that the detector will see."""
        if self.long_side is None or max(picture.pixels.shape) <= self.long_side:
            return picture
        size = fitted_size(picture.width, picture.height, self.long_side)
        return Picture(cv2.resize(picture.pixels, size), picture.width, picture.height)

    def detect(
        self,
        pictures: Sequence[Picture],
        dehazer: Dehazer,
        plans: Sequence[Plan],
        confidence: float,
    ) -> list[Detections]:
        """The objects in each picture, once it is dehazed to its plan, in full-size pixels."""
        if self._tile:
            work = zip(pictures, plans, strict=True)
            return [self._detect_tiled(each, dehazer, plan, confidence) for each, plan in work]
        frames = list(map(to_8_bits, dehazer.apply_all(plans, [each.pixels for each in pictures])))
        found = self.detector(frames, confidence, self._wanted)
        return [
            objects.moved((each.width / frame.shape[1], each.height / frame.shape[0]))
            for each, frame, objects in zip(pictures, frames, found, strict=True)
        ]

    def _detect_tiled(
        self, picture: Picture, dehazer: Dehazer, plan: Plan, confidence: float
    ) -> Detections:
        size = picture.width, picture.height
        tiles = tiles_of(*size, self.detector.size)

        def detect(parts: Sequence[tuple[Tile, Pixels]]) -> list[Detections]:
            frames = [dehazer.apply(plan, part, Window(*tile[:2], *size)) for tile, part in parts]
            return self.detector([to_8_bits(frame) for frame in frames], confidence, self._wanted)

        batches = batched(((tile, picture.part(tile)) for tile in tiles), _TILES_AT_ONCE)
        return merge(tiles, [*found for found in map_on_cores(detect, batches)], *size)
