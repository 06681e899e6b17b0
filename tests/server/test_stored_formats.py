"""Banks as each release stored them. The fixtures are never written again."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support.pictures import BLUE_BOX, MARKS, RED_BOX, SMALL_RED_BOX, add, check, counts, detect

DATA = Path(__file__).parents[1] / "data"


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


def assert_is_the_format_2_bank(http, bank):
    page, checked = http.get(f"/banks/{bank}").json(), http.get(f"/banks/{bank}/checked").json()["checked"]
    assert [(e["label"], e["box"], e["source"]) for e in page["examples"]] == [
        ("red", RED_BOX, "shelf"),
        ("blue", BLUE_BOX, None),
    ]
    assert [(i["source"], i["region"], [(box["label"], box["box"]) for box in i["boxes"]]) for i in checked] == [
        ("whole.png", [0, 0, 160, 120], [("red", RED_BOX), ("blue", BLUE_BOX), ("red", SMALL_RED_BOX)]),
        ("part.png", [0, 0, 55, 120], [("red", RED_BOX)]),
        ("empty.png", [0, 0, 160, 120], []),
    ]
    assert counts(detect(http, bank)) == {"red": 2, "blue": 1}


each_format = pytest.mark.parametrize(
    ("number", "assert_whole"), [(1, assert_is_the_format_1_bank), (2, assert_is_the_format_2_bank)]
)


@each_format
def test_an_export_opens_whole(http, bank, number, assert_whole):
    http.post(f"/banks/{bank}/import", content=(DATA / f"format-{number}.vino").read_bytes()).raise_for_status()
    assert_whole(http, bank)


@each_format
def test_a_sqlite_file_opens_whole(start, tmp_path, number, assert_whole):
    shutil.copy(DATA / f"format-{number}.sqlite", tmp_path / "banks.sqlite")
    assert_whole(start(fingerprint="later").http, "old")


@each_format
def test_redis_keys_open_whole(start, own_redis, number, assert_whole):
    for key, fields in json.loads((DATA / f"format-{number}.redis.json").read_text()).items():
        own_redis.client.hset(key, mapping={name: value.encode("latin-1") for name, value in fields.items()})
    assert_whole(start(redis_url=own_redis.url, fingerprint="later").http, "old")


def test_only_a_bank_with_checked_images_is_in_format_2(server, bank):
    def exported_format():
        return json.loads(
            zipfile.ZipFile(io.BytesIO(server.http.get(f"/banks/{bank}/export").content)).read("bank.json")
        )["format"]

    add(server.http, bank)
    assert exported_format() == 1
    check(server.http, bank, MARKS)
    assert exported_format() == 2


def test_any_record_of_a_later_format_is_refused_by_name(start, own_redis):
    http, key = start(redis_url=own_redis.url).http, "vino:{local}:bank:later:records"
    add(http, "later", MARKS[:1])
    check(http, "later", MARKS)
    fields = own_redis.client.hgetall(key)
    for field in fields.keys() - {b"revision"}:
        own_redis.client.hset(key, mapping=fields | {field: '{"format": 3, "novel": true}', b"revision": field})
        reply = http.get("/banks/later")
        assert reply.status_code == 409 and "format 3" in reply.json()["detail"]
