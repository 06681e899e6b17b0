import json

import pytest

from tests.support.command import vino
from tests.support.pictures import BLUE, BLUE_BOX, RED, RED_BOX, SCENE, counts, detect, encoded, scene
from vino_server.storage.backend import Place
from vino_server.storage.sqlite import SqliteBackend

RED_LINE, BLUE_LINE = "0 0.1875 0.333333 0.25 0.333333\n", "1 0.75 0.5 0.25 0.5\n"


@pytest.fixture
def folder(tmp_path):
    """Each label first appears in another image, and the first that has blue is cut off."""
    red, blue = (RED_BOX, RED), (BLUE_BOX, BLUE)
    files = {
        "a-empty": (encoded(scene((RED_BOX, (90, 90, 90)))), ""),
        "b-red": (encoded(scene(red)), RED_LINE),
        "c-cut": (encoded(scene(blue))[:-60], BLUE_LINE),
        "d-red": (encoded(scene(red, shade=100)), RED_LINE),
        "e-blue": (encoded(scene(blue)), BLUE_LINE),
        "f-bad-line": (SCENE, RED_LINE + "one 2 3\n"),
        "g-no-bytes": (b"", RED_LINE),
    }
    for name, (image, lines) in files.items():
        (tmp_path / f"{name}.png").write_bytes(image)
        (tmp_path / f"{name}.txt").write_text(lines)
    (tmp_path / "h-not-yet-labelled.png").write_bytes(SCENE)
    (tmp_path / "parts.yaml").write_text("names: [red, blue]")
    return tmp_path


def checked(server, bank):
    images = server.http.get(f"/banks/{bank}/checked").json()["checked"]
    return {image["source"]: [box["label"] for box in image["boxes"]] for image in images}


def test_bad_files_are_named_and_the_rest_are_added(server, bank, folder):
    output = vino("add", folder, "-b", bank, ok=False, VINO_URL=server.url)
    assert all(words in output for words in ("c-cut.png", "f-bad-line.txt, line 2", "g-no-bytes.png", "red 3, blue 1"))
    assert counts(detect(server.http, bank)) == {"red": 2, "blue": 1}


def test_a_full_bank_stops_the_command_and_a_large_image_does_not(start, folder):
    server = start(max_examples=2, max_pixels=20_000)
    (folder / "b-red.png").write_bytes(encoded(scene(size=(320, 240))))
    output = vino("add", folder, "-b", "a", ok=False, VINO_URL=server.url)
    assert "b-red.png: the image has more than" in output and "error: over the limit of 2 examples" in output


def test_whole_images_become_checked_ones_that_speak_of_every_label(server, bank, folder):
    for _ in range(2):
        output = vino("add", folder, "-b", bank, "--complete", ok=False, VINO_URL=server.url)
        assert "Added 4 checked images" in output and "left out 1 images that no label file" in output
        expected = {"a-empty.png": [], "b-red.png": ["red"], "d-red.png": ["red"], "e-blue.png": ["blue"]}
        assert checked(server, bank) == expected
        records = SqliteBackend(server.log_file.with_name("banks.sqlite"), 5).records(Place("local", bank))
        images = [json.loads(value)["image"] for field, value in records.items() if field.startswith("checked:")]
        assert {image["labels_known"] for image in images} == {2}


def test_an_image_with_a_crowd_is_not_whole_and_a_cap_cuts_no_image(server, bank, folder):
    names, box = ["b-red.png", "h-not-yet-labelled.png", "d-red.png"], {"category_id": 1, "bbox": [10, 20, 40, 40]}
    annotations = [{"image_id": id} | box for id in range(3)]
    annotations += [box | {"image_id": 0, "iscrowd": 1}, box | {"image_id": 1, "bbox": [60, 80, 16, 16]}]
    images = [{"id": id, "file_name": name} for id, name in enumerate(names)]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "red"}]}
    (folder / "set.json").write_text(json.dumps(coco))
    assert "crowd" in vino("add", folder / "set.json", "-b", bank, "--complete", "--per-class", 1, VINO_URL=server.url)
    assert checked(server, bank) == {names[1]: ["red", "red"]}


def test_one_image_is_checked_with_its_boxes_or_with_none(server, bank, folder):
    def add(name, *more, **how):
        return vino("add", folder / name, "-b", bank, "--complete", *more, VINO_URL=server.url, **how)

    add("f-bad-line.png", "-l", "red", "--box", "10,20,50,60", "--point", "65,85", "--box", "a=b=100,30,140,90")
    add("a-empty.png")
    assert "--complete goes with" in add("b-red.png", "-l", "red", ok=False)
    assert checked(server, bank) == {"f-bad-line.png": ["red", "a=b", "red"], "a-empty.png": []}
