import json

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from samples import rows, save, street, write_coco, write_voc, write_yolo

import hazewatch
from hazewatch.scoring.labels.locating import read_labels


def box_of(row):
    return [float(row[key]) for key in ("x_min", "y_min", "x_max", "y_max")]


def test_boxes_fit_the_upright_full_size_frame(tmp_path, red_cars):
    pixels, [box] = street(cars=1)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(tmp_path / "a.jpg", np.rot90(pixels.repeat(5, 0).repeat(5, 1)), exif=exif)
    hazewatch.detect("a.jpg", out="out", detector=red_cars, draw=True)
    [row] = rows(tmp_path / "out/detections.csv")
    assert box_of(row) == pytest.approx(np.multiply(box, 5), abs=6)
    assert Image.open("out/drawn/a.jpg").size == (800, 600)


def test_coco_voc_and_yolo_labels_give_the_same_score(foggy_streets, red_cars, tmp_path):
    images, truth = foggy_streets
    truth["01.png"] = [("car", (100, 100, 130, 118))]  # so that the score is not simply perfect
    tables = []
    for write, name in ((write_coco, "a.json"), (write_voc, "voc"), (write_yolo, "yolo")):
        labels = write(tmp_path / name, truth)
        summary = hazewatch.detect(images, detector=red_cars, map_report=True, annotations=labels)
        tables.append(rows(summary.out / "map.csv"))
    assert tables[0] == tables[1] == tables[2]
    raw, dehazed = (float(row["ap50"]) for row in tables[0] if row["class"] == "all")
    assert raw == 0 and 0.8 < dehazed < 1


def test_a_report_can_be_added_to_an_earlier_run(foggy_streets, red_cars, cli, tmp_path):
    images, truth = foggy_streets
    command = ["detect", images, "--detector", red_cars, "--out", "out"]
    cli(*command)
    before = rows(tmp_path / "out/detections.csv")
    write_voc(images.parent / "annotations", truth)
    result = cli(*command, "--map-report")
    assert "Dehazing helps." in result.stdout and "annotations (VOC, 12 images)" in result.stderr
    assert rows(tmp_path / "out/detections.csv") == before
    assert json.loads(cli(*command, "--json").stdout)["totals"]["processed"] == 0


def test_several_dehazers_share_one_table(foggy_streets, red_cars, cli, tmp_path):
    images, truth = foggy_streets
    write_voc(images.parent / "annotations", truth)
    command = ["detect", images, "--detector", red_cars, "--dehazer", "clahe", "--dehazer", "view"]
    assert cli(*command).exit_code == 2
    cli(*command, "--map-report", "--out", "out")
    variants = [row["variant"] for row in rows(tmp_path / "out/map.csv") if row["class"] == "all"]
    assert variants == ["raw", "clahe", "view"]


def test_labels_that_do_not_line_up_are_counted(foggy_streets, red_cars, cli):
    images, truth = foggy_streets
    del truth["01.png"], truth["02.png"]
    write_voc(images.parent / "annotations", truth | {"gone.png": [("yeti", (0, 0, 9, 9))]})
    messages = cli("detect", images, "--detector", red_cars, "--map-report").stderr
    assert "2 images have no labels and are not scored: 01.png, 02.png" in messages
    assert "1 labelled names match no image: gone" in messages
    assert "no such class: yeti (1)" in messages


def test_nothing_to_score_is_an_error_and_not_a_zero(foggy_streets, red_cars, cli):
    command = ["detect", foggy_streets[0], "--detector", red_cars, "--map-report"]
    assert "--annotations" in cli(*command).stderr
    write_voc(foggy_streets[0].parent / "annotations", {"00.png": [("yeti", (0, 0, 9, 9))]})
    result = cli(*command)
    assert result.exit_code == 1 and "yeti (1)" in result.stderr
    assert "did you mean 'car'" in cli(*command, "--classes", "cars").stderr


def test_pycocotools_loads_the_results_against_the_users_own_file(
    foggy_streets, red_cars, tmp_path
):
    images, truth = foggy_streets
    labels = write_coco(tmp_path / "a.json", truth)
    hazewatch.detect(images, out="out", detector=red_cars, coco=True, annotations=labels)
    theirs = COCO(labels)
    evaluation = COCOeval(theirs, theirs.loadRes("out/coco-results.json"), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval["precision"][0, :, 0, 0, -1].mean() > 0.8


def test_coco_results_without_labels_come_with_their_own_ids(foggy_streets, red_cars):
    hazewatch.detect(foggy_streets[0], out="out", detector=red_cars, coco=True)
    assert len(COCO("out/coco-images.json").loadRes("out/coco-results.json").anns) == 18


def test_yolo_labels_read_back_as_the_same_boxes(tmp_path, red_cars):
    pixels, [box] = street(cars=1)
    for name in ("a/1.png", "a/1.bmp", "b/1.png"):
        save(tmp_path / "in" / name, pixels)
    hazewatch.detect("in", out="out", detector=red_cars, yolo=True)
    frames = read_labels(tmp_path / "out/labels").frames
    assert sorted(frames) == ["a/1.bmp", "a/1.png", "b/1"]
    assert frames["b/1"].classes == ("car",)
    assert frames["b/1"].in_pixels(160, 120).boxes[0] == pytest.approx(box, abs=0.01)
