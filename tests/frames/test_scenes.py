import json

import numpy as np
import pytest
from samples import aged, hazed, rows, scene

import hazewatch
from hazewatch.frames import scenes

rasterio = pytest.importorskip("rasterio")
TRANSFORM = rasterio.Affine(1e-5, 0, 5.0, 0, -1e-5, 52.0)


def write(path, layers, descriptions=None, **options):
    count, height, width = layers.shape
    profile = {"crs": "EPSG:4326", "transform": TRANSFORM, "dtype": layers.dtype} | options
    with rasterio.open(path, "w", "GTiff", width, height, count, **profile) as dataset:
        dataset.write(layers)
        dataset.update_tags(SENSOR="test")
        if descriptions:
            dataset.descriptions = descriptions
    return aged(path)


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 16)])
def test_georeferencing_no_data_and_other_bands_survive(tmp_path, dtype, scale):
    colours = hazed(scene(width=400, height=300)).transpose(2, 0, 1)[::-1]
    layers = np.concatenate([colours, colours[:1] // 2]).astype(dtype) * scale
    layers[:, :80, :120] = 0
    write(
        tmp_path / "a.tif",
        layers,
        ("blue", "green", "red", "nir"),
        nodata=0,
        photometric="minisblack",
    )
    hazewatch.dehaze("a.tif", out="out", dehazer="aerial")
    with rasterio.open("out/a.tif") as result:
        assert (result.crs, result.transform, result.nodata) == ("EPSG:4326", TRANSFORM, 0)
        assert (result.descriptions[3], result.tags()["SENSOR"]) == ("nir", "test")
        after = result.read()
    assert after.dtype == dtype and after.max() < 300 * scale
    assert np.array_equal(after[3], layers[3])
    assert np.array_equal(after == 0, layers == 0)
    assert after[:3, 100:].std() > 1.5 * layers[:3, 100:].std()


@pytest.mark.parametrize("dehazer", ["aerial", "detect"])
def test_windows_leave_no_seams(tmp_path, monkeypatch, dehazer):
    write(tmp_path / "a.tif", hazed(scene(width=700, height=500)).transpose(2, 0, 1))
    hazewatch.dehaze("a.tif", out="whole", dehazer=dehazer)
    monkeypatch.setattr(scenes, "_WINDOW", 256)
    hazewatch.dehaze("a.tif", out="parts", dehazer=dehazer)
    assert np.abs(read("whole/a.tif").astype(int) - read("parts/a.tif")).max() <= 1
    assert not np.array_equal(read("parts/a.tif"), read("a.tif"))


def test_a_dehazer_that_would_leave_seams_is_refused(tmp_path):
    write(tmp_path / "a.tif", hazed(scene()).transpose(2, 0, 1))
    assert hazewatch.dehaze("a.tif", out="out", dehazer="clahe").failed == 1
    assert "seams" in rows(tmp_path / "out/frames.csv")[0]["error"]
    assert not (tmp_path / "out/a.tif").exists()


def test_unnamed_bands_are_not_guessed(tmp_path):
    write(tmp_path / "a.tif", np.full((5, 40, 40), 900, np.uint16))
    assert hazewatch.dehaze("a.tif", out="out").failed == 1
    assert "--bands" in rows(tmp_path / "out/frames.csv")[0]["error"]
    assert hazewatch.dehaze("a.tif", out="out", bands=(3, 2, 1)).failed == 0


def test_detections_are_placed_on_the_map(tmp_path, red_cars):
    pixels = scene(width=700, height=500)
    pixels[300:320, 140:180] = (230, 20, 20)
    write(tmp_path / "a.tif", pixels.transpose(2, 0, 1))
    hazewatch.detect("a.tif", out="out", detector=red_cars, dehazer="none", tile=True, draw=True)
    [feature] = json.loads((tmp_path / "out/detections.geojson").read_text())["features"]
    ring = np.array(feature["geometry"]["coordinates"][0])
    assert [*ring.min(axis=0), *ring.max(axis=0)] == pytest.approx(
        [5.0014, 51.9968, 5.0018, 51.997]
    )
    assert (tmp_path / "out/drawn/a.tif.jpg").exists()
