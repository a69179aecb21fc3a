"""Strict decoding of image files into upright RGB frames."""

import io
import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from hazewatch.errors import FrameError
from hazewatch.frames.pixels import Pixels

MAX_PIXELS = 120_000_000
MAX_FILE_BYTES = 1 << 30
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")

# Pillow warns about odd metadata, and about sizes that MAX_PIXELS already governs.
warnings.filterwarnings("ignore", module=r"PIL\.")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

# EXIF orientation: whether to transpose, and then cv2.flip's code.
_UPRIGHT = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


@dataclass(frozen=True)
class Frame:
    """A decoded image, with what is needed to write it again."""

    path: Path
    pixels: Pixels  # smaller than width × height if a reduced size was asked for
    width: int  # of the upright, full-size frame
    height: int
    format: str  # one of FORMATS, from the content and not the name
    exif: Image.Exif
    content: bytes  # the file
    profile: bytes | None = None  # ICC
    alpha: Pixels | None = None  # (height, width)
    grey: bool = False


def read_frame(path: Path, long_side: int | None = None) -> Frame:
    """Decode a file. With `long_side`, a JPEG may come smaller, but not smaller than that."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"the file is over the limit of {MAX_FILE_BYTES >> 30} GiB")
        return _decode(path, path.read_bytes(), long_side)
    except OSError as error:
        raise FrameError(path, error.strerror or f"damaged image: {error}") from error
    except ValueError as error:
        raise FrameError(path, str(error)) from error
    except Exception as error:
        # On damaged bytes, decoders raise anything, and one file must not stop an archive.
        raise FrameError(path, f"damaged image: {error!r}") from error


def read_exif(path: Path) -> Image.Exif | None:
    """From the header alone; None if that is unreadable."""
    try:
        with Image.open(path, formats=FORMATS) as header:
            exif = header.getexif()
            exif.get_ifd(ExifTags.IFD.Exif)  # a TIFF's is read from the file, so before it closes
            return exif
    except Exception:  # as in read_frame
        return None


def _decode(path: Path, content: bytes, long_side: int | None) -> Frame:
    header = _open_header(content)
    exif = header.getexif()
    orientation = exif.get(ExifTags.Base.Orientation, 1)
    width, height = header.size
    format_ = "JPEG" if header.format == "MPO" else str(header.format)
    if format_ == "JPEG":
        pixels = _decode_jpeg(content, header, long_side)
    else:
        pixels = _decode_other(content, header)
    if format_ != "TIFF" and orientation in _UPRIGHT:  # both libraries turn a TIFF themselves
        transpose, flip = _UPRIGHT[orientation]
        if transpose:
            pixels, width, height = cv2.transpose(pixels), height, width
        pixels = pixels if flip is None else cv2.flip(pixels, flip)
    frame = Frame(
        path,
        pixels,
        width,
        height,
        format_,
        exif,
        content,
        profile=None if header.mode == "CMYK" else header.info.get("icc_profile"),
        grey=Image.getmodebase(header.mode) == "L" and header.mode != "P",
    )
    if pixels.shape[2] == 4:
        return replace(frame, pixels=cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), alpha=pixels[..., 3])
    return frame


def _open_header(content: bytes) -> Image.Image:
    too_large = f"the header claims more than the limit of {MAX_PIXELS // 10**6} megapixels"
    if not content:
        raise ValueError("the file is empty")
    try:
        header = Image.open(io.BytesIO(content), formats=FORMATS)
    except Image.DecompressionBombError:
        raise ValueError(too_large) from None
    except UnidentifiedImageError, ImportError:  # the latter if the caller uses Ultralytics
        kind = "an HTML or XML page" if content.lstrip().startswith(b"<") else "damaged or unknown"
        raise ValueError(f"not an image: the content is {kind}") from None
    if header.width * header.height > MAX_PIXELS:
        raise ValueError(too_large)
    if header.format in ("PNG", "WEBP") and getattr(header, "is_animated", False):
        raise ValueError("an animation: save it as a video or as single frames")
    return header


def _decode_jpeg(content: bytes, header: Image.Image, long_side: int | None) -> Pixels:
    # Only halves, quarters and eighths have fast inverse transforms. They blur a little, which
    # shows in mAP unless the picture is still half as large again as it needs to be.
    spare = max(header.size) / (1.5 * long_side) if long_side else 0
    divisor = next((each for each in (8, 4, 2) if spare >= each), 1)
    size = {"min_width": -(-header.width // divisor), "min_height": -(-header.height // divisor)}
    try:
        return simplejpeg.decode_jpeg(content, strict=True, **size)
    except ValueError as error:
        if not _is_camera_quirk(str(error), content):
            raise ValueError(f"damaged JPEG: {error}") from None
    header.load()
    return np.array(header.convert("RGB"))


def _is_camera_quirk(complaint: str, content: bytes) -> bool:
    """Whether the strict decoder objects to something that leaves the picture whole."""
    padding = re.search(r"(\d+) extraneous bytes before marker 0x(\w\w)", complaint)
    if padding is None:
        return bool(re.search("JFIF revision|Invalid SOS|Adobe color|subsampling", complaint))
    if padding[2] != "d9":
        return padding[2] not in {f"d{restart}" for restart in range(8)}
    # Damage also leaves bytes over at the end, but those are picture data and so not all alike.
    end = content.rfind(b"\xff\xd9")
    return set(content[end - max(int(padding[1]), 2) : end]) <= {0x00, 0xFF}


def _decode_other(content: bytes, header: Image.Image) -> Pixels:
    """RGB or RGBA. Pillow knows more layouts, but only OpenCV keeps 16-bit colour."""
    if header.mode in ("F", "I"):
        raise ValueError("32-bit pixels are not supported: save the image with 8 or 16 bits")
    if header.format == "TIFF":
        bits = np.max(header.getexif().get(ExifTags.Base.BitsPerSample, 8))
    else:
        bits = content[24] if header.format == "PNG" else 8  # the bit depth in PNG's first chunk
    if bits != 16:
        return np.array(header.convert("RGBA" if header.has_transparency_data else "RGB"))
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype != np.uint16:
        raise ValueError(f"damaged or signed 16-bit {header.format}")
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
