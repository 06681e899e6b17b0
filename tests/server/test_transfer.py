import io
import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import MARKS, add, check, counts, detect, encoded, scene
from vino_core.stored.archive import Archive, Limits

DATA = Path(__file__).parents[1] / "data"


def contents(http, bank):
    page = http.get(f"/banks/{bank}").json()
    pictures = [http.get(f"/banks/{bank}/prompts/{example['id']}/image").content for example in page["examples"]]
    checked = http.get(f"/banks/{bank}/checked").json()["checked"]
    pictures += [http.get(f"/banks/{bank}/checked/{image['id']}/image").content for image in checked]
    return page | {"name": "", "revision": "", "pictures": pictures, "checked": checked}


marks = st.fixed_dictionaries(
    {
        "label": st.text(min_size=1, max_size=8).filter(lambda text: text.strip(" \t\x1c\x1d\x1e\x1f").strip()),
        "box": st.tuples(st.floats(0, 60), st.floats(0, 50), st.floats(62, 160), st.floats(52, 120)),
        "negative": st.booleans(),
    }
)


@given(st.lists(st.lists(marks, min_size=1, max_size=3), min_size=1, max_size=3), st.booleans())
def test_export_then_import_on_another_store_gives_the_same_bank(server, redis_server, scenes, drop_first_label):
    server.http.delete("/banks/travels")
    for index, boxes in enumerate(scenes):
        send = add if any(box["negative"] for box in boxes) else check
        send(server.http, "travels", boxes, encoded(scene(shade=100 + index))).raise_for_status()
    if drop_first_label:
        server.http.delete("/banks/travels/labels/0")
    file = server.http.get("/banks/travels/export").content
    redis_server.http.post("/banks/arrived/import?mode=replace", content=file).raise_for_status()
    assert contents(redis_server.http, "arrived") == contents(server.http, "travels")


def test_import_modes(http, bank):
    add(http, f"{bank}-red", MARKS[:1])
    add(http, bank, MARKS[1:])
    files = {"file": http.get(f"/banks/{bank}-red/export").content}
    assert http.post(f"/banks/{bank}/import", files=files).status_code == 409
    for _ in range(2):
        assert http.post(f"/banks/{bank}/import", files=files, data={"mode": "merge"}).json()["example_count"] == 2
    assert counts(detect(http, bank)) == {"red": 2, "blue": 1}
    http.post(f"/banks/{bank}/import", files=files, data={"mode": "replace"})
    assert counts(detect(http, bank)) == {"red": 2}


def rewritten(change, name="format-1.vino"):
    with zipfile.ZipFile(DATA / name) as original:
        members = {name: original.read(name) for name in original.namelist()}
    manifest, file = json.loads(members.pop("bank.json")), io.BytesIO()
    change(manifest, members)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in ({"bank.json": json.dumps(manifest)} | members).items():
            archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda manifest, _: manifest.update(format=3), "format 3"),
        (lambda manifest, _: manifest.update(labels=[]), "labels"),
        (lambda manifest, _: manifest["examples"][0].update(views=[]), "views"),
        (lambda manifest, _: manifest["examples"][0]["views"][0].update(picture="../../x"), "picture"),
        (lambda manifest, _: manifest["examples"][0]["views"][0].update(box=[0, 0, 0, 0]), "empty"),
        (lambda manifest, _: manifest.update(examples=[[]] * 1_200_000), "VINO_MAX_EXAMPLES"),
        (lambda _, members: members.popitem(), "not a whole VINO export"),
        (lambda _, members: members.update(dict.fromkeys(members, b"other")), "damaged"),
        (lambda _, members: members.update(dict.fromkeys(members, bytes(5 << 20))), "is over"),
    ],
)
def test_a_damaged_export_is_refused_and_writes_nothing(server, bank, change, words):
    reply = server.http.post(f"/banks/{bank}/import", content=rewritten(change))
    assert reply.status_code in (413, 422) and words in reply.json()["detail"]
    assert server.http.get(f"/banks/{bank}").status_code == 404


def test_a_huge_directory_is_refused():
    file = rewritten(lambda _, members: members.update({f"spare/{number}": b"" for number in range(3000)}))
    assert len(Archive(io.BytesIO(file), Limits(3000, 0, MemoryError())).bank.records) == 5
    with pytest.raises(MemoryError):
        Archive(io.BytesIO(file), Limits(20, 0, MemoryError()))


@pytest.mark.parametrize("body", [b"", b"not a zip", (DATA / "format-1.vino").read_bytes()[:-30]], ids=len)
def test_other_files_are_refused(server, bank, body):
    assert server.http.post(f"/banks/{bank}/import", content=body).status_code == 422


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"label_ids": [0]}, "one label id"),
        ({"region": [0, 0, 900, 900]}, "outside"),
        ({"label_ids": [0, 1, 7]}, "labels"),
    ],
)
def test_a_damaged_checked_image_is_refused(server, bank, change, words):
    file = rewritten(lambda manifest, _: manifest["checked"][0].update(change), "format-2.vino")
    reply = server.http.post(f"/banks/{bank}/import", content=file)
    assert reply.status_code == 422 and words in reply.json()["detail"]


def test_merging_matches_the_labels_of_checked_images_by_name(server, bank):
    add(server.http, bank, MARKS[1:], encoded(scene(shade=90)))
    for _ in range(2):
        reply = server.http.post(f"/banks/{bank}/import?mode=merge", content=(DATA / "format-2.vino").read_bytes())
        assert [(label["name"], label["checked_boxes"]) for label in reply.json()["labels"]] == [
            ("blue", 1),
            ("red", 3),
        ]
    assert counts(detect(server.http, bank)) == {"red": 2, "blue": 1}
