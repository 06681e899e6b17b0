"""Real servers and Redis on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from tests.support.pictures import add, counts, detect

ROOT = Path(__file__).parents[2]


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, redis.ConnectionError):
            if result := check():
                return result
        time.sleep(0.03)
    pytest.fail(f"still false after {seconds} s: line {check.__code__.co_firstlineno} of {check.__code__.co_filename}")


def environment(**more):
    return {name: value for name, value in os.environ.items() if not name.startswith("VINO_")} | more


class Process:
    def __init__(self, folder, command, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.command, self.env, self.log_file = [str(part) for part in command], env, folder / f"{id(self)}.log"

    def start(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(self.command, env=self.env, cwd=ROOT, stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or self.is_up(), 600)
        assert self.process.poll() is None, self.log
        return self

    def is_up(self):
        return True

    @property
    def log(self):
        return self.log_file.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Redis(Process):
    """With the settings that Compose gives it."""

    def __init__(self, folder):
        self.port = free_port()
        self.url, self.client = f"redis://127.0.0.1:{self.port}", redis.Redis("127.0.0.1", self.port, retry=None)
        options = ["--port", self.port, "--bind", "127.0.0.1", "--dir", folder]
        super().__init__(folder, [program("redis-server"), ROOT / "docker/redis.conf", *options])

    def is_up(self):
        return self.client.ping()


class Server(Process):
    """Keyword arguments are settings. `real` runs `vino serve` itself, and not the stand-in model.

    `prefix` is a command that runs it.
    """

    def __init__(self, folder, real=False, delay=0, fingerprint="one", prefix=(), **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = self.client()
        variables = {f"VINO_{name.upper()}": str(value) for name, value in ({"data_dir": folder} | settings).items()}
        module = ["vino_cli", "serve", "--port"] if real else ["tests.support.stand_in"]
        env = environment(DELAY=str(delay), FINGERPRINT=fingerprint, **variables)
        super().__init__(folder, [*prefix, sys.executable, "-m", *module, self.port], env)

    def client(self, key=None):
        headers, limits = {"Authorization": f"Bearer {key}"} if key else {}, httpx.Limits(max_connections=None)
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=300, trust_env=False, limits=limits, verify=False
        )

    def is_up(self):
        return self.http.get("/healthz").is_success

    def samples(self):
        return [s for family in text_string_to_metric_families(self.http.get("/metrics").text) for s in family.samples]

    def metric(self, name, **labels):
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    @property
    def resident(self):
        return psutil.Process(self.process.pid).memory_info().rss

    def assert_recovered(self, http=None):
        """A normal request succeeds, and the gauges are back at zero."""
        http = http or self.http
        eventually(lambda: not any(map(self.metric, ("vino_in_flight", "vino_queue_depth", "vino_pixels_held"))))
        assert add(http, "after").status_code == 200
        assert counts(detect(http, "after")) == {"red": 2, "blue": 1}
