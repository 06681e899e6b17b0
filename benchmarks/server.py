"""A real server to time."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from vino_cli.checking import http
from vino_client import Client

VINO = [sys.executable, "-m", "vino_cli"]


@contextmanager
def running_server(environment: dict[str, str]) -> Iterator[tuple[Client, psutil.Process]]:
    with http.running_server(environment) as (url, process_id), Client(url) as client:
        client.model()
        yield client, psutil.Process(process_id)
