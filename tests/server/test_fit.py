"""A bank's fit, as the server runs, stores and reports it."""

import pytest

from tests.support.pictures import (
    ALL_MARKS,
    BLUE_BOX,
    MARKS,
    add,
    check,
    counts,
    detect,
    encoded,
    near,
    other_scene,
    scene,
)
from tests.support.processes import eventually


def report(http, bank):
    return eventually(lambda: (reply := http.get(f"/banks/{bank}/report")).status_code != 503 and reply, 120).json()


def check_some(http, bank, numbers):
    for number in numbers:
        check(http, bank, ALL_MARKS, other_scene(number), source=f"{number}.png").raise_for_status()


def test_the_report_has_figures_once_three_images_are_checked(server, bank):
    check_some(server.http, bank, range(2))
    early = report(server.http, bank)
    assert [early["checked_images"], early["f1"], early["labels"][0]["recall"]] == [2, None, None]
    check_some(server.http, bank, [2])
    found = report(server.http, bank)
    assert [found[name] for name in ("f1", "precision", "recall", "miscount", "objects")] == [1, 1, 1, 0, 9]
    assert 0.3 < found["intervals"]["f1"][0] < 0.9 and found["disagreements"] == []
    assert found["revision"] == server.http.get(f"/banks/{bank}").json()["revision"]


def test_the_report_points_at_a_box_that_was_forgotten(server, bank):
    check_some(server.http, bank, range(5))
    forgetful = check(server.http, bank, [ALL_MARKS[0], ALL_MARKS[2]], other_scene(5), source="hasty.png").json()
    found = report(server.http, bank)
    assert [(label["name"], label["precision"], label["miscount"]) for label in found["labels"]] == [
        ("red", 1, 0),
        ("blue", pytest.approx(5 / 6, abs=1e-3), 0.2),
    ]
    (item,) = found["disagreements"]
    assert [item[name] for name in ("checked_id", "source", "label", "found")] == [
        forgetful["checked"]["id"],
        "hasty.png",
        None,
        "blue",
    ]
    assert item["box"] == pytest.approx(near(BLUE_BOX).expected, abs=3)


def test_deleting_a_checked_image_undoes_its_effect(server, bank):
    check_some(server.http, bank, range(3))
    before = detect(server.http, bank).json()["results"]
    id = check(server.http, bank, [], other_scene(7)).json()["checked"]["id"]
    assert detect(server.http, bank).json()["results"] != before
    server.http.delete(f"/banks/{bank}/checked/{id}")
    assert detect(server.http, bank).json()["results"] == before


def test_a_bank_is_fitted_unasked_and_once_for_all_replicas(start, store):
    one, other = start(**store), start(**store)
    check_some(one.http, "shared", range(3))
    eventually(lambda: one.metric("vino_fits_total", outcome="finished"))
    one.http.patch("/banks/shared/labels/0", json={"name": "crimson"})
    assert detect(other.http, "shared").json() == detect(one.http, "shared").json()
    assert [server.metric("vino_fits_total", outcome="finished") for server in (one, other)] == [1, 0]
    assert one.metric("vino_fit_seconds_count") == 1


@pytest.fixture
def slow(start):
    """Starts servers on which a fit outlasts the wait, since each window takes a while and none is cached."""
    return lambda **settings: start(delay=0.3, embed_wait=0.3, feature_cache_bytes=1, **settings)


def fitting(server, bank):
    """The reply that says that the bank is embedded, and being fitted."""
    reply = eventually(lambda: "being fitted" in (reply := detect(server.http, bank)).text and reply)
    eventually(lambda: server.metric("vino_fits_running"))
    return reply


def test_during_a_fit_only_provisional_detections_are_answered(slow):
    server = slow()
    check_some(server.http, "busy", range(20))
    reply = fitting(server, "busy")
    assert (reply.status_code, reply.headers["Retry-After"], reply.json()["progress"]["total"]) == (503, "1", 100)
    early = detect(server.http, "busy", provisional=True)
    assert (early.json()["provisional"], counts(early)) == (True, {"red": 2, "blue": 1})
    assert server.http.get("/banks/busy/report").json()["progress"]["done"] < 100
    assert report(server.http, "busy")["checked_images"] == 20
    assert detect(server.http, "busy", provisional=True).json()["provisional"] is False


def test_an_outdated_fit_is_dropped(slow):
    server = slow()
    check_some(server.http, "busy", range(20))
    fitting(server, "busy")
    server.http.delete("/banks/busy")
    eventually(lambda: server.metric("vino_fits_total", outcome="dropped"))
    assert server.metric("vino_fits_total", outcome="finished") == 0
    eventually(lambda: not server.metric("vino_fits_running") and not server.metric("vino_queue_depth"))


def test_another_replica_takes_over_a_fit_whose_server_was_killed(slow, start, own_redis):
    doomed = slow(redis_url=own_redis.url)
    check_some(doomed.http, "busy", range(20))
    fitting(doomed, "busy")
    doomed.kill()
    assert report(start(redis_url=own_redis.url).http, "busy")["f1"] == 1


def test_the_fit_of_a_replaced_bank_is_not_used_provisionally(server, bank):
    for number in range(4):
        check(server.http, bank, [], other_scene(number))
        add(server.http, bank, MARKS[:1])
        check(server.http, bank, [], other_scene(number))
    report(server.http, bank)
    add(server.http, f"{bank}-new", MARKS[1:])
    server.http.post(f"/banks/{bank}/import?mode=replace", content=server.http.get(f"/banks/{bank}-new/export").content)
    assert counts(detect(server.http, bank, provisional=True)) == {"blue": 1}


@pytest.mark.long
def test_a_thousand_checked_images_of_five_hundred_labels_are_fitted_from_a_sample(start):
    server = start()
    for number in range(1000):
        marks = [{"label": f"label {(number + index) % 500}", "box": mark["box"]} for index, mark in enumerate(MARKS)]
        check(
            server.http, "large", marks, encoded(scene(size=(160 + number % 40, 120 + number // 40)))
        ).raise_for_status()
    found = report(server.http, "large")
    assert (found["checked_images"], found["measured_images"], len(found["labels"])) == (1000, 80, 500)
    assert server.resident < 2e9
