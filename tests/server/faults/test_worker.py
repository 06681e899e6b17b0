from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.pictures import SCENE, STRIP, add, counts, detect, encoded, scene
from tests.support.processes import eventually
from tests.support.stand_in.pretrained import CUDA_FAULT, CUDA_FULL, DIES, HANGS, NOT_FINITE, OUT_OF_MEMORY, RAISES

NO_STORE = {"Cache-Control": "no-store"}


def poison(width):
    return encoded(scene(size=(width, 30)))


def test_only_the_culprit_of_a_batch_fails(start):
    server = start(delay=0.05)
    add(server.http, "a")
    for width in (RAISES, NOT_FINITE, OUT_OF_MEMORY, CUDA_FULL):
        images = [SCENE, SCENE, poison(width), SCENE, SCENE]
        with ThreadPoolExecutor(5) as threads:
            replies = threads.map(lambda image: detect(server.http, "a", image, headers=NO_STORE), images)
        assert [reply.status_code for reply in replies] == [200, 200, 500, 200, 200]
        results = detect(server.http, "a", *images, headers=NO_STORE).json()["results"]
        assert ["error" in result for result in results] == [False, False, True, False, False]
    server.assert_recovered()


def test_a_request_that_fails_in_several_windows_of_a_batch_fails_alone(start):
    server = start()
    add(server.http, "a")
    for width in (RAISES, NOT_FINITE):
        assert detect(server.http, "a", poison(width), quality="best").status_code == 500
    assert counts(detect(server.http, "a", STRIP))
    server.assert_recovered()


@pytest.mark.parametrize("width", [HANGS, DIES, CUDA_FAULT])
def test_a_dead_or_hung_worker_answers_503_and_ends_the_process(start, width):
    server = start(hang_timeout=1)
    add(server.http, "a")
    reply = detect(server.http, "a", poison(width))
    assert (reply.status_code, "Retry-After" in reply.headers) == (503, True)
    assert server.process.wait(20) == 1
    server.start().assert_recovered()


def test_sigterm_lets_accepted_work_finish(start):
    server = start(delay=0.3)
    add(server.http, "a")
    with ThreadPoolExecutor(8) as threads:
        running = [threads.submit(detect, server.http, "a", SCENE, SCENE, headers=NO_STORE) for _ in range(6)]
        eventually(lambda: server.metric("vino_in_flight") == 6)
        server.process.terminate()
    assert all(counts(future.result()) for future in running)
    assert server.process.wait(20) in (0, -15)
