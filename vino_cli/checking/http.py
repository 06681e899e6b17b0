"""How fast a server is. It gets a process of its own, or its clients would take turns with it at the interpreter."""

import io
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory, TemporaryFile

from vino_cli.checking.timing import Figure, median_seconds
from vino_client import Client, Mark, VinoError
from vino_core.data.trays import KINDS, tray

BANK = "trays"


@contextmanager
def running_server(environment: Mapping[str, str]) -> Iterator[tuple[str, int]]:
    """The address and process id of a `vino serve` that is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "vino_cli", "serve", "--port", str(port)]
    with TemporaryFile() as log, subprocess.Popen(command, env=environment, stderr=log) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            else:
                raise VinoError(0, "the server did not start")
            yield f"http://127.0.0.1:{port}", server.pid
        except VinoError:
            log.seek(0)
            print(b"".join(log.readlines()[-50:]).decode(errors="replace"), file=sys.stderr)
            raise
        finally:
            server.terminate()


def http_figures(settings: Mapping[str, str], clients: int, duration: float) -> Iterator[Figure]:
    """The server has no VINO_* variable but `settings`, so it never touches the user's banks."""
    others = {name: value for name, value in os.environ.items() if not name.upper().startswith("VINO_")}
    (image, boxes), file = tray(0), io.BytesIO()
    tray(1)[0].save(file, "JPEG", quality=90)
    with TemporaryDirectory() as data, running_server({**others, **settings, "VINO_DATA_DIR": data}) as (url, _):

        def connect() -> Client:
            client = Client(url, patience=120)
            client.http.headers["Cache-Control"] = "no-store"
            return client

        def detect(client: Client) -> None:
            client.detect(BANK, file.getvalue(), quality="fast")

        def keep_asking(client: Client) -> int:
            answers = 0
            with client:
                while not answers or time.perf_counter() < started + duration:
                    detect(client)
                    answers += 1
            return answers

        with connect() as client:
            marks: list[Mark] = [{"label": KINDS[kind], "box": box} for kind in (0, 1) for box in boxes[kind]]
            client.add(BANK, image, marks, complete=True)
            yield "HTTP: one image", 1000 * median_seconds(lambda: detect(client), duration), "ms"
        with ThreadPoolExecutor(clients) as threads:
            crowd, started = [connect() for _ in range(clients)], time.perf_counter()
            answers = sum(threads.map(keep_asking, crowd))
        yield f"HTTP: {clients} clients", answers / (time.perf_counter() - started), "images/s"
