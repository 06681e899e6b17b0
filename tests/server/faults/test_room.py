"""Full disks, and imports that are large for their store."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.pictures import MARKS, RED_BOX, add, counts, detect, encoded
from tests.support.processes import program
from vino_server.storage.backend import Commit, Place
from vino_server.storage.redis import RedisBackend

MB = 1 << 20


def noise(seed):
    return encoded(Image.fromarray(np.random.default_rng(seed).integers(90, 170, (900, 900, 3), np.uint8)), "JPEG")


@pytest.fixture
def disk(tmp_path):
    """A folder on a disk of 30 MB, as the test sees it, and a prefix for commands that see it as `tmp_path/disk`."""
    (folder := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=30m tmpfs "$0" && echo mounted && read line'
    command = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system does not let users mount a disk of their own")
        enter = [program("nsenter"), f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield Path(f"/proc/{holder.pid}/root{folder}"), [*enter, f"--wd={Path.cwd()}"]


def fill(folder):
    with suppress(OSError), (folder / "other").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(MB))


@pytest.mark.parametrize("by_others", [False, True])
def test_on_a_full_disk_deleting_works_and_makes_room(start, disk, tmp_path, by_others):
    server = start(prefix=disk[1], data_dir=tmp_path / "disk")
    http, seeds = server.http, iter(range(200))

    def add_noise(bank):
        return add(http, bank, [{"label": "noise", "box": RED_BOX}], noise(next(seeds))).status_code

    id = add(http, "a", [*MARKS, {"label": "extra", "box": [60, 80, 76, 96]}]).json()["prompts"][-1]["id"]
    assert {add_noise(bank) for bank in "ab" * 4} == {200}
    if by_others:
        fill(disk[0])
    while (status := add_noise("b")) == 200:
        pass
    assert status == 507
    assert http.delete(f"/banks/a/prompts/{id}").status_code == 200
    assert http.delete("/banks/a/labels/3").status_code == 200
    assert counts(detect(http, "a")) == {"red": 2, "blue": 1}
    server.process.terminate(), server.process.wait()
    if by_others:
        fill(disk[0])
    assert server.start().http.delete("/banks/b").status_code == 204
    assert add_noise("c") == 200
    server.assert_recovered()


def test_a_full_temporary_folder_is_named(start, disk, tmp_path):
    server = start(prefix=[*disk[1], "env", f"TMPDIR={tmp_path / 'disk'}"])
    add(server.http, "a")
    export = server.http.get("/banks/a/export").content
    fill(disk[0])
    for reply in (
        detect(server.http, "a", noise(0)),
        server.http.post("/banks/b/import", content=export + bytes(200_000)),
        server.http.get("/banks/a/export"),
    ):
        assert reply.status_code == 507 and "temporary folder" in reply.json()["detail"]
    (disk[0] / "other").unlink()
    server.assert_recovered()


def pictures(count, then=lambda: None):
    def puts():
        yield "records", "head", b"{}"
        yield from (("pictures", str(number), os.urandom(MB // 4)) for number in range(count))
        then()

    return puts


@pytest.mark.parametrize("expected", ["", "first"], ids=["new bank", "merge"])
def test_a_commit_in_redis_copies_no_picture(own_redis, expected):
    backend, place, client = RedisBackend(own_redis.url, 60), Place("ann", "a"), own_redis.client
    client.config_set("auto-aof-rewrite-percentage", 0)
    if expected:
        backend.commit(place, Commit("", expected, b"", pictures(0)))
    assert backend.commit(place, Commit(expected, "second", b"", pictures(400)))
    assert len(backend.fields(place, "pictures")) == 400
    memory = client.info("memory")
    assert memory["used_memory_peak"] < memory["used_memory"] + 30 * MB
    assert client.info("persistence")["aof_current_size"] < 101 * MB
    assert {client.ttl(key) for key in client.scan_iter()} == {-1} and client.dbsize() == 3


@pytest.mark.parametrize("bank", ["a", "new"])
def test_an_import_that_fills_redis_leaves_nothing_behind(start, own_redis, bank):
    http = start(redis_url=own_redis.url).http
    for seed in range(24):
        add(http, "large", MARKS[:1], noise(seed))
    export, before = http.get("/banks/large/export").content, add(http, "a").json()["bank"]
    sizes = {key: own_redis.client.hlen(key) for key in own_redis.client.scan_iter(_type="hash")}
    own_redis.client.config_set("maxmemory", own_redis.client.info("memory")["used_memory"] + 12 * MB)
    assert len(export) > 12 * MB
    assert http.post(f"/banks/{bank}/import?mode=merge", content=export).status_code == 507
    assert {key: own_redis.client.hlen(key) for key in own_redis.client.scan_iter(_type="hash")} == sizes
    assert http.get("/banks/a").json()["revision"] == before["revision"]


def test_pictures_of_a_killed_commit_go_with_the_next_change(start, own_redis):
    def killed():
        raise KeyboardInterrupt

    http, backend, place = start(redis_url=own_redis.url).http, RedisBackend(own_redis.url, 60), Place("local", "a")
    revision, own = add(http, "a", MARKS[:1]).json()["bank"]["revision"], backend.fields(place, "pictures")
    with pytest.raises(KeyboardInterrupt):
        backend.commit(place, Commit(revision, "never", b"", pictures(20, killed)))
    assert len(backend.fields(place, "pictures")) > len(own) and counts(detect(http, "a")) == {"red": 2}
    http.patch("/banks/a/labels/0", json={"name": "rouge"})
    assert backend.fields(place, "pictures") == own


def test_a_commit_whose_pictures_another_took_back_is_refused(own_redis):
    backend, place = RedisBackend(own_redis.url, 60), Place("ann", "a")
    backend.commit(place, Commit("", "first", b"", pictures(0)))
    taken_back = pictures(20, lambda: own_redis.client.hdel("vino:{ann}:bank:a:pictures", "0"))
    assert not backend.commit(place, Commit("first", "second", b"", taken_back))
    assert backend.records(place)["revision"] == b"first" and not backend.fields(place, "pictures")
