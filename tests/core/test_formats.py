import json
import re
import unicodedata

import pytest

from tests.support.pictures import BLUE_BOX, RED_BOX, SCENE
from vino_core.data.formats.coco import read_coco
from vino_core.data.formats.labelled import Annotation, LabelledImage, spread_sample, whole_sample
from vino_core.data.formats.sets import read_set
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
    "own name": {"parts.yml": "names: [écrou, no]\n", "labels/café.txt": YOLO},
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
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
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


def boxes_of(found):
    return [(a.label, [round(value) for value in a.box]) for image in found for a in image.annotations]


BOTH = [("écrou", RED_BOX), ("no", BLUE_BOX)]
BARE = json.dumps(COCO).replace("images/", "")
POSE = "0 0.1875 0.333333 0.25 0.333333 {0}\n1 0.75 0.5 0.25 0.5 {0}\n"
NAMES = "names: [écrou, no]\n"
COCO_2017 = {
    "annotations/instances_val.json": BARE,
    "annotations/keypoints_val.json": json.dumps(COCO | {"annotations": COCO["annotations"][:1]}),
    "annotations/captions_val.json": '{"images": [], "annotations": []}',
    "images/train/café.png": b"another",
}


@pytest.mark.parametrize(
    ("files", "image", "given"),
    [
        ({"a.json": json.dumps(COCO).replace("160", "Infinity")}, "images/café.png", ""),
        ({"train/_annotations.coco.json": BARE, "README.roboflow.txt": "Hello"}, "train/café.png", ""),
        *((COCO_2017, "images/val/café.png", given) for given in ("", "annotations", "annotations/instances_val.json")),
        ({"Annotations/café.xml": SETS["voc"]["boxes/café.xml"]}, "JPEGImages/café.png", "Annotations"),
        (
            {"args.yaml": "epochs: 3", "parts.yaml": NAMES, "labels/café.txt": YOLO, "a.xml": "<a/>"},
            "images/café.png",
            "",
        ),
        ({"data.yaml": NAMES, "labels/val/café.txt": YOLO}, "images/valid/café.png", ""),
        *(
            ({"p.yaml": f"{NAMES}kpt_shape: {shape}", "labels/café.txt": POSE.format(points)}, "images/café.png", "")
            for shape, points in [([2, 2], "0.1 0.1 0.9 0.9"), ([2, 3], "0.1 0.1 2 0 0 0"), ([1, 3], "0.1 0.1 2 0.9")]
        ),
    ],
)
def test_sets_as_tools_lay_them_out(tmp_path, files, image, given):
    read(tmp_path, files, image)
    (found,) = read_set(tmp_path / given)
    assert (found.path, found.faults, boxes_of([found])) == (tmp_path / image, (), BOTH)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"labels.json": "{"}, "not COCO JSON"),
        ({"labels.json": "[]"}, "lacks images"),
        ({"images/café.json": '{"shapes": []}'}, "neither COCO nor"),
        ({"labels/café.txt": YOLO}, "no class names"),
        ({"parts.yaml": "nc: 2\nnames:\n\t0: a", "classes.txt": "a"}, "parts.yaml is not YAML"),
        ({"a.yaml": NAMES, "b.yaml": "names: [x]"}, "different classes"),
    ],
)
def test_a_set_that_cannot_be_read_is_refused(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, files)


def coco_with(image=None, **annotation):
    images = COCO["images"] + [{"id": 2, "file_name": "b.png"} | image] if image is not None else COCO["images"]
    extra = COCO["annotations"][0] | {"image_id": len(images)} | annotation
    return {"labels.json": json.dumps(COCO | {"images": images, "annotations": [*COCO["annotations"], extra]})}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (coco_with(category_id=3), "annotation 3: category 3 has no name"),
        (coco_with(bbox=[1, 2, float("nan"), 4]), "four finite numbers"),
        (coco_with(bbox=[500, 500, 9, 9]), "café.png: box .* outside"),
        (coco_with(image_id=8), "image 8"),
        (coco_with({}), "b.png: there is no such image"),
        (coco_with({}) | {"b.png": b""}, "b.png: the file is empty"),
        (coco_with({"width": 320, "height": 120}) | {"b.png": SCENE}, "b.png: .*320"),
        (SETS["yolo"] | {"labels/café.txt": YOLO + "0 0,5 0,5 0,1 0,1"}, "café.txt, line 3"),
        (SETS["yolo"] | {"labels/café.txt": YOLO + "0 10 20 40 40"}, "0..1"),
        (SETS["yolo"] | {"labels/café.txt": YOLO + "5 0.5 0.5 0.1 0.1"}, "no name"),
        (SETS["yolo"] | {"labels/b.txt": YOLO}, "b.txt: there is no such image"),
        (SETS["yolo"] | {"labels/val/b.txt": YOLO, "images/train/b.png": SCENE}, "no such image"),
        (SETS["yolo"] | {"labels/b.txt": YOLO, "images/b.png": b"junk"}, "b.png: the file is not an image"),
        (SETS["yolo"] | {"labels/b.txt": YOLO, "images/b.png": SCENE, "images/b.jpg": SCENE}, "b.txt could mean"),
        (SETS["yolo"] | {"labels/b.txt": YOLO.encode("utf-16"), "images/b.png": SCENE}, "b.txt is not UTF-8"),
        (SETS["voc"] | {"b.xml": "<annotation>"}, "b.xml is not Pascal"),
        ({"café.xml": f"<annotation>{OBJECTS}<object/></annotation>"}, "object 3: it has no bndbox/xmin"),
    ],
)
def test_a_fault_is_named_and_costs_nothing_else(tmp_path, files, words):
    found = read(tmp_path, files)
    (fault,) = [fault for image in found for fault in image.faults]
    assert re.search(words, fault) and boxes_of(found) == BOTH


def test_training_and_scoring_take_all_of_a_file_or_nothing(tmp_path):
    read(tmp_path, coco_with(category_id=3))
    with pytest.raises(InputError, match="category 3"):
        read_coco(tmp_path / "labels.json")


def test_a_cap_spreads_over_the_images():
    images = [LabelledImage(name, [Annotation("a", (0, 0, 9, 9))] * 5) for name in "xyz"]
    assert [len(image.annotations) for image in spread_sample(images, 4)] == [2, 1, 1]


def test_a_cap_on_whole_images_cuts_none_of_them():
    images = [
        LabelledImage(name, [Annotation(c, (0, 0, 9, 9)) for c in name]) for name in ("aaa", "a", "ab", *[""] * 3)
    ]
    assert whole_sample(images, 2) == [images[0], *images[2:5]]
