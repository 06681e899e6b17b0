"""What every request passes through: access, admission before the body is read, time limits, and the record of it.

This is plain ASGI, because `BaseHTTPMiddleware` hides disconnects.
"""

import logging
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vino_server.api.access import check_origin, identify
from vino_server.messages.problems import Problem
from vino_server.monitoring.logs import request_id
from vino_server.monitoring.metrics import Metrics
from vino_server.settings import Settings

PROBES = ("/healthz", "/readyz", "/metrics")
GUARDED = ("/banks", "/detect", "/images", "/label-studio", "/user")
SLOWEST_UPLOAD = 20_000
"""Bytes a second."""
CLIENT_LEFT = 499
REASONS = {401: "key", 403: "origin", 408: "stalled", 413: "limit", 429: "overload", 507: "full"}
SAFE_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}

log = logging.getLogger(__name__)


class Exchange:
    """One request's two channels, with time limits on the client."""

    def __init__(self, receive: Receive, send: Send, timeout: float) -> None:
        self._receive, self._send, self.timeout = receive, send, timeout
        self.status: int | None = None
        self.answered = False
        self.patience = timeout
        self.body_read, self.client_left = anyio.Event(), anyio.Event()

    async def receive(self) -> Message:
        if self.body_read.is_set():
            await self.client_left.wait()
            return {"type": "http.disconnect"}
        started = time.monotonic()
        with anyio.move_on_after(min(self.patience, self.timeout)):
            message = await self._receive()
            self.patience += len(message.get("body", b"")) / SLOWEST_UPLOAD - (time.monotonic() - started)
            if not message.get("more_body"):
                self.body_read.set()
            return message
        raise Problem(408, "the body stalled or came too slowly (VINO_BODY_TIMEOUT); send it again")

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, headers = message["status"], MutableHeaders(scope=message)
            headers.update({**SAFE_HEADERS, "X-Request-ID": request_id.get() or ""})
            if self.status == 408:
                headers["Connection"] = "close"
        else:
            self.answered = not message.get("more_body")
        with anyio.fail_after(self.timeout):
            await self._send(message)

    async def cancel_if_client_leaves(self, work: anyio.CancelScope) -> None:
        await self.body_read.wait()
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.client_left.set()
        if not self.answered:
            work.cancel()


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self.app, self.settings, self.metrics = app, settings, metrics
        self.held: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, started = Headers(scope=scope), time.perf_counter()
        given = headers.get("x-request-id", "")
        request_id.set(given if re.fullmatch(r"[\w.-]{1,64}", given, re.ASCII) else uuid4().hex[:16])
        exchange = Exchange(receive, send, self.settings.body_timeout)
        try:
            await self._serve(scope, headers, exchange)
        except Problem as problem:
            await problem.response()(scope, receive, exchange.send)
        except Exception:
            log.exception("the request failed")
            if exchange.status is None:
                failure = Problem(500, f"the server failed; its log has the cause under request id {request_id.get()}")
                await failure.response()(scope, receive, exchange.send)
        finally:
            self._record(scope, exchange.status or CLIENT_LEFT, time.perf_counter() - started)
        return None

    async def _serve(self, scope: Scope, headers: Headers, exchange: Exchange) -> None:
        path = scope["path"]
        if path not in PROBES:
            check_origin(headers, self.settings)
        if not path.startswith(GUARDED):
            return await self.app(scope, exchange.receive, exchange.send)
        scope["user"] = identify(headers, self.settings, allow_basic=path.startswith("/label-studio"))
        with self._admitted(scope["user"]):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(exchange.cancel_if_client_leaves, tasks.cancel_scope)
                await self.app(scope, exchange.receive, exchange.send)
                tasks.cancel_scope.cancel()
        return None

    @contextmanager
    def _admitted(self, user: str) -> Iterator[None]:
        """Among several users, none may hold more places than are still free, so a flood leaves room for the rest."""
        free = self.settings.max_requests - self.held.total()
        if free <= (self.held[user] if self.settings.shared else 0):
            raise Problem(429, "the server is at its limit of requests (VINO_MAX_REQUESTS); try again", retry_after=1)
        self.held[user] += 1
        try:
            with self.metrics.in_flight.track_inprogress():
                yield
        finally:
            self.held[user] -= 1

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")
        self.metrics.requests.labels(route, status).inc()
        self.metrics.latency.labels(route).observe(seconds)
        if status in REASONS:
            self.metrics.rejections.labels(REASONS[status]).inc()
        if route not in PROBES:
            fields = {"route": route, "status": status, "ms": round(seconds * 1000), "user": scope.get("user")}
            log.info("%s %s %d in %d ms", scope["method"], route, status, fields["ms"], extra={"fields": fields})
