import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import psutil
import typer
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.server import VINO, running_server
from benchmarks.timing import milliseconds
from benchmarks.workloads import COINS, PHOTO, jpeg, marks
from vino_client import Client, VinoError

SMALL, SCALE = jpeg((640, 505)), 640 / PHOTO.width
Timer = Callable[[str, Callable[[], object]], float]


def paths(
    redis_url: Annotated[str | None, typer.Option(help="A Redis that may be written to. By default, SQLite.")] = None,
    repeats: int = 5,
    store_only: Annotated[bool, typer.Option(help="Only the timings that depend on the store.")] = False,
) -> None:
    """Each feature through each interface, on small and large inputs. Quality is fast unless stated."""

    def timed(name: str, action: Callable[[], object]) -> float:
        _report(name, ms := milliseconds(action, repeats))
        return ms

    with TemporaryDirectory() as folder:
        environment = os.environ | {"VINO_DATA_DIR": folder, "VINO_REDIS_URL": redis_url or "", "VINO_API_KEYS": ""}
        (image := Path(folder, "coins.jpg")).write_bytes(SMALL)
        started = time.perf_counter()
        with running_server(environment) as (client, process):
            _report("ready to serve", 1000 * (time.perf_counter() - started))
            client.http.headers["Cache-Control"] = "no-store"
            _banks(client, timed)
            if store_only:
                return
            _images(client, timed)
            _load(client, process)
            detect = [*VINO, "detect", str(image), "--bank", "1", "--quality", "fast"]
            run = partial(subprocess.run, env=environment, check=True, capture_output=True)
            timed("vino --help", partial(run, [*VINO, "--help"]))
            timed("vino detect, with a server (cached image)", partial(run, [*detect, "--url", client.url]))
        _report("vino detect, with no server", milliseconds(partial(run, detect), 1))
    _library(timed)


def _report(name: str, value: float, unit: str = "ms") -> None:
    print(f"{name:64}{value:9.1f} {unit}", flush=True)


def _banks(client: Client, timed: Timer) -> None:
    for classes in (1, 5, 20, 500):
        client.add(str(classes), SMALL, marks(max(classes, 5), classes, SCALE))
        timed(f"client: 640 px, {classes} classes", partial(client.detect, str(classes), SMALL, quality="fast"))
    heights = count(505)

    def add(bank: str, examples: int) -> None:
        """In a new picture each time, since a later mark on an object replaces an earlier one."""
        client.add(bank, jpeg((640, next(heights))), marks(examples, 5, SCALE))

    def add_and_detect(bank: str, provisional: bool) -> None:
        add(bank, 1)
        client.detect(bank, SMALL, quality="fast", provisional=provisional)

    for size in (5, 5000):
        for _ in range(0, size, 1000):
            add(f"of-{size}", min(size, 1000))
        timed(
            f"client: add an example to {size}, then detect provisionally", partial(add_and_detect, f"of-{size}", True)
        )
        timed("  and waiting for the fit", partial(add_and_detect, f"of-{size}", False))


def _stage_seconds(client: Client, stage: str) -> float:
    samples = (s for family in text_string_to_metric_families(client.http.get("/metrics").text) for s in family.samples)
    return sum(s.value for s in samples if s.name == "vino_stage_seconds_sum" and s.labels["stage"] == stage)


def _images(client: Client, timed: Timer) -> None:
    def post(image: bytes, bank: str = "1", **fields: object) -> None:
        data = {"bank": bank, "quality": "fast"} | fields
        client.http.post("/detect", files={"image": image}, data=data).raise_for_status()

    started, backbone = time.perf_counter(), _stage_seconds(client, "backbone")
    timed("HTTP: 640 px, 5 classes", partial(post, SMALL, "5"))
    _report(
        "  outside the backbones",
        100 - 100 * (_stage_seconds(client, "backbone") - backbone) / (time.perf_counter() - started),
        "%",
    )
    timed("HTTP: 640 px, 24 objects", partial(post, SMALL))
    timed("HTTP: 640 px, 24 objects, masks", partial(post, SMALL, masks=True))
    timed("HTTP: 640 px, a region with 1 object", partial(post, SMALL, region="[20, 40, 130, 140]"))
    timed("HTTP: 24 MP", partial(post, large := jpeg((5520, 4356))))
    timed("HTTP: 24 MP, masks", partial(post, large, masks=True))
    client.add("crowd", crowd := jpeg((2688, 1818), (7, 6)), marks(5, 1, 1))
    for masks in (False, True):
        action = partial(post, crowd, "crowd", quality="auto", masks=masks, max_detections=2000)
        _report(f"HTTP: 1,008 objects, auto{', masks' * masks}", milliseconds(action, 1))
    del client.http.headers["Cache-Control"]
    thresholds = count(20)
    timed("HTTP: 640 px again, another threshold", lambda: post(SMALL, threshold=next(thresholds) / 100))
    client.http.headers["Cache-Control"] = "no-store"


def _load(client: Client, process: psutil.Process) -> None:
    def ask(image: bytes, _: int) -> bool:
        with suppress(VinoError):
            return bool(client.detect("1", image, quality="fast"))
        return False

    client.patience = 0
    for clients, requests, image, size in [
        (1, 12, SMALL, "640 px"),
        (32, 32, SMALL, "640 px"),
        (320, 320, jpeg((4000, 3000)), "12 MP"),
    ]:
        started, peak = time.perf_counter(), 0
        with ThreadPoolExecutor(clients) as threads:
            running = [threads.submit(ask, image, number) for number in range(requests)]
            while not all(future.done() for future in running):
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.05)
        served = sum(future.result() for future in running)
        _report(
            f"{clients} clients, {size}: {served} of {requests} served",
            served / (time.perf_counter() - started),
            "images/s",
        )
        _report("  peak resident memory", peak / 1e6, "MB")


def _library(timed: Timer) -> None:
    from vino_core import Detector

    detector = Detector()
    detector.add(PHOTO, "coin", COINS)
    timed("library: 640 px", partial(detector.detect, SMALL, "fast"))
    timed("library: 24 MP", partial(detector.detect, jpeg((5520, 4356)), "fast"))
