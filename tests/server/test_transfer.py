import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import BLUE_BOX, MARKS, RED_BOX, add, counts, detect, encoded, scene
from vino_server.messages.problems import Problem
from vino_server.settings import Settings
from vino_server.storage.archive import Archive

DATA = Path(__file__).parents[1] / "data"


def contents(http, bank):
    page = http.get(f"/banks/{bank}").json()
    pictures = [http.get(f"/banks/{bank}/prompts/{example['id']}/image").content for example in page["examples"]]
    return page | {"name": "", "revision": "", "pictures": pictures}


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
        add(server.http, "travels", boxes, encoded(scene(shade=100 + index))).raise_for_status()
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


def rewritten(change):
    with zipfile.ZipFile(DATA / "format-1.vino") as original:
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
    assert len(Archive(io.BytesIO(file), Settings(max_examples=1000)).bank.records) == 5
    with pytest.raises(Problem, match="VINO_MAX_EXAMPLES"):
        Archive(io.BytesIO(file), Settings(max_examples=10, max_checked_images=10))


@pytest.mark.parametrize("body", [b"", b"not a zip", (DATA / "format-1.vino").read_bytes()[:-30]], ids=len)
def test_other_files_are_refused(server, bank, body):
    assert server.http.post(f"/banks/{bank}/import", content=body).status_code == 422


def assert_is_the_format_1_bank(http, bank):
    page = http.get(f"/banks/{bank}").json()
    assert [(label["id"], label["name"], label["threshold"]) for label in page["labels"]] == [
        (1, "red", None),
        (2, "bleu foncé", 0.5),
        (3, "cat", None),
    ]
    assert [(e["kind"], e["label_id"], e["negative"], e["box"], e["text"], e["source"]) for e in page["examples"]] == [
        ("box", 1, False, RED_BOX, None, "shelf"),
        ("box", 2, False, BLUE_BOX, None, "shelf"),
        ("box", None, True, [2, 2, 9, 9], None, "shelf"),
        ("crop", 2, False, None, None, None),
        ("text", 3, False, None, "a cat", None),
    ]
    assert counts(detect(http, bank)) == {"red": 2, "bleu foncé": 1}


def test_a_format_1_export_opens_whole(http, bank):
    http.post(f"/banks/{bank}/import", content=(DATA / "format-1.vino").read_bytes()).raise_for_status()
    assert_is_the_format_1_bank(http, bank)


def test_a_format_1_sqlite_file_opens_whole(start, tmp_path):
    shutil.copy(DATA / "format-1.sqlite", tmp_path / "banks.sqlite")
    assert_is_the_format_1_bank(start(fingerprint="later").http, "old")


def test_format_1_redis_keys_open_whole(start, own_redis):
    for key, fields in json.loads((DATA / "format-1.redis.json").read_text()).items():
        own_redis.client.hset(key, mapping={name: value.encode("latin-1") for name, value in fields.items()})
    assert_is_the_format_1_bank(start(redis_url=own_redis.url, fingerprint="later").http, "old")
