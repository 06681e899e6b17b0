import base64
import json

import pytest
from pycocotools import mask as coco_mask

from tests.support.pictures import (
    BLUE_BOX,
    MARKS,
    RED_BOX,
    SCENE,
    add,
    counts,
    detect,
    encoded,
    near,
    parting_threshold,
    scene,
)


@pytest.fixture
def taught(server, bank):
    add(server.http, bank).raise_for_status()
    return lambda *images, **fields: detect(server.http, bank, *images, **fields)


def test_reply_has_the_documented_shape(taught):
    reply = taught().json()
    assert set(reply) == {"model", "revision", "threshold", "results"}
    (result,) = reply["results"]
    first = result["detections"][0]
    assert reply["threshold"] <= first["score"] <= 1
    assert 0 < result.pop("doubt") < 3
    assert result | {"detections": [first]} == {
        "name": "0.png",
        "width": 160,
        "height": 120,
        "counts": {"red": 2, "blue": 1},
        "truncated": False,
        "detections": [{"label": "red", "label_id": 0, "score": first["score"], "box": near(RED_BOX)}],
    }


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"threshold": 1}, {}),
        ({"labels": ["blue"]}, {"blue": 1}),
        ({"region": "[90, 0, 160, 120]"}, {"blue": 1}),
        ({"threshold": "", "region": ""}, {"red": 2, "blue": 1}),
    ],
)
def test_options(taught, fields, expected):
    assert counts(taught(**fields)) == expected


def test_a_threshold_drops_what_scores_less(server, bank, taught):
    assert counts(taught(threshold=parting_threshold(server.http, bank))) == {"red": 1, "blue": 1}


def test_counts_are_taken_before_the_cap(taught):
    (result,) = taught(max_detections=1).json()["results"]
    assert (len(result["detections"]), result["counts"], result["truncated"]) == (1, {"red": 2, "blue": 1}, True)


def test_masks_are_coco_run_lengths(taught):
    first = taught(masks=True).json()["results"][0]["detections"][0]
    assert coco_mask.toBbox(first["mask"]) == near([10, 20, 40, 40])


def test_an_unreadable_image_fails_alone(taught):
    good, bad = taught(SCENE, b"words").json()["results"]
    assert good["counts"] and "not an image" in bad["error"]
    assert taught(b"words", b"").status_code == 422


def test_a_stale_revision_is_a_conflict(server, bank, taught):
    revision = taught().json()["revision"]
    assert taught(revision=revision).status_code == 200
    add(server.http, bank, [{"label": "other", "box": BLUE_BOX}])
    assert taught(revision=revision).status_code == 409


def test_json_gives_the_same_as_multipart(server, bank):
    image = base64.b64encode(SCENE).decode()
    server.http.post(f"/banks/{bank}/prompts", json={"image": image, "boxes": MARKS}).raise_for_status()
    reply = server.http.post("/detect", json={"image": [f"data:image/png;base64,{image}"], "bank": bank})
    assert reply.json()["results"][0]["detections"] == detect(server.http, bank).json()["results"][0]["detections"]


def test_boxes_in_place_of_a_bank_store_nothing(server):
    before = server.http.get("/banks").json()
    reply = server.http.post("/detect", files={"image": SCENE}, data={"boxes": json.dumps(MARKS[:1])})
    assert counts(reply) == {"red": 2}
    assert server.http.get("/banks").json() == before


def test_features_are_cached_unless_the_request_says_not(server, taught):
    image = encoded(scene(shade=77))

    def passes(**options):
        before = server.metric("vino_batch_size_sum")
        taught(image, **options).raise_for_status()
        return server.metric("vino_batch_size_sum") - before

    no_store = {"Cache-Control": "no-store"}
    assert [passes(headers=no_store), passes(), passes(threshold=0.5), passes(headers=no_store)] == [1, 1, 0, 1]


@pytest.mark.parametrize("masks", [False, True])
def test_supervision_reads_the_roboflow_format(taught, masks):
    import supervision

    reply = taught(format="roboflow", masks=masks).json()
    for body in (reply, reply["results"][0]):
        found = supervision.Detections.from_inference(body)
        assert found.xyxy[:2] == near([RED_BOX, BLUE_BOX])
        assert found.data["class_name"].tolist() == ["red", "blue", "red"]
        assert found.area[0] == pytest.approx(1600, rel=0.06)
        assert (found.mask is not None) == masks
