"""Streaming video in and out, keeping its timing, rotation and sound."""

import contextlib
import io
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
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
            decoder = container.streams.video[0].codec_context
            if decoder.width * decoder.height > MAX_PIXELS:
                raise FrameError(path, f"over the limit of {MAX_PIXELS // 10**6} megapixels")
            self.created: datetime | None = None
            with contextlib.suppress(KeyError, ValueError):
                self.created = datetime.fromisoformat(container.metadata["creation_time"])

    def frames(self, stride: int = 1) -> Iterator[VideoFrame]:
        """Every `stride`th frame, upright."""
        with self._open() as container:
            for number, seconds, frame in self._decode(container, lambda _: None):
                if number % stride == 0:
                    yield VideoFrame(_upright(frame), number, seconds)

    def rewrite(self, target: Path, change: Callable[[VideoFrame], Pixels]) -> None:
        """Write the video with each frame changed. Sound is copied as it is."""
        with self._open() as source, target.open("wb") as file:
            kind, codec = self._output_format(source)
            with av.open(file, "w", kind) as sink:
                sink.metadata.update(source.metadata)
                video = _stream_like(source.streams.video[0], sink, codec)
                sounds = {s.index: sink.add_stream_from_template(s) for s in source.streams.audio}
                waiting: list[av.Packet] = []  # no header can be written before the first frame

                def keep_sound(packet: av.Packet) -> None:
                    packet.stream = sounds[packet.stream_index]
                    waiting.append(packet)

                for number, seconds, frame in self._decode(source, keep_sound):
                    if number == 0:
                        video.set_display_rotation(frame.rotation)
                        for name in _COLOUR:
                            setattr(video.codec_context, name, getattr(frame, name))
                    pixels = change(VideoFrame(_upright(frame), number, seconds))
                    changed = _frame_like(frame, pixels, video.codec_context.pix_fmt)
                    sink.mux([*video.encode(changed), *waiting])
                    waiting.clear()
                sink.mux([*video.encode(), *waiting])

    def _output_format(self, source: Any) -> tuple[str, str]:
        """What the suffix promises or, as cameras do, a container that can hold the sound."""
        sounds = {
            each.codec_context and each.codec_context.codec.canonical_name
            for each in source.streams.audio
        }
        for suffix in (self.path.suffix.lower(), ".mov", ".mkv"):
            with av.open(io.BytesIO(), "w", _FORMATS[suffix][0]) as trial:
                if sounds <= trial.supported_codecs:
                    return _FORMATS[suffix]
        raise FrameError(self.path, "its sound is of a kind that cannot be copied")

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        containers = {"format_whitelist": "mov,mp4,matroska,webm,avi"}
        path = str(self.path.absolute())
        try:
            with av.open(path, container_options=containers) as container:
                if not (container.streams.video and container.streams.video[0].codec_context):
                    raise FrameError(self.path, "it holds no pictures in a known codec")
                container.streams.video[0].codec_context.options = {"err_detect": "explode"}
                yield container
        except av.FFmpegError as error:
            raise FrameError(self.path, f"damaged or unfinished video: {error.strerror}") from error

    def _decode(
        self, container: Any, on_sound: Callable[[av.Packet], None]
    ) -> Iterator[tuple[int, float, av.VideoFrame]]:
        """Each frame's number, its time since the first, and the frame."""
        stream = container.streams.video[0]
        number, first, reached = 0, None, 0.0
        slots: deque[int] = deque()  # AVI times its frames only by their places in the file
        for packet in container.demux():
            if packet.is_corrupt:
                raise FrameError(self.path, f"damaged or unfinished video at {reached:.1f} s")
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.type == "audio" and packet.size:
                on_sound(packet)
            elif packet.stream is stream:
                if container.format.name == "avi" and packet.dts is not None:
                    slots.append(packet.dts)
                for frame in stream.decode(packet):
                    frame.pts = slots.popleft() if slots else frame.pts
                    if frame.pts is None:
                        raise FrameError(self.path, f"frame {number} has no time")
                    frame.time_base = stream.time_base
                    first = frame.time if first is None else first
                    yield number, frame.time - first, frame
                    number += 1
        # A file cut off between two packets decodes cleanly, but is shorter than it claims.
        claimed = (container.duration or 0) / av.time_base
        if number == 0 or reached < claimed - max(1, 3 / (stream.average_rate or 25)):
            raise FrameError(self.path, f"unfinished video: {reached:.1f} s of {claimed:.1f} s")


def _stream_like(original: Any, sink: Any, codec: str) -> Any:
    video = sink.add_stream(codec, original.average_rate or 25, _QUALITY[codec])
    encoder, decoder = video.codec_context, original.codec_context
    encoder.width, encoder.height = decoder.width, decoder.height
    even = decoder.width % 2 == decoder.height % 2 == 0
    encoder.pix_fmt = "yuv420p" if even or codec != "libx264" else "yuv444p"
    tick = Fraction(original.time_base.num, original.time_base.den)
    if codec == "mpeg4":  # it cannot count in finer steps than these
        tick = max(tick.limit_denominator(65_535), Fraction(1, 65_535))
    video.time_base = encoder.time_base = tick
    if original.sample_aspect_ratio:
        encoder.sample_aspect_ratio = original.sample_aspect_ratio
    return video


def _frame_like(original: av.VideoFrame, upright: Pixels, layout: str) -> av.VideoFrame:
    stored = np.ascontiguousarray(np.rot90(to_8_bits(upright), -round(original.rotation / 90)))
    frame = av.VideoFrame.from_numpy_buffer(stored, "rgb24").reformat(
        format=layout, dst_colorspace=original.colorspace, dst_color_range=original.color_range
    )
    frame.pts, frame.time_base = original.pts, original.time_base
    return frame


def _upright(frame: av.VideoFrame) -> Pixels:
    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
    return np.ascontiguousarray(pixels)
