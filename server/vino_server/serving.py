"""Running the application: as a server, or privately inside a command."""

import logging
import os
import secrets
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn

from vino_core.data.trays import tray
from vino_core.detector import Detector
from vino_core.engine import Engine
from vino_core.errors import InputError
from vino_server.api.access import is_loopback
from vino_server.app import create_app
from vino_server.settings import LOCAL_USER, Settings

EXIT_GRACE_SECONDS = 5
log = logging.getLogger(__name__)


def load_engine(settings: Settings) -> Engine:
    return Engine.load(settings.weights, settings.device, settings.precision)


def warm_engine(settings: Settings) -> Engine:
    """It has taught, fitted and searched a bank of one picture, so a device that cannot do so is never ready."""
    detector, (image, boxes) = Detector(engine=load_engine(settings)), tray(0)
    detector.add(image, "washer", boxes[0])
    detector.detect(image, "fast", masks=True)
    return detector.engine


def serve(settings: Settings, host: str, port: int, load: Callable[[Settings], Engine] = warm_engine) -> None:
    """Runs until a signal, and finishes accepted requests first. Exits with 1 if the model dies or hangs."""
    if not (is_loopback(host) or settings.users_by_key or settings.allow_open_bind):
        raise InputError(f"on {host}, anyone could read and change the banks; set VINO_API_KEYS=user:key first")
    with _bound(host, port) as listener:
        _allow_many_open_files()
        failed = threading.Event()

        def on_failure() -> None:
            failed.set()
            server.should_exit = True
            threading.Timer(EXIT_GRACE_SECONDS, os._exit, [1]).start()

        engine = load(settings)
        server = _server(settings, engine, on_failure)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        store = "Redis" if settings.redis_url else settings.data_dir
        log.info("VINO is at %s (%s, %s; banks in %s)", address, engine.weights_id, engine.runtime, store)
        server.run([listener])
    if failed.is_set():
        os._exit(1)  # A hung thread inside a native library could block an ordinary exit.


@contextmanager
def private_server(settings: Settings, load: Callable[[Settings], Engine] = load_engine) -> Iterator[tuple[str, str]]:
    """The address and key of a server that lives as long as the block, for commands that were given no server."""
    key = secrets.token_hex(16)
    keys = {"api_keys": f"{LOCAL_USER}:{key}", "api_keys_file": None}
    settings = Settings.model_validate(settings.model_dump() | keys)

    def on_failure() -> None:
        server.should_exit = True  # Or the command would wait on 503s for a restart that nobody makes.

    server = _server(settings, load(settings), on_failure)
    with _bound("127.0.0.1", 0) as listener:
        listener.listen()
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", key
        finally:
            server.should_exit = True
            thread.join(EXIT_GRACE_SECONDS)


def _server(settings: Settings, engine: Engine, on_failure: Callable[[], None]) -> uvicorn.Server:
    app = create_app(settings, engine, on_failure)
    return uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, server_header=False, ws="none", timeout_keep_alive=75)
    )


def _bound(host: str, port: int) -> socket.socket:
    """Bound before the model loads, so that a port in use is reported at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"cannot listen on {host} port {port} ({error.strerror}); choose another --port") from error
    return listener


def _allow_many_open_files() -> None:
    """Every image of every admitted request may be a spooled file."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(10_240, hard)), hard))
