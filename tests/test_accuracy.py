"""The shipped weights and the fast runtime, on the public sets."""

import cv2
import numpy as np
import pytest
from samples import found

import hazewatch
from hazewatch.dehazing.dehazer import open_dehazer
from hazewatch.detection.yolo_network import load_yolo
from hazewatch.frames.decoding import read_frame
from hazewatch.scoring.average_precision import match
from hazewatch.scoring.labels.locating import read_labels

ROAD_USERS = ["bus", "car", "person", "truck"]


def test_in_real_fog_raw_frames_score_as_in_stock_ultralytics_and_dehazed_higher(data, yolo):
    images, model = data / "fog-traffic/images", load_yolo(yolo)
    labels, stock = read_labels(data / "fog-traffic/annotations").frames, {}
    for path in sorted(images.iterdir()):
        boxes = model.predict(cv2.imread(path), conf=0.001, verbose=False)[0].boxes.cpu()
        names = [model.names[int(index)] for index in boxes.cls]
        stock[path.stem] = found(*zip(names, boxes.conf.tolist(), boxes.xyxy.tolist(), strict=True))
    theirs = match([labels[name] for name in stock], list(stock.values()), ROAD_USERS).values()
    summary = hazewatch.detect(images, detector=yolo, map_report=True, classes=ROAD_USERS)
    raw, dehazed = (variant.mean for variant in summary.comparison.variants)
    assert raw.ap50 == pytest.approx(sum(c.precisions[0].mean() for c in theirs) / 4, abs=0.005)
    assert raw.ap50_95 == pytest.approx(sum(c.precisions.mean() for c in theirs) / 4, abs=0.005)
    assert dehazed.ap50 > raw.ap50 + 0.05 and dehazed.ap50_95 >= 0.39


def test_clear_photos_come_to_no_harm(data, yolo):
    summary = hazewatch.detect(data / "clear-coco/images", detector=yolo, map_report=True)
    raw, dehazed = (variant.mean for variant in summary.comparison.variants)
    assert dehazed.ap50_95 > raw.ap50_95 - 0.005


def test_smoke_under_a_clear_sky_is_not_taken_for_haze(data):
    frames = hazewatch.dehaze(data / "smoke/images").table("frames")
    assert len(frames) == 62 and not frames.dehazed.any()


@pytest.mark.parametrize(("name", "decibels"), [("sots", 28), ("o-haze", 20), ("nh-haze", 16)])
def test_view_weights_restore_pictures(data, name, decibels):
    summary = hazewatch.evaluate(data / name / "val/hazy", data / name / "val/clear")
    assert summary.rows[1]["psnr"] >= decibels


def test_view_weights_leave_grey_fog_grey(data):
    dehazer, casts = open_dehazer("view"), []
    for path in (data / "fog-people/choose/images").iterdir():
        hazy = read_frame(path).pixels
        before, after = (
            np.ptp(cv2.resize(pixels, (8, 8), interpolation=cv2.INTER_AREA), axis=2)
            for pixels in (hazy, dehazer(hazy))
        )
        casts.extend(after[before <= 8])
    assert len(casts) > 1000 and max(casts) < 40


def test_aerial_weights_restore_pictures(data):
    hazewatch.synthesize(data / "aerial/val", out="hazy", mode="overhead")
    assert (
        hazewatch.evaluate("hazy/images", data / "aerial/val", dehazer="aerial").rows[1]["psnr"]
        >= 26
    )


def test_the_morning_fog_at_a_weather_station_is_found_and_no_other(data):
    episodes = hazewatch.dehaze(data / "fixed-camera/images").table("episodes")
    [(start, end)] = zip(episodes.start.str[11:16], episodes.end.str[11:16], strict=True)
    assert "06:00" <= start <= "07:00" and "09:00" <= end < "10:00"
