import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import httpx
import psutil
import pytest

from tests.support.pictures import BLUE_BOX, RED, RED_BOX, SCENE, STRIP, add, counts, detect, encoded, scene
from tests.support.processes import eventually

NO_STORE = {"Cache-Control": "no-store"}


def raw_request(server, image, sent=None, key=""):
    """An open connection that has sent the first `sent` bytes of a detection's body."""
    request = httpx.Request("POST", server.url, files={"image": image}, data={"bank": "a"})
    body, connection = request.read(), socket.create_connection(("127.0.0.1", server.port), timeout=30)
    head = f"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Type: {request.headers['Content-Type']}\r\n"
    head += f"Authorization: Bearer {key}\r\n" * bool(key)
    connection.sendall(f"{head}Cache-Control: no-store\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body[:sent])
    return connection


def test_five_times_the_capacity(start):
    server = start(delay=0.2, max_requests=8)
    add(server.http, "a")
    with ThreadPoolExecutor(40) as threads:
        running = [threads.submit(detect, server.http, "a", headers=NO_STORE) for _ in range(40)]
        eventually(lambda: server.metric("vino_rejections_total", reason="overload"))
        assert server.http.get("/readyz").status_code == 200
        assert server.metric("vino_in_flight") <= 8
        replies = [future.result() for future in as_completed(running)]
    accepted = [reply for reply in replies if reply.status_code != 429]
    assert len(accepted) >= 8 and all(counts(reply) == {"red": 2, "blue": 1} for reply in accepted)
    assert replies[-1] in accepted  # Refusals do not wait in the queue.
    assert {reply.headers.get("Retry-After") for reply in replies if reply not in accepted} == {"1"}
    assert server.metric("vino_shared_batches_total") > 0
    server.assert_recovered()


def test_a_flood_leaves_room_and_turns_for_another_user(start):
    server = start(delay=0.02, max_requests=8, api_keys="ann:a,bob:b")
    ann, bob = server.client("a"), server.client("b")
    add(ann, "a"), add(bob, "a")
    with ThreadPoolExecutor(16) as threads:
        flood = [threads.submit(detect, ann, "a", STRIP, headers=NO_STORE) for _ in range(16)]
        eventually(lambda: server.metric("vino_queue_depth") >= 3)
        assert counts(detect(bob, "a"))
        assert not all(future.done() for future in flood)
    server.assert_recovered(bob)


@pytest.mark.parametrize(
    ("size", "delay", "most_answered"), [((8640, 120), 0.2, 0), ((5000, 4000), 0, 5)], ids=["tiles", "decoding"]
)
def test_a_flood_leaves_pixels_and_threads_for_another_user(start, size, delay, most_answered):
    server = start(delay=delay, pixel_budget=3 * size[0] * size[1], api_keys="ann:a,bob:b")
    bob, image = server.client("b"), encoded(scene(size=size), compress_level=1)
    add(server.client("a"), "a"), add(bob, "a")
    assert counts(detect(bob, "a"))
    with ExitStack() as connections:
        flood = [connections.enter_context(raw_request(server, image, key="a")) for _ in range(16)]
        eventually(lambda: server.metric("vino_pixels_held"))
        assert counts(detect(bob, "a", headers=NO_STORE))
        assert len(select.select(flood, [], [], 0)[0]) <= most_answered
    server.assert_recovered(bob)


def test_small_requests_pass_a_huge_one(start):
    server = start(delay=0.06)
    add(server.http, "a")
    with ThreadPoolExecutor() as threads:
        huge = threads.submit(detect, server.http, "a", STRIP)
        eventually(lambda: server.metric("vino_queue_depth"))
        assert all(counts(detect(server.http, "a", headers=NO_STORE)) for _ in range(2))
        assert not huge.done()
        assert counts(huge.result())


def test_the_work_of_clients_that_leave_is_skipped(start):
    server = start(delay=0.1)
    add(server.http, "a")
    connections = [raw_request(server, STRIP), raw_request(server, STRIP), raw_request(server, SCENE, sent=100)]
    eventually(lambda: server.metric("vino_queue_depth") == 2 and server.metric("vino_in_flight") == 3)
    for connection in connections:
        connection.close()
    server.assert_recovered()
    assert server.metric("vino_batch_size_sum") < 48
    assert server.metric("vino_requests_total", status="499") == 3


def test_a_stalled_body_is_cut_off(start):
    server = start(body_timeout=0.5)
    with raw_request(server, SCENE, sent=100) as connection:
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")
    server.assert_recovered()


def test_a_trickled_body_is_cut_off(start):
    server = start(body_timeout=0.5)
    with raw_request(server, SCENE + bytes(1000), sent=300) as connection, pytest.raises(ConnectionError):
        for _ in range(100):
            connection.send(b"x")
            time.sleep(0.1)
    assert server.metric("vino_requests_total", status="408") == 1


def test_mixed_batches_give_each_request_its_own_result(start):
    server = start(delay=0.02, api_keys="ann:a,bob:b")
    requests = []
    for number, (key, bank, box) in enumerate([("a", "A", RED_BOX), ("a", "B", BLUE_BOX), ("b", "A", BLUE_BOX)] * 4):
        add(http := server.client(key), bank, [{"label": f"{key}{bank}", "box": box}])
        requests.append((http, bank, encoded(scene(size=(160 + 70 * number, 400)))))

    def ask(request):
        return detect(*request, headers=NO_STORE).json()

    alone = [ask(request) for request in requests]
    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(ask, requests)) == alone
    assert server.metric("vino_shared_batches_total") > 0


@pytest.mark.long
def test_a_thousand_detections_level_off(start):
    server = start(feature_cache_bytes=250_000)
    add(server.http, "a")

    def after(numbers):
        for number in numbers:
            image = encoded(scene((RED_BOX, RED), size=(160 + number % 500, 120 + number // 500)))
            assert counts(detect(server.http, "a", image, masks=True)) == {"red": 1}
            server.http.get(f"/banks/missing-{number}")
        server.samples()
        return server.resident, psutil.Process(server.process.pid).num_fds(), len(server.samples())

    early, late = after(range(500)), after(range(500, 1500))
    assert late[0] < early[0] + 20e6 and late[1] <= early[1] + 2 and late[2] == early[2]


@pytest.mark.long
def test_a_bank_of_5000_examples_and_1000_classes_is_ordinary(start, store):
    http = start(**store).http
    for part in range(5):
        marks = [{"label": f"class {n}", "box": [10 + part / 10, 20 + n / 1000, 50, 60]} for n in range(1000)]
        add(http, "large", marks).raise_for_status()
    copy = http.post("/banks/copy/import", content=http.get("/banks/large/export").content).json()
    assert (copy["example_count"], copy["label_count"]) == (5000, 1000)
    assert len(json.loads(detect(http, "copy", *[SCENE] * 32).text)["results"]) == 32
