"""The chain for Python programs that hold single images, as paths or arrays."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from hazewatch.archive.chain import Chain, Picture
from hazewatch.dehazing.dehazer import open_dehazer
from hazewatch.dehazing.haze_index import judge_haze
from hazewatch.detection.detections import Detections
from hazewatch.detection.loading import locate_detector, open_detector, parse_classes
from hazewatch.errors import UsageError
from hazewatch.frames.decoding import read_frame
from hazewatch.frames.pixels import Pixels
from hazewatch.settings import DetectSettings, Device

Image = Pixels | Path | str


class Pipeline:
    """A dehazer and a detector, loaded once and safe to call from several threads.

    Arrays are (height, width, 3) RGB, uint8 or uint16. The detector loads at the first `detect`.
    """

    def __init__(
        self,
        dehazer: str | Path = DetectSettings.dehazer[0],
        detector: str | Path = DetectSettings.detector,
        *,
        conf: float = DetectSettings.conf,
        classes: Sequence[str] | str | None = None,
        size: int | None = None,
        tile: bool = False,
        device: Device = DetectSettings.device,
    ) -> None:
        if not 0 <= conf <= 1:
            raise UsageError(f"conf must be from 0 to 1, not {conf}")
        self._dehazer = open_dehazer(str(dehazer), device)
        self._detector, self._size, self._tile, self._device = str(detector), size, tile, device
        self._classes = parse_classes(
            classes if isinstance(classes, str) else ",".join(classes or ())
        )
        self._confidence = conf

    def haze(self, image: Image) -> float | None:
        """The haze index, from 0 to 1; None if the frame is too dark to judge."""
        return judge_haze(_picture(image).thumbnail).index

    def dehaze(self, image: Image) -> Pixels:
        """The dehazed picture, of the same size and type. A clear one comes back unchanged."""
        return self._dehazer(_picture(image).pixels)

    def detect(self, image: Image) -> Detections:
        """The objects in the dehazed picture."""
        picture = self._chain.reduced(_picture(image, self._chain.long_side))
        plans = self._dehazer.plan([picture.thumbnail])
        return self._chain.detect([picture], self._dehazer, plans, self._confidence)[0]

    @cached_property
    def _chain(self) -> Chain:
        detector = open_detector(locate_detector(self._detector), self._device, self._size)
        return Chain(detector, self._classes, self._tile)


def _picture(image: Image, long_side: int | None = None) -> Picture:
    if isinstance(image, str | Path):
        return Picture.of_frame(read_frame(Path(image), long_side))
    pixels = np.ascontiguousarray(image)
    if pixels.shape[2:] != (3,) or pixels.dtype not in (np.uint8, np.uint16) or not pixels.size:
        raise UsageError(
            "an array must be (height, width, 3) RGB, uint8 or uint16, "
            f"not {pixels.shape} {pixels.dtype}"
        )
    return Picture.of(pixels)
