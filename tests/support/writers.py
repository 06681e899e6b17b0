"""Many writers, and the check that nothing acknowledged was lost, doubled or half written."""

import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx

from tests.support.pictures import add, counts, detect, encoded, numbered_mark, scene

MOST_WRITES = 450


def write(http, number):
    """Two examples in a scene of their own. Returns their ids, or none if the write was not acknowledged."""
    marks = numbered_mark(2 * number) + numbered_mark(2 * number + 1)
    with suppress(httpx.TransportError):
        reply = add(http, "shared", marks, encoded(scene(size=(160 + number, 120))), source=str(number))
        return [prompt["id"] for prompt in reply.json()["prompts"]] if reply.is_success else []
    return []


@contextmanager
def writing(http):
    """Yields the list of acknowledged ids, which grows while the block runs."""
    acknowledged, stop = [], threading.Event()

    def work(first):
        for number in range(first, MOST_WRITES, 6):
            acknowledged.extend(ids := write(http, number))
            if stop.wait(0 if ids else 0.2):
                return

    with ThreadPoolExecutor(6) as threads:
        running = [threads.submit(work, first) for first in range(6)]
        try:
            yield acknowledged
        finally:
            stop.set()
    for future in running:
        future.result()


def assert_intact(http, acknowledged):
    examples = http.get("/banks/shared?limit=1000").json()["examples"]
    ids, writes = [example["id"] for example in examples], {example["source"] for example in examples}
    assert set(acknowledged) <= set(ids)
    assert len(ids) == len(set(ids)) == 2 * len(writes)
    assert len(zipfile.ZipFile(io.BytesIO(http.get("/banks/shared/export").content)).namelist()) == len(writes) + 1
    assert counts(detect(http, "shared")) == {"red": 2}
