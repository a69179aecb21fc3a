import pytest
from samples import put, write_coco, write_voc, write_yolo

from hazewatch.errors import HazewatchError
from hazewatch.scoring.labels.locating import locate_labels, read_labels
from hazewatch.scoring.labels.matching import match_labels

TRUTH = {"a.jpg": [("car", (40, 30, 80, 90))]}
VOC = (
    "\ufeff<annotation>\r\n<path>C:\\frames\\a.jpg</path>\r\n<object><name> Car </name><bndbox>"
    "<xmin>40.0</xmin><ymin> 30 </ymin><xmax>80.0</xmax><ymax>90</ymax>"
    "</bndbox></object></annotation>"
)


def car_in(path):
    labels = read_labels(path)
    frame = labels.frames[match_labels(labels, ["a.jpg"], path)["a.jpg"]].in_pixels(160, 120)
    assert frame.classes == ("car",)
    return frame.boxes[0].tolist()


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": VOC},
        {"a.txt": "\ufeff\r\n1 0.375 0.5 0.25 0.5\r\n\r\n", "classes.txt": "\ufeffbus\r\nCar\r\n"},
        {"a.txt": "0 0.25 0.25 0.5 0.25 0.4 0.75", "../data.yaml": "names:\n  0: CAR"},
        {"a.txt": "1.0\t0.375\t0.5\t0.25\t0.5", "../data.yaml": "names: [no, car]"},
    ],
    ids=["VOC from Windows", "YOLO from Windows", "YOLO polygon", "YOLO with tabs"],
)
def test_labels_as_people_save_them(tmp_path, files):
    (tmp_path / "labels").mkdir()
    for name, content in files.items():
        put(tmp_path / "labels" / name, content)
    assert car_in(tmp_path / "labels") == [40, 30, 80, 90]


def test_coco_with_a_bom_and_windows_paths(tmp_path):
    path = write_coco(tmp_path / "a.json", {"D:\\site\\a.JPG": [("Car", (40, 30, 80, 90))]})
    assert car_in(put(path, "\ufeff" + path.read_text())) == [40, 30, 80, 90]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.xml": "<annotation><object>"}, r"a\.xml: not valid VOC"),
        ({"a.xml": VOC.replace("40.0", "nan")}, r"a\.xml: the box"),
        ({"a.txt": "0 .5 .5 .1 .1"}, "classes.txt"),
        ({"a.txt": "\n3 .5 .5 .1 .1", "classes.txt": "car"}, r"a\.txt, line 2: .*class 3"),
        ({"a.txt": "0 60 60 40 60", "classes.txt": "car"}, "from 0 to 1"),
        ({"a.json": "[]"}, r"a\.json: not valid COCO"),
        ({"b.xml": VOC}, "none of its 1 labelled names"),
    ],
)
def test_bad_labels_are_named_with_their_cause(tmp_path, files, message):
    for name, content in files.items():
        put(tmp_path / "set/labels" / name, content)
    with pytest.raises(HazewatchError, match=message):
        car_in(tmp_path / "set/labels")


def test_a_label_that_fits_two_images_is_not_guessed(tmp_path):
    with pytest.raises(HazewatchError, match=r"x/a\.jpg, y/a\.jpg"):
        match_labels(
            read_labels(write_voc(tmp_path / "voc", TRUTH)), ["x/a.jpg", "y/a.jpg"], tmp_path
        )


@pytest.mark.parametrize(
    ("images", "write", "labels"),
    [
        ("set/images", write_voc, "set/annotations"),
        ("set/JPEGImages", write_voc, "set/Annotations"),
        ("set/images", write_yolo, "set/labels"),
        ("set/images/val", write_yolo, "set/labels/val"),
        ("set/val", write_coco, "set/val.json"),
        ("set/val2017", write_coco, "set/annotations/instances_val2017.json"),
        ("set/mixed", write_voc, "set/mixed"),
    ],
)
def test_labels_are_found_in_the_usual_places(tmp_path, images, write, labels):
    put(tmp_path / images / "a.jpg", "x")
    assert locate_labels(tmp_path / images) is None
    write(tmp_path / labels, TRUTH)
    assert locate_labels(tmp_path / images).samefile(tmp_path / labels)


def test_one_camera_takes_its_own_labels_from_a_site_wide_file(tmp_path):
    labels = read_labels(write_coco(tmp_path / "all.json", {"cam1/1.jpg": [], "cam2/1.jpg": []}))
    assert match_labels(labels, ["1.jpg"], tmp_path / "cam2") == {"1.jpg": "cam2/1.jpg"}
