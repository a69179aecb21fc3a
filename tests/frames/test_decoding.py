import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps
from samples import put, save, scene

from hazewatch.errors import FrameError
from hazewatch.frames import decoding
from hazewatch.frames.decoding import read_frame


def encoded(kind, **options):
    file = io.BytesIO()
    Image.fromarray(scene(width=320, height=240)).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_frame_is_turned_upright_as_pillow_turns_it(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = save(tmp_path / f"a.{suffix}", scene(), exif=exif.tobytes())
    expected = np.array(ImageOps.exif_transpose(Image.open(path)))
    frame = read_frame(path)
    assert (frame.height, frame.width) == expected.shape[:2]
    assert np.abs(frame.pixels.astype(int) - expected).mean() < 1


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("grey.jpg", "L", {}),
        ("cmyk.jpg", "CMYK", {}),
        ("progressive.JPG", "RGB", {"progressive": True}),
        ("png-in-disguise.jpg", "RGB", {"format": "PNG"}),
        ("palette.png", "P", {}),
        ("bilevel.png", "1", {}),
        ("alpha.png", "RGBA", {}),
        ("cmyk.tiff", "CMYK", {}),
        ("a.bmp", "RGB", {}),
    ],
)
def test_each_layout_reads_as_pillow_shows_it(tmp_path, name, mode, options):
    path = save(tmp_path / name, Image.fromarray(scene()).convert(mode), **options)
    expected = np.array(Image.open(path).convert("RGB"))
    assert np.abs(read_frame(path).pixels.astype(int) - expected).mean() <= 1


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bits_are_kept(tmp_path, suffix):
    pixels = scene().astype(np.uint16) * 256 + 7
    cv2.imwrite(tmp_path / f"a.{suffix}", pixels[..., ::-1])
    assert np.array_equal(read_frame(tmp_path / f"a.{suffix}").pixels, pixels)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "BMP", "TIFF"]), st.floats(0, 0.97))
def test_a_truncated_file_is_never_read(tmp_path_factory, kind, share):
    content = encoded(kind)
    path = put(tmp_path_factory.mktemp("cut") / "a.jpg", content[: int(share * len(content))])
    with pytest.raises(FrameError, match=r"a\.jpg"):
        read_frame(path)


@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "BMP", "TIFF"]),
    st.integers(0, 300),
    st.binary(max_size=6),
)
def test_a_scrambled_header_is_read_or_named_but_never_crashes(tmp_path_factory, kind, at, junk):
    content = encoded(kind)
    path = put(
        tmp_path_factory.mktemp("odd") / "a", content[:at] + junk + content[at + len(junk) :]
    )
    try:
        frame = read_frame(path)
    except FrameError as error:
        assert error.cause
    else:
        assert frame.pixels.shape == (frame.height, frame.width, 3)


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7, 0.9])
def test_a_jpeg_damaged_in_the_middle_is_refused(tmp_path, share):
    content = encoded("JPEG")
    at = int(share * len(content))
    with pytest.raises(FrameError, match="damaged JPEG"):
        read_frame(put(tmp_path / "a.jpg", content[:at] + bytes(400) + content[at + 400 :]))


@pytest.mark.parametrize(
    "quirk",
    [
        lambda jpeg: jpeg + bytes(500),
        lambda jpeg: jpeg[:-2] + bytes(40) + jpeg[-2:],
        lambda jpeg: jpeg[:20] + b"\0\0" + jpeg[20:],
    ],
    ids=["after the end", "before the last marker", "between headers"],
)
def test_a_cameras_padding_is_harmless(tmp_path, quirk):
    clean = read_frame(put(tmp_path / "a.jpg", encoded("JPEG"))).pixels
    assert np.array_equal(read_frame(put(tmp_path / "b.jpg", quirk(encoded("JPEG")))).pixels, clean)


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_header_that_claims_too_many_pixels_is_refused(tmp_path, side):
    png = encoded("PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    forged = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    with pytest.raises(FrameError, match="120 megapixels"):
        read_frame(put(tmp_path / "a.png", forged))


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.jpg").open("wb") as file:
        file.truncate(decoding.MAX_FILE_BYTES + 1)
    with pytest.raises(FrameError, match="1 GiB"):
        read_frame(tmp_path / "a.jpg")


def test_a_jpeg_is_decoded_small_but_never_smaller_than_asked(tmp_path):
    frame = read_frame(save(tmp_path / "a.jpg", scene(width=1920, height=1080)), long_side=640)
    assert frame.pixels.shape == (540, 960, 3)
    assert (frame.width, frame.height) == (1920, 1080)
