import io

import pytest
from PIL import Image

from tests.support.pictures import (
    BLUE,
    BLUE_BOX,
    MARKS,
    RED,
    RED_BOX,
    SMALL_RED_BOX,
    add,
    counts,
    detect,
    encoded,
    near,
    parting_threshold,
)
from tests.support.processes import eventually


def test_a_bank_is_made_inspected_and_deleted(http, bank):
    assert http.get(f"/banks/{bank}").status_code == 404
    added = add(http, bank, source="shelf 4").json()
    page = http.get(f"/banks/{bank}").json()
    assert [(e["id"], e["box"], e["source"]) for e in page["examples"]] == [
        (added["prompts"][0]["id"], RED_BOX, "shelf 4"),
        (added["prompts"][1]["id"], BLUE_BOX, "shelf 4"),
    ]
    assert [(label["id"], label["name"], label["examples"]) for label in page["labels"]] == [
        (0, "red", 1),
        (1, "blue", 1),
    ]
    assert bank in [item["name"] for item in http.get("/banks?limit=1000").json()["banks"]]
    assert http.delete(f"/banks/{bank}").status_code == 204
    assert [http.delete(f"/banks/{bank}").status_code, detect(http, bank).status_code] == [404, 404]


def test_sending_an_example_again_changes_nothing(http, bank):
    assert add(http, bank).json() == add(http, bank).json()


def test_the_other_polarity_replaces_an_example(http, bank):
    add(http, bank)
    labels = add(http, bank, [MARKS[0] | {"negative": True}]).json()["bank"]["labels"]
    assert (labels[0]["examples"], labels[0]["negatives"]) == (0, 1)
    assert counts(detect(http, bank)) == {"blue": 1}


def test_crops_clicks_and_texts(http, bank):
    crops = [("image", encoded(Image.new("RGB", (side, side), BLUE))) for side in (30, 40)]
    assert len(http.post(f"/banks/{bank}/prompts", files=crops, data={"label": "blue"}).json()["prompts"]) == 2
    assert add(http, bank, [{"label": "red", "point": [30, 40]}]).json()["prompts"][0]["box"] == near(RED_BOX)
    assert (
        http.post(f"/banks/{bank}/prompts", json={"label": "cat", "text": "a cat"}).json()["prompts"][0]["kind"]
        == "text"
    )
    assert counts(detect(http, bank)) == {"red": 2, "blue": 1}


def test_deleting_an_example_frees_what_it_held(http, bank):
    before = add(http, bank, MARKS[:1]).json()["bank"]
    id = add(http, bank, MARKS[1:]).json()["prompts"][0]["id"]
    after = http.delete(f"/banks/{bank}/prompts/{id}").json()
    assert after | {"revision": ""} == before | {"revision": ""}
    assert counts(detect(http, bank)) == {"red": 2}
    assert http.delete(f"/banks/{bank}/prompts/{id}").status_code == 404


def test_a_thumbnail_shows_the_object(http, bank):
    id = add(http, bank).json()["prompts"][0]["id"]
    thumbnail = Image.open(io.BytesIO(http.get(f"/banks/{bank}/prompts/{id}/image").content))
    assert thumbnail.getpixel((20, 20)) == pytest.approx(RED, abs=8)


def test_labels_keep_their_ids(http, bank):
    add(http, bank)
    assert http.patch(f"/banks/{bank}/labels/1", json={"name": "red"}).status_code == 409
    http.patch(f"/banks/{bank}/labels/1", json={"name": "navy"}).raise_for_status()
    http.delete(f"/banks/{bank}/labels/0").raise_for_status()
    labels = add(http, bank, MARKS[:1]).json()["bank"]["labels"]
    assert [(label["id"], label["name"]) for label in labels] == [(1, "navy"), (2, "red")]


def test_a_label_has_its_own_default_threshold(http, bank):
    add(http, bank)
    threshold = parting_threshold(http, bank)
    http.patch(f"/banks/{bank}/labels/0", json={"threshold": threshold})
    reply = detect(http, bank)
    assert (counts(reply)["red"], reply.json()["label_thresholds"]) == (1, {"red": threshold})
    assert counts(detect(http, bank, threshold=0.1))["red"] == 2
    http.patch(f"/banks/{bank}/labels/0", json={"threshold": None})
    assert counts(detect(http, bank))["red"] == 2


def test_pages_hold_every_example_once_and_mark_the_odd_one(http, bank):
    boxes = [RED_BOX, SMALL_RED_BOX, [4, 14, 56, 66], [18, 28, 42, 52], BLUE_BOX]
    marks = [{"label": "red", "box": box} for box in boxes]
    ids = [prompt["id"] for prompt in add(http, bank, marks).json()["prompts"]]
    first = http.get(f"/banks/{bank}", params={"limit": 3}).json()
    second = http.get(f"/banks/{bank}", params={"limit": 3, "cursor": first["next_cursor"]}).json()
    examples = first["examples"] + second["examples"]
    assert ([e["id"] for e in examples], second["next_cursor"]) == (ids, None)
    assert [e["odd"] for e in examples] == [False] * 4 + [True]


def test_banks_survive_a_restart(start, store):
    server = start(**store)
    add(server.http, "kept")
    before = detect(server.http, "kept").json()
    server.kill()
    assert detect(server.start().http, "kept").json() == before
    assert server.metric("vino_batch_size_sum") == 1


def test_a_new_model_embeds_a_bank_once_and_blocks_nobody(start, store):
    old = start(**store)
    for number in range(24):
        add(old.http, "large", MARKS[:1], encoded(Image.new("RGB", (160, 120 + number), RED)))
    new, other = (start(**store, fingerprint="two", delay=0.1, embed_wait=0.2) for _ in range(2))
    for server in (new, other):
        reply = detect(server.http, "large")
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "2")
        assert reply.json()["progress"]["total"] >= 24
    assert add(new.http, "small").status_code == 200
    for server in (new, other, old):
        assert counts(eventually(lambda s=server: (reply := detect(s.http, "large")).is_success and reply)) == {
            "red": 2
        }
    # The scenes, the small bank's and each detection; and perhaps the fit's, if the other replica embedded them.
    assert new.metric("vino_batch_size_sum") + other.metric("vino_batch_size_sum") - (24 + 1 + 2) in (0, 12)
