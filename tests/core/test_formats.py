import json
import unicodedata

import pytest

from tests.support.pictures import BLUE_BOX, RED_BOX, SCENE
from vino_core.data.formats.labelled import Annotation, LabelledImage, spread_sample
from vino_core.data.formats.sets import checked_size, read_set
from vino_core.errors import InputError

COCO = {
    "images": [{"id": 1, "file_name": "images/café.png", "width": 160, "height": 120}],
    "categories": [{"id": 7, "name": "écrou"}, {"id": 9, "name": "no"}],
    "annotations": [
        {"image_id": 1, "category_id": 7, "bbox": [10, 20, 40, 40]},
        {"image_id": 1, "category_id": 9, "bbox": [100, 30, 40, 60]},
    ],
}
YOLO = "0 0.1875 0.333333 0.25 0.333333\n1 0.625 0.25 0.875 0.25 0.875 0.75\n"
OBJECT = (
    "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>\n"
)
OBJECTS = OBJECT.format("écrou", *RED_BOX) + OBJECT.format("no", *BLUE_BOX)
SETS = {
    "coco": {"labels.json": json.dumps(COCO, indent=1, ensure_ascii=False)},
    "yolo": {"data.yaml": "names:\n  0: écrou\n  1: no\n", "labels/café.txt": YOLO},
    "darknet": {"classes.txt": "écrou\nno\n", "images/café.txt": YOLO},
    "voc": {"boxes/café.xml": f"<annotation>\n{OBJECTS}</annotation>"},
}
WAYS = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: f"\ufeff{text}",
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
}


def read(folder, files, image="images/café.png"):
    for name, content in (files | {image: SCENE, "images/._café.png": b"junk"}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_set(folder / "labels.json" if "labels.json" in files else folder)


@pytest.mark.parametrize(
    "image", ["images/café.png", unicodedata.normalize("NFD", "images/café.PNG")], ids=["NFC", "NFD"]
)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", SETS)
def test_files_as_people_save_them(tmp_path, kind, way, image):
    (found,) = read(tmp_path, {name: WAYS[way](text) for name, text in SETS[kind].items()}, image)
    assert found.path.read_bytes() == SCENE
    assert [(a.label, [round(value) for value in a.box]) for a in found.annotations] == [
        ("écrou", RED_BOX),
        ("no", BLUE_BOX),
    ]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"labels.json": "{"}, "not COCO JSON"),
        ({"labels.json": json.dumps(COCO | {"categories": []})}, "lacks"),
        ({"labels.json": json.dumps(COCO).replace('"no"', "null")}, "category 9 has no name"),
        ({"labels.json": json.dumps(COCO).replace("100", "NaN")}, "four finite numbers"),
        (SETS["yolo"] | {"labels/café.txt": "\n0 0,5 0,5 0,1 0,1"}, "line 2"),
        (SETS["yolo"] | {"labels/café.txt": "0 10 20 40 40"}, "0..1"),
        (SETS["yolo"] | {"labels/café.txt": "5 0.5 0.5 0.1 0.1"}, "no name"),
        (SETS["yolo"] | {"labels/lost.txt": YOLO}, "no such image"),
        (SETS["yolo"] | {"labels/café.txt": YOLO.encode("utf-16")}, "UTF-8"),
        ({"labels/café.txt": YOLO}, "no class names"),
        ({"a.xml": "<annotation><object><name>x</name></object></annotation>"}, "bndbox/xmin"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, files)


def test_labels_for_another_size_are_refused(tmp_path):
    (found,) = read(tmp_path, {"labels.json": json.dumps(COCO).replace("160", "320")})
    with pytest.raises(InputError, match="320"):
        checked_size(found)


def test_a_cap_spreads_over_the_images():
    images = [LabelledImage(name, [Annotation("a", (0, 0, 9, 9))] * 5) for name in "xyz"]
    assert [len(image.annotations) for image in spread_sample(images, 4)] == [2, 1, 1]
