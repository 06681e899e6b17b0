"""The routes that an editor needs."""

import io

import pytest
from PIL import Image

from tests.support.pictures import (
    BLUE_BOX,
    MARKS,
    RED_BOX,
    SCENE,
    SMALL_RED_BOX,
    add,
    counts,
    detect,
    encoded,
    near,
    scene,
)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG", "TIFF", "HEIF"])
def test_a_preview_is_upright_and_names_its_frame(server, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(scene().transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes())
    reply = server.http.post("/images/preview", files={"image": data}, data={"side": 80})
    assert (reply.headers["X-Image-Width"], reply.headers["X-Image-Height"]) == ("160", "120")
    preview = Image.open(io.BytesIO(reply.content))
    assert preview.size == (80, 60)
    assert preview.getpixel((15, 20)) == pytest.approx((230, 20, 20), abs=20)


def test_a_click_gives_a_box(server):
    def click(x, y):
        return server.http.post("/images/box", files={"image": SCENE}, data={"x": x, "y": y})

    assert click(30, 40).json()["box"] == near(RED_BOX)
    assert click(300, 40).status_code == 422


def test_they_need_a_key(start):
    server = start(api_keys="ann:secret")
    assert server.client("secret").get("/user").json() == {"name": "ann"}
    assert server.http.get("/user").status_code == 401
    assert server.http.post("/images/preview", files={"image": SCENE}).status_code == 401


def test_creating_a_bank_never_empties_it(server, bank):
    assert server.http.put(f"/banks/{bank}").json()["example_count"] == 0
    assert server.http.get(f"/banks/{bank}").status_code == 200
    revision = add(server.http, bank).json()["bank"]["revision"]
    assert server.http.put(f"/banks/{bank}").json()["revision"] == revision


def test_merging_moves_examples_and_checked_boxes(server, bank):
    http, other = server.http, encoded(scene(shade=100))
    add(http, bank, [*MARKS, {"label": "red", "box": BLUE_BOX, "negative": True}])
    add(http, bank, [*MARKS, {"label": "red", "box": SMALL_RED_BOX}], other, complete=True)
    for into, status in ((1, 422), (7, 404), (0, 200)):
        assert http.post(f"/banks/{bank}/labels/1/merge", json={"into": into}).status_code == status
    (label,) = http.get(f"/banks/{bank}").json()["labels"]
    assert (label["name"], label["examples"], label["negatives"], label["checked_boxes"]) == ("red", 2, 0, 3)
    assert counts(detect(http, bank)) == {"red": 3}
    assert http.post(f"/banks/{bank}-copy/import", content=http.get(f"/banks/{bank}/export").content).is_success


def test_a_check_says_nothing_of_later_labels_even_after_a_merge(server, bank):
    def unchecked():
        return server.http.get(f"/banks/{bank}/checked").json()["checked"][0]["unchecked_labels"]

    add(server.http, bank, MARKS[:1], complete=True)
    for shade, label in enumerate(["blue", "crimson", "scarlet"]):
        add(server.http, bank, [{"label": label, "box": RED_BOX}], encoded(scene(shade=100 + shade)))
    server.http.post(f"/banks/{bank}/labels/0/merge", json={"into": 2})
    assert "blue" in unchecked()


def test_one_exported_example_undoes_its_deletion(server, bank):
    http = server.http
    red, _ = add(http, bank).json()["prompts"]
    kept = http.get(f"/banks/{bank}/export", params={"example": red["id"]}).content
    http.delete(f"/banks/{bank}/prompts/{red['id']}")
    assert http.get(f"/banks/{bank}/export", params={"example": red["id"]}).status_code == 404
    assert http.post(f"/banks/{bank}/import?mode=merge", content=kept).json()["example_count"] == 2
    assert counts(detect(http, bank)) == {"red": 2, "blue": 1}
