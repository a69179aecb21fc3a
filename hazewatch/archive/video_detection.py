"""The chain over one video, whose frames must be planned in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from hazewatch.archive.chain import Chain, Picture
from hazewatch.archive.records import Detecting
from hazewatch.dehazing.dehazer import Dehazer, Plan
from hazewatch.dehazing.smoothing import Smoother
from hazewatch.detection.detections import Detections
from hazewatch.detection.drawing import draw
from hazewatch.frames.pixels import Pixels
from hazewatch.frames.video import Video, VideoFrame
from hazewatch.parallel import map_on_cores

_BATCH = 4


@dataclass(frozen=True)
class Moment:
    number: int
    seconds: float
    picture: Picture
    plan: Plan


@dataclass(frozen=True)
class VideoDetection:
    video: Video
    chain: Chain
    dehazer: Dehazer
    job: Detecting
    report: Callable[[Moment, Detections], object]  # hears of each examined frame, in order
    smooth: Smoother = field(default_factory=Smoother)

    def run(self) -> None:
        batches = batched(map(self._plan, self.video.frames(self.job.stride)), _BATCH)
        for results in map_on_cores(self._detect, batches):
            for moment, found in results:
                self.report(moment, found)

    def run_and_draw(self, target: Path) -> None:
        """Also write every frame with its boxes; between strides, the last ones stay."""
        moment: Moment
        found: Detections

        def change(frame: VideoFrame) -> Pixels:
            nonlocal moment, found
            if frame.number % self.job.stride == 0:
                [(moment, found)] = self._detect([self._plan(frame)])
                self.report(moment, found)
            return draw(self.dehazer.apply(moment.plan, frame.pixels), found)

        self.video.rewrite(target, change)

    def _plan(self, frame: VideoFrame) -> Moment:
        picture = self.chain.reduced(Picture.of(frame.pixels))
        plan = self.smooth(
            self.dehazer.plan([picture.thumbnail])[0], picture.thumbnail, frame.seconds
        )
        return Moment(frame.number, frame.seconds, picture, plan)

    def _detect(self, moments: Sequence[Moment]) -> list[tuple[Moment, Detections]]:
        pictures, plans = [each.picture for each in moments], [each.plan for each in moments]
        found = self.chain.detect(pictures, self.dehazer, plans, self.job.confidence)
        return list(zip(moments, found, strict=True))
