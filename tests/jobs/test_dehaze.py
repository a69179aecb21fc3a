import json
import os

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms
from samples import aged, hazed, hazy_folder, put, rows, save, scene, tree

import hazewatch
from hazewatch.errors import HazewatchError

Tag, IFD = ExifTags.Base, ExifTags.IFD


def test_broken_frames_are_named_and_the_rest_finish(cli, tmp_path):
    source = hazy_folder(tmp_path / "in", 2)
    put(source / "cut.jpg", (source / "0000.jpg").read_bytes()[:1500])
    put(source / "empty.jpg", "")
    put(source / "page.jpg", "<html>404</html>")
    before = tree(source)
    result = cli("dehaze", source, "--out", "out")
    assert result.exit_code == 3
    errors = {row["image"]: row["error"] for row in rows(tmp_path / "out/frames.csv")}
    for name, cause in {"cut.jpg": "damaged", "empty.jpg": "empty", "page.jpg": "HTML"}.items():
        assert cause in errors[name] and f"{name}: {errors[name]}" in result.stderr
    assert sorted(path.name for path in tmp_path.glob("out/*.jpg")) == ["0000.jpg", "0001.jpg"]
    assert tree(source) == before
    run = json.loads((tmp_path / "out/run.json").read_text())
    assert (run["source"], run["totals"]["failed"]) == (str(source), 3)
    assert len(run["weights"]["dehazer"]) == 64


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_output_is_upright_and_keeps_time_place_and_profile(tmp_path, suffix):
    exif = Image.Exif()
    exif[Tag.Orientation] = 6
    exif[IFD.Exif] = {Tag.DateTimeOriginal: "2026:03:01 06:00:00"}
    exif[IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for name, pixels in (("hazy", hazed(scene())), ("clear", scene())):
        save(tmp_path / f"in/{name}.{suffix}", pixels, exif=exif.tobytes(), icc_profile=profile)
    hazewatch.dehaze("in", out="out")
    with Image.open(f"out/hazy.{suffix}") as result:
        kept = result.getexif()
        assert result.size == (120, 160) and kept.get(Tag.Orientation, 1) == 1
        assert kept.get_ifd(IFD.Exif)[Tag.DateTimeOriginal] == "2026:03:01 06:00:00"
        assert kept.get_ifd(IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] == "N"
        assert result.info["icc_profile"] == profile
    assert tree(tmp_path / "out")[f"clear.{suffix}"] == tree(tmp_path / "in")[f"clear.{suffix}"]
    assert rows(tmp_path / "out/frames.csv")[0]["captured_at"] == "2026-03-01T06:00:00"


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_depth_and_alpha_survive(tmp_path, suffix, channels, dtype, scale):
    pixels = np.dstack([hazed(scene()), scene(1)[..., 2]])[..., :channels].astype(dtype) * dtype(
        scale
    )
    cv2.imwrite(f"a.{suffix}", pixels)
    hazewatch.dehaze(aged(tmp_path / f"a.{suffix}"), out="out")
    result = np.atleast_3d(cv2.imread(f"out/a.{suffix}", cv2.IMREAD_UNCHANGED))
    assert (result.shape, result.dtype) == (pixels.shape, dtype)
    assert np.array_equal(result[..., 3:], pixels[..., 3:])
    assert result[..., 0].std() > 1.3 * pixels[..., 0].std()


@pytest.mark.parametrize("size", [(641, 479), (17, 9), (1, 1), (6000, 4000)])
def test_any_size_comes_out_the_same(tmp_path, size):
    hazewatch.dehaze(save(tmp_path / "a.jpg", hazed(scene(0, *size))), out="out")
    assert Image.open("out/a.jpg").size == size
    assert rows(tmp_path / "out/frames.csv")[0]["dehazed"] == "true"


def test_every_name_gets_its_own_output_and_stays_text(cli, tmp_path):
    names = ["a/1.jpg", "b/1.jpg", "a/1.png", 'café, "雾" 1.jpg', "=1+1.jpg", "x" * 250 + ".bmp"]
    for name in [*names, os.fsdecode(b"latin\xe9.jpg")]:
        save(tmp_path / "in" / name, hazed(scene()))
    put(tmp_path / "in/[bold]\x1b[2J.jpg", "")
    result = cli("dehaze", "in", "--out", "out")
    assert "[bold]\\x1b[2J.jpg" in result.stderr
    assert all((tmp_path / "out" / name).exists() for name in names)
    listed = {row["image"] for row in rows(tmp_path / "out/frames.csv") if row["status"] == "ok"}
    assert listed == {*names, "'=1+1.jpg", "latin\\xe9.jpg"} - {"=1+1.jpg"}


@pytest.mark.parametrize("out", ["in", ".", "in/north", "alias", "holiday"])
def test_an_out_that_could_harm_originals_is_refused(tmp_path, out):
    for folder in ("in", "in/north", "holiday"):
        hazy_folder(tmp_path / folder, 1)
    (tmp_path / "alias").symlink_to("in")
    before = tree(tmp_path)
    with pytest.raises(HazewatchError, match="--out"):
        hazewatch.dehaze("in", out=out)
    assert tree(tmp_path) == before


def test_an_out_inside_the_source_is_not_read(tmp_path):
    hazy_folder(tmp_path / "in")
    assert [hazewatch.dehaze("in", out="in/out").totals["files"] for _ in range(2)] == [3, 3]
