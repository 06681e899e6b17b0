"""Errors that carry their status, sent as RFC 9457 problem documents."""

import errno
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from starlette.responses import JSONResponse

from vino_core.errors import InputError, LimitError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class Problem(Exception):
    def __init__(self, status: int, detail: str, *, retry_after: int | None = None, **extra: object) -> None:
        super().__init__(detail)
        self.status, self.detail, self.retry_after, self.extra = status, detail, retry_after, extra

    def response(self) -> JSONResponse:
        title = HTTPStatus(self.status).phrase
        body = {"type": "about:blank", "title": title, "status": self.status, "detail": self.detail, **self.extra}
        headers = {"Retry-After": str(self.retry_after)} if self.retry_after else {}
        if self.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return JSONResponse(body, self.status, headers, "application/problem+json")


def over_limit(what: str, limit: int, setting: str, remedy: str, status: int = 413) -> Problem:
    return Problem(status, f"over the limit of {limit:,} {what} (VINO_{setting.upper()}); {remedy}")


def refusal(error: InputError, subject: str = "") -> Problem:
    return Problem(413 if isinstance(error, LimitError) else 422, f"{subject}: {error}" if subject else str(error))


def invalid_fields(errors: Sequence[Any], subject: str = "") -> Problem:
    """Names the first few of pydantic's errors, without the values."""

    def place(error: Any) -> str:
        parts = [f"[{part}]" if isinstance(part, int) else f".{printable(part)}" for part in error["loc"]]
        return f"{subject}{''.join(parts)}".lstrip(".") or "the request"

    shown = [f"{place(error)}: {error['msg'].removeprefix('Value error, ')}" for error in errors[:3]]
    return Problem(422, "; ".join(shown))


def printable(text: str, length: int = 80) -> str:
    """A user's text, made short and fit to be sent back."""
    return text[:length].encode(errors="replace").decode()
