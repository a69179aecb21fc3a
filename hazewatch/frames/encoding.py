"""Encoding new pixels like the frame they came from: same format, depth, alpha and metadata."""

import io
import struct

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from hazewatch.errors import FrameError
from hazewatch.frames.decoding import Frame
from hazewatch.frames.pixels import Pixels, to_8_bits

JPEG_QUALITY = 92
_SEGMENT_BYTES = 65_533  # the most that one JPEG segment holds
_Tag = ExifTags.Base
# The rest of the first EXIF directory describes how the old pixels were stored.
_KEPT_TAGS = (
    _Tag.ImageDescription,
    _Tag.Make,
    _Tag.Model,
    _Tag.Software,
    _Tag.DateTime,
    _Tag.Artist,
    _Tag.Copyright,
)


def encode_jpeg(pixels: Pixels, quality: int = JPEG_QUALITY) -> bytes:
    return simplejpeg.encode_jpeg(
        np.ascontiguousarray(to_8_bits(pixels)),
        quality,
        colorspace="RGB" if pixels.shape[2] == 3 else "GRAY",
        colorsubsampling="420",
    )


def encode_like(frame: Frame, pixels: Pixels) -> bytes:
    try:
        return _encode(frame, pixels, _upright_exif(frame.exif))
    except (struct.error, TypeError, ValueError, AttributeError) as error:
        # Pillow reads any EXIF value, but raises these on writing one of the wrong type.
        raise FrameError(
            frame.path, f"its metadata is damaged and cannot be kept ({error})"
        ) from error


def _encode(frame: Frame, pixels: Pixels, exif: bytes) -> bytes:
    if frame.grey:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
    if frame.format == "JPEG":
        jpeg = encode_jpeg(pixels)
        after_jfif = 4 + int.from_bytes(jpeg[4:6])
        segments = _jpeg_segments(exif, frame.profile)
        return jpeg[:after_jfif] + segments + jpeg[after_jfif:] if segments else jpeg
    if frame.alpha is not None:
        pixels = np.dstack([pixels, frame.alpha])
    if pixels.dtype == np.uint16 and pixels.shape[2] > 1:
        return _encode_16_bit_colour(pixels, frame, exif)
    file = io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    quality = {"quality": JPEG_QUALITY} if frame.format == "WEBP" else {}
    image.save(
        file, frame.format, exif=exif, icc_profile=frame.profile, compress_level=1, **quality
    )
    return file.getvalue()


def _upright_exif(original: Image.Exif) -> bytes:
    exif = Image.Exif()
    exif.update({tag: original[tag] for tag in _KEPT_TAGS if tag in original})
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        if directory in original:
            tags = original.get_ifd(directory).items()
            # Maker notes and the interoperability block point at offsets in the old file.
            stale = (_Tag.MakerNote, ExifTags.IFD.Interop)
            exif[directory] = {tag: value for tag, value in tags if tag not in stale}
    return exif.tobytes() if exif else b""


def _jpeg_segments(exif: bytes, profile: bytes | None) -> bytes:
    if len(exif) > _SEGMENT_BYTES:
        raise ValueError("the EXIF data is too long")
    segments = [(0xE1, exif)] if exif else []
    if profile:
        starts = range(0, len(profile), _SEGMENT_BYTES - 14)
        for number, start in enumerate(starts, 1):
            chunk = profile[start : start + starts.step]
            segments.append((0xE2, b"ICC_PROFILE\0" + bytes([number, len(starts)]) + chunk))
    return b"".join(
        struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body for kind, body in segments
    )


def _encode_16_bit_colour(pixels: Pixels, frame: Frame, exif: bytes) -> bytes:
    order = {2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[pixels.shape[2]]
    blocks = {cv2.IMAGE_METADATA_EXIF: exif[6:], cv2.IMAGE_METADATA_ICCP: frame.profile}
    kept = {kind: np.frombuffer(block, np.uint8) for kind, block in blocks.items() if block}
    _, content = cv2.imencodeWithMetadata(
        f".{frame.format}", pixels[..., order], list(kept), list(kept.values())
    )
    return content.tobytes()
