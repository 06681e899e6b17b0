import io

import pytest
from PIL import Image

from tests.support.pictures import (
    ALL_MARKS,
    BLUE_BOX,
    MARKS,
    RED,
    RED_BOX,
    add,
    check,
    counts,
    detect,
    encoded,
    other_scene,
    scene,
)


def boxes_in(http, bank):
    return [
        [(box["label"], box["box"]) for box in image["boxes"]]
        for image in http.get(f"/banks/{bank}/checked").json()["checked"]
    ]


def test_a_checked_image_alone_makes_a_bank_and_is_listed_shown_and_deleted(http, bank):
    added = check(http, bank, ALL_MARKS, source="tray.png").json()
    assert [(label["name"], label["examples"], label["checked_boxes"]) for label in added["bank"]["labels"]] == [
        ("red", 0, 2),
        ("blue", 0, 1),
    ]
    assert http.get(f"/banks/{bank}/checked").json() == {"checked": [added["checked"]], "next_cursor": None}
    assert counts(detect(http, bank, other_scene(1))) == {"red": 2, "blue": 1}
    address = f"/banks/{bank}/checked/{added['checked']['id']}"
    assert Image.open(io.BytesIO(http.get(f"{address}/image").content)).getpixel((30, 40)) == pytest.approx(RED, abs=8)
    assert http.delete(address).json()["labels"] == []
    assert [http.delete(address).status_code, counts(detect(http, bank))] == [404, {}]


def test_sending_the_picture_again_replaces_its_boxes(http, bank):
    assert check(http, bank, MARKS).json() == check(http, bank, MARKS).json()
    assert [label["name"] for label in check(http, bank, MARKS[1:]).json()["bank"]["labels"]] == ["blue"]
    assert boxes_in(http, bank) == [[("blue", BLUE_BOX)]]


def test_regions_are_kept_apart_until_a_check_covers_them(server, bank):
    check(server.http, bank, MARKS[:1], region="[0, 0, 55, 120]").raise_for_status()
    check(server.http, bank, MARKS[1:], region="[90, 0, 160, 120]").raise_for_status()
    assert boxes_in(server.http, bank) == [[("red", RED_BOX)], [("blue", BLUE_BOX)]]
    assert counts(detect(server.http, bank)) == {"red": 2, "blue": 1}
    check(server.http, bank, [])
    assert boxes_in(server.http, bank) == [[]]


@pytest.mark.parametrize(
    ("marks", "fields", "words"),
    [
        ([], {}, "goes with complete=true"),
        (MARKS, {"region": "[0, 0, 90, 90]"}, "goes with complete=true"),
        ([MARKS[0] | {"negative": True}], {"complete": True}, "leave negatives out"),
        (MARKS, {"complete": True, "region": "[0, 0, 55, 120]"}, "outside the region"),
        (MARKS, {"complete": True, "region": "[0, 0, 55]"}, "four finite numbers"),
    ],
)
def test_what_cannot_be_meant_is_refused(server, bank, marks, fields, words):
    reply = add(server.http, bank, marks, **fields)
    assert reply.status_code == 422 and words in reply.json()["detail"]
    assert server.http.get(f"/banks/{bank}").status_code == 404


def test_a_deleted_label_leaves_the_checked_images(server, bank):
    check(server.http, bank, ALL_MARKS)
    server.http.delete(f"/banks/{bank}/labels/0").raise_for_status()
    assert boxes_in(server.http, bank) == [[("blue", BLUE_BOX)]]
    assert counts(detect(server.http, bank)) == {"blue": 1}


def test_a_label_added_later_is_not_taken_for_background(server, bank):
    for number in range(4):
        check(server.http, bank, [mark for mark in ALL_MARKS if mark["label"] == "red"], other_scene(number))
    add(server.http, bank, MARKS[1:])
    assert counts(detect(server.http, bank, other_scene(9))) == {"red": 2, "blue": 1}


def test_small_objects_keep_their_detail_and_large_ones_save_room(server, bank):
    def stored_width(side):
        box = [100, 100, 100 + side, 100 + side]
        image = encoded(scene((box, RED), size=(4000, 3000)))
        id = check(server.http, bank, [{"label": "red", "box": box}], image).json()["checked"]["id"]
        return Image.open(io.BytesIO(server.http.get(f"/banks/{bank}/checked/{id}/image").content)).width

    assert [stored_width(20), stored_width(900)] == [4000, pytest.approx(2000, abs=1)]
    server.http.delete(f"/banks/{bank}")


def test_checked_images_are_limited(start):
    http = start(max_checked_images=1, max_checked_boxes=2).http
    assert "VINO_MAX_CHECKED_BOXES" in check(http, "a", ALL_MARKS).json()["detail"]
    check(http, "a", MARKS).raise_for_status()
    assert "VINO_MAX_CHECKED_IMAGES" in check(http, "a", [], other_scene(1)).json()["detail"]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"label": "red", "box": [13, 17, 53, 62]}, [("red", False)]),
        ({"label": "red", "box": [13, 17, 53, 62], "negative": True}, [("red", True)]),
        ({"label": "pink", "box": [13, 17, 53, 62]}, [("pink", False)]),
        ({"box": RED_BOX, "negative": True}, [(None, True)]),
        ({"label": "pink", "box": RED_BOX, "negative": True}, [("red", False), ("pink", True)]),
        ({"label": "red", "box": [30, 20, 70, 60]}, [("red", False), ("red", False)]),
    ],
)
def test_a_later_mark_on_an_object_replaces_an_earlier_one_that_it_contradicts(server, bank, later, expected):
    add(server.http, bank, MARKS[:1])
    add(server.http, bank, [later])
    examples = server.http.get(f"/banks/{bank}").json()["examples"]
    assert [(example["label"], example["negative"]) for example in examples] == expected
    assert examples[-1]["box"] == later["box"]
