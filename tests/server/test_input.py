import json
import struct
import zlib

import pytest

from tests.support.pictures import MARKS, RED_BOX, SCENE, STRIP, add, counts, detect, encoded, scene


def assert_problem(reply, status, words):
    assert (reply.status_code, reply.headers["Content-Type"]) == (status, "application/problem+json")
    assert words in reply.json()["detail"]
    assert len(reply.content) < 700


def pixel_bomb(side):
    header = b"IHDR" + struct.pack(">II", side, side) + SCENE[24:29]
    return SCENE[:12] + header + struct.pack(">I", zlib.crc32(header)) + SCENE[33:]


@pytest.mark.parametrize(
    ("image", "status", "words"),
    [
        (b"", 422, "empty"),
        (b"%PDF-1.7 secret", 422, "not an image"),
        (SCENE[:150], 422, "cut off"),
        (encoded(scene(), "JPEG")[:900], 422, "cut off"),
        (pixel_bomb(9_200), 413, "80,000,000 pixels"),
        (pixel_bomb(60_000), 413, "80,000,000 pixels"),
    ],
    ids=["empty", "not an image", "cut PNG", "cut JPEG", "large", "bomb"],
)
def test_bad_files(server, bank, image, status, words):
    assert_problem(add(server.http, bank, image=image), status, words)
    assert server.http.get(f"/banks/{bank}").status_code == 404
    add(server.http, bank)
    assert_problem(detect(server.http, bank, image), status, "0.png")
    server.assert_recovered()


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ([float("nan"), 0, 9, 9], "finite"),
        ([5, 5, 9], "four"),
        ([5, 5, 5, 50], "empty"),
        ([200, 200, 260, 260], "outside"),
        ([0.1, 0.2, 0.5, 0.6], "normalised"),
    ],
)
def test_a_bad_box_is_named_and_nothing_is_written(server, bank, box, words):
    reply = add(server.http, bank, [MARKS[0], {"label": "x", "box": box}])
    for expected in (words, "boxes[1]", "[x1, y1, x2, y2]"):
        assert_problem(reply, 422, expected)
    assert server.http.get(f"/banks/{bank}").status_code == 404


@pytest.mark.parametrize(("box", "kept"), [([50, 60, 10, 20], RED_BOX), ([-3, 20, 50, 123], [0, 20, 50, 120])])
def test_a_sloppy_box_is_mended(server, bank, box, kept):
    assert add(server.http, bank, [{"label": "red", "box": box}]).json()["prompts"][0]["box"] == kept


@pytest.mark.parametrize("label", [7, "шайба 垫圈 🔩", "a/b\\c \"d\" 'e'", "<img src=x onerror=alert(1)>", "a\nb\x00c"])
def test_any_text_is_a_label(http, bank, label):
    add(http, bank, [{"label": label, "box": RED_BOX}]).raise_for_status()
    assert counts(detect(http, bank, labels=[str(label)])) == {str(label): 2}


@pytest.mark.parametrize(
    ("request_parts", "status", "words"),
    [
        ({"content": b"x"}, 415, "Content-Type"),
        ({"content": b"{", "headers": {"Content-Type": "application/json"}}, 422, "not valid JSON"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, 400, "form"),
        ({"json": {"image": "/etc/passwd.png", "bank": "b"}}, 422, "not base64"),
        ({"json": [[]] * 300_000}, 413, "JSON values"),
        ({"data": {"image": "photo.jpg", "bank": "b"}}, 422, "image=@"),
        ({"files": {"image": SCENE}}, 422, "bank or boxes"),
        ({"files": {"image": SCENE}, "data": {"bank": "a b"}}, 422, "bank"),
        ({"files": {"image": SCENE}, "data": {"bank": "b", "treshold": 1}}, 422, "treshold"),
        ({"files": {"image": SCENE}, "data": {"bank": "b", "threshold": "nan"}}, 422, "threshold"),
        ({"files": {"image": SCENE}, "data": {"boxes": "[{"}}, 422, "boxes is not valid JSON"),
        ({"files": {"image": SCENE}, "data": {"boxes": json.dumps(MARKS), "labels": "pink"}}, 422, "no label 'pink'"),
        ({"files": {"image": SCENE}, "data": {"boxes": json.dumps(MARKS), "region": "[900,0,990,9]"}}, 422, "outside"),
    ],
)
def test_bad_requests(server, request_parts, status, words):
    assert_problem(server.http.post("/detect", **request_parts), status, words)


def test_text_fields_are_limited_together(server):
    assert_problem(detect(server.http, "b", labels=["x" * 900_000] * 10), 413, "text fields")


def test_each_limit_is_named(start):
    limits = {"max_images": 2, "max_boxes": 3, "max_examples": 4, "max_labels": 2, "max_banks": 2, "max_tiles": 3}
    http = start(**limits, max_body_bytes=50_000, max_json_bytes=1000, max_user_bytes=6_000_000).http
    for bank in ("a", "b"):
        add(http, bank).raise_for_status()
    many = [{"label": "red", "box": [left, 100, left + 10, 110]} for left in range(0, 80, 20)]
    replies = {
        "IMAGES": detect(http, "a", SCENE, SCENE, SCENE),
        "TILES": detect(http, "a", STRIP),
        "BOXES": add(http, "a", many),
        "EXAMPLES": add(http, "a", many[:3]),
        "LABELS": add(http, "a", [{"label": "third", "box": [0, 0, 8, 8]}]),
        "BANKS": add(http, "c"),
        "USER_BYTES": add(http, "a", image=encoded(scene(shade=90))),
        "BODY_BYTES": detect(http, "a", bytes(60_000)),
        "JSON_BYTES": http.post("/detect", content=iter([bytes(2000)]), headers={"Content-Type": "application/json"}),
    }
    for name, reply in replies.items():
        assert_problem(reply, 413, f"VINO_MAX_{name}")
    assert http.get("/banks/a").json()["example_count"] == 2
