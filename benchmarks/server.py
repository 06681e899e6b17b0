"""A real server to time."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from vino_client import Client

VINO = [sys.executable, "-m", "vino_cli"]


@contextmanager
def running_server(environment: dict[str, str]) -> Iterator[tuple[Client, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = Client(f"http://127.0.0.1:{port}")
    with subprocess.Popen([*VINO, "serve", "--port", str(port)], env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            client.model()
            yield client, psutil.Process(server.pid)
        finally:
            server.terminate()
