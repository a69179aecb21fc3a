"""One small picture of any kind of file."""

from pathlib import Path

from hazewatch.frames.decoding import read_frame
from hazewatch.frames.finding import is_video
from hazewatch.frames.pixels import Pixels, shrink
from hazewatch.frames.scenes import is_geotiff, open_scene
lazy from hazewatch.frames.video import Video


def read_overview(path: Path, long_side: int, bands: tuple[int, int, int] | None) -> Pixels:
    """An image, the first frame of a video, or the whole of a scene."""
    if is_video(path.name):
        return shrink(next(Video(path).frames()).pixels, long_side)
    if is_geotiff(path):
        with open_scene(path, bands) as scene:
            return shrink(scene.overview, long_side)
    return shrink(read_frame(path, long_side).pixels, long_side)
