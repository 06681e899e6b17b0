import json
from functools import partial

import pytest

from tests.support.pictures import RED_BOX, add, counts, detect
from tests.support.processes import eventually
from vino_core.errors import InputError
from vino_server.serving import serve
from vino_server.settings import Settings


def test_users_see_only_their_own_banks(start, store):
    server = start(**store, api_keys="ann:key-of-ann,bob:key-of-bob")
    ann, bob = server.client("key-of-ann"), server.client("key-of-bob")
    id = add(ann, "parts").json()["prompts"][0]["id"]
    assert counts(detect(ann, "parts"))
    assert bob.get("/banks").json()["banks"] == []
    replies = [bob.get(f"/banks/parts{rest}") for rest in ("", "/export", f"/prompts/{id}/image")]
    replies += [bob.delete(f"/banks/parts{rest}") for rest in ("", f"/prompts/{id}", "/labels/0")]
    replies += [detect(bob, "parts"), bob.patch("/banks/parts/labels/0", json={"name": "x"})]
    assert {reply.status_code for reply in replies} == {404}

    add(bob, "parts", [{"label": "private-label", "box": RED_BOX}])
    eventually(lambda: bob.get("/banks/parts/report").is_success)
    feature_hits = partial(server.metric, "vino_cache_lookups_total", cache="features", result="hit")
    after_the_fits = feature_hits()
    assert counts(detect(bob, "parts")) == {"private-label": 2}
    assert feature_hits() == after_the_fits
    assert not any(secret in server.log + server.http.get("/metrics").text for secret in ("key-of", "private-label"))


def test_a_key_is_needed_for_all_but_the_probes_and_the_page(start, tmp_path):
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbfann:secret\r\n\r\n")
    server = start(api_keys_file=tmp_path / "keys")
    assert [server.client(key).get("/banks").status_code for key in (None, "wrong", "secret")] == [401, 401, 200]
    assert server.http.get("/banks", auth=("ann", "secret")).status_code == 401
    for path in ("/healthz", "/readyz", "/metrics", "/", "/docs", "/openapi.json"):
        assert server.http.get(path).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:1"},
    ],
)
def test_without_keys_other_sites_are_refused(server, headers):
    assert server.http.get("/banks", headers=headers).status_code == 403
    assert server.http.get("/metrics", headers=headers).status_code == 200


def test_allowed_hosts_adds_names(start):
    http = start(allowed_hosts="vino.lan, other.lan").http
    assert http.get("/banks", headers={"Host": "vino.lan:8000", "Origin": "http://vino.lan:8000"}).status_code == 200


def test_without_keys_only_loopback_is_bound():
    with pytest.raises(InputError, match="VINO_API_KEYS"):
        serve(Settings(), "0.0.0.0", 0, load=pytest.fail)


@pytest.mark.parametrize("keys", ["hunter2", "a:hunter2,b:hunter2", "{a}:hunter2", ","])
def test_malformed_keys_stop_the_server_without_showing_them(keys):
    with pytest.raises(ValueError, match="expected user:key") as caught:
        Settings(api_keys=keys)
    assert "hunter2" not in str(caught.value)


def test_a_request_is_logged_as_json_with_its_id(server):
    assert server.http.get("/banks", headers={"X-Request-ID": "abc-1"}).headers["X-Request-ID"] == "abc-1"
    (line,) = eventually(lambda: [json.loads(line) for line in server.log.splitlines() if "abc-1" in line])
    assert (line["route"], line["status"]) == ("/banks", 200)
