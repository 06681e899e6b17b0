import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.flaky_link import flaky_link
from tests.support.pictures import BLUE_BOX, add, counts, detect
from tests.support.processes import eventually
from tests.support.writers import assert_intact, write, writing


def test_fifty_writers_on_two_replicas_with_lost_replies(start, own_redis):
    with flaky_link(own_redis.port, loss=0.2) as link, ThreadPoolExecutor(50) as threads:
        replicas = [start(redis_url=link.url, store_timeout=20) for _ in range(2)]
        written = threads.map(lambda number: write(replicas[number % 2].http, number), range(100))
        acknowledged = [id for ids in written for id in ids]
        assert link.lost > 5 and len(acknowledged) > 180
        for replica in replicas:
            assert_intact(replica.http, acknowledged)


def test_a_killed_server_loses_nothing_acknowledged(start, store):
    server = start(**store)
    with writing(server.http) as acknowledged:
        eventually(lambda: len(acknowledged) > 30)
        server.kill()
    assert_intact(server.start().http, acknowledged)


def test_a_killed_redis_loses_nothing_acknowledged_and_the_server_recovers(start, own_redis):
    server = start(redis_url=own_redis.url)
    with writing(server.http) as acknowledged:
        eventually(lambda: len(acknowledged) > 30)
        own_redis.kill()
        assert [server.http.get(path).status_code for path in ("/banks", "/readyz", "/healthz")] == [503, 503, 200]
        before = len(acknowledged)
        own_redis.start()
        eventually(lambda: len(acknowledged) > before + 10)
    assert_intact(server.http, acknowledged)
    server.assert_recovered()
    assert not list(server.log_file.parent.glob("*.sqlite"))


def test_a_paused_redis_gives_503(start, own_redis):
    server = start(redis_url=own_redis.url, store_timeout=0.5)
    add(server.http, "a")
    own_redis.process.send_signal(signal.SIGSTOP)
    assert [detect(server.http, "a").status_code, add(server.http, "b").status_code] == [503, 503]
    own_redis.process.send_signal(signal.SIGCONT)
    assert server.metric("vino_store_errors_total") == 2
    server.assert_recovered()


def test_a_full_redis_refuses_growth_but_reads_and_deletes(start, own_redis):
    server = start(redis_url=own_redis.url)
    id = add(server.http, "a").json()["prompts"][0]["id"]
    own_redis.client.config_set("maxmemory", 1)
    assert add(server.http, "b").status_code == 507
    assert server.http.delete(f"/banks/a/prompts/{id}").status_code == 200
    assert counts(detect(server.http, "a")) == {"blue": 1}
    assert server.http.delete("/banks/a").status_code == 204
    assert own_redis.client.keys() == []
    own_redis.client.config_set("maxmemory", 0)
    server.assert_recovered()


def test_a_bank_made_again_during_a_detection(start, store):
    slow, other = start(**store, delay=1), start(**store)
    first = add(other.http, "a").json()["bank"]["revision"]
    with ThreadPoolExecutor() as threads:
        running = threads.submit(detect, slow.http, "a")
        eventually(lambda: slow.metric("vino_batch_size_sum"))
        other.http.delete("/banks/a")
        second = add(other.http, "a", [{"label": "new", "box": BLUE_BOX}]).json()["bank"]["revision"]
    during, after = running.result(), detect(slow.http, "a")
    assert (during.json()["revision"], counts(during)) == (first, {"red": 2, "blue": 1})
    assert (after.json()["revision"], counts(after)) == (second, {"new": 1})
