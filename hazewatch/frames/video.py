"""Streaming video in and out, keeping its timing, rotation and sound."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import av
import numpy as np

from hazewatch.errors import FrameError
from hazewatch.frames.decoding import MAX_PIXELS
from hazewatch.frames.pixels import Pixels, to_8_bits

# By suffix: the container and the codec. Naming the container also stops FFmpeg from following
# a playlist that is dressed up as a video.
_FORMATS = {
    ".mp4": ("mp4", "libx264"),
    ".m4v": ("mp4", "libx264"),
    ".mov": ("mov", "libx264"),
    ".mkv": ("matroska", "libx264"),
    ".avi": ("avi", "mpeg4"),
    ".webm": ("webm", "libvpx-vp9"),
}
_QUALITY = {
    "libx264": {"crf": "19", "preset": "veryfast"},
    "libvpx-vp9": {"crf": "28", "b": "0", "cpu-used": "5"},
    "mpeg4": {"qmin": "2", "qmax": "3"},
}
_COLOUR = ("colorspace", "color_range", "color_primaries", "color_trc")


@dataclass(frozen=True)
class VideoFrame:
    pixels: Pixels
    number: int
    seconds: float  # since the first frame


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise FrameError(path, f"over the limit of {MAX_PIXELS // 10**6} megapixels")
            self.created: datetime | None = None
            with contextlib.suppress(KeyError, ValueError):
                self.created = datetime.fromisoformat(container.metadata["creation_time"])

    def frames(self, stride: int = 1) -> Iterator[VideoFrame]:
        """Every `stride`th frame, upright."""
        with self._open() as container:
            for number, seconds, frame in self._decode(container, container.demux(video=0)):
                if number % stride == 0:
                    yield VideoFrame(_upright(frame), number, seconds)

    def rewrite(self, target: Path, change: Callable[[VideoFrame], Pixels]) -> None:
        """Write the video with each frame changed. Sound is copied as it is."""
        kind, codec = _FORMATS[self.path.suffix.lower()]
        with self._open() as source, target.open("wb") as file, av.open(file, "w", kind) as sink:
            sink.metadata.update(source.metadata)
            original = source.streams.video[0]
            rate = original.average_rate or original.guessed_rate or 25
            video: Any = sink.add_stream(codec, rate, _QUALITY[codec])
            video.width, video.height = original.width, original.height
            even = original.width % 2 == original.height % 2 == 0
            video.pix_fmt = "yuv420p" if even or codec != "libx264" else "yuv444p"
            if kind != "avi":  # which has a fixed rate, and no times of its own
                video.time_base = video.codec_context.time_base = original.time_base
            if original.sample_aspect_ratio:
                video.codec_context.sample_aspect_ratio = original.sample_aspect_ratio
            sounds = {s.index: sink.add_stream_from_template(s) for s in source.streams.audio}
            waiting: list[av.Packet] = []  # the header cannot be written before the first frame

            def pictures() -> Iterator[av.Packet]:
                for packet in source.demux(original, *source.streams.audio):
                    if packet.stream is original:
                        yield packet
                    elif packet.size:
                        packet.stream = sounds[packet.stream.index]
                        waiting.append(packet)

            for number, seconds, frame in self._decode(source, pictures()):
                if number == 0:
                    video.set_display_rotation(frame.rotation)
                    for name in _COLOUR:
                        setattr(video.codec_context, name, getattr(frame, name))
                pixels = change(VideoFrame(_upright(frame), number, seconds))
                stored = np.ascontiguousarray(
                    np.rot90(to_8_bits(pixels), -round(frame.rotation / 90))
                )
                changed = av.VideoFrame.from_numpy_buffer(stored, "rgb24").reformat(
                    format=video.pix_fmt,
                    dst_colorspace=frame.colorspace,
                    dst_color_range=frame.color_range,
                )
                if kind != "avi":
                    changed.pts, changed.time_base = frame.pts, frame.time_base
                sink.mux([*video.encode(changed), *waiting])
                waiting.clear()
            sink.mux([*video.encode(), *waiting])

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        containers = {"format_whitelist": "mov,mp4,matroska,webm,avi"}
        try:
            with av.open(str(self.path.absolute()), container_options=containers) as container:
                if not container.streams.video:
                    raise FrameError(self.path, "it holds no pictures")
                container.streams.video[0].codec_context.options = {"err_detect": "explode"}
                yield container
        except av.FFmpegError as error:
            raise FrameError(self.path, f"damaged or unfinished video: {error.strerror}") from error

    def _decode(
        self, container: Any, packets: Iterable[av.Packet]
    ) -> Iterator[tuple[int, float, av.VideoFrame]]:
        stream = container.streams.video[0]
        rate = float(stream.average_rate or 25)
        number, first, seconds = 0, None, 0.0
        for packet in packets:
            if packet.is_corrupt:
                raise FrameError(self.path, f"damaged or unfinished video at {seconds:.1f} s")
            for frame in stream.decode(packet):
                # AVI lists frames in the order of decoding, so its times say nothing.
                untimed = frame.time is None or container.format.name == "avi"
                time = number / rate if untimed else frame.time
                first = time if first is None else first
                seconds = time - first
                yield number, seconds, frame
                number += 1
        # A file cut off between two packets decodes cleanly, but is shorter than it claims.
        claimed = float(stream.duration * stream.time_base) if stream.duration else 0
        if not claimed and len(container.streams) == 1:
            claimed = (container.duration or 0) / av.time_base
        if number == 0 or seconds < claimed - max(1, 3 / rate):
            raise FrameError(self.path, f"unfinished video: {seconds:.1f} s of {claimed:.1f} s")


def _upright(frame: av.VideoFrame) -> Pixels:
    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
    return np.ascontiguousarray(pixels)
