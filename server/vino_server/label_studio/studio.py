"""What is asked of Label Studio: a task's image, and how an annotation stands now."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx
from pydantic import BaseModel

from vino_server.messages.problems import Problem, over_limit
from vino_server.messages.uploads import Upload
from vino_server.settings import Settings

IMAGE_PATHS = re.compile(r"/(data/(upload|local-files)|storage-data/uploaded)/")
_tls = cache(lambda: httpx.create_ssl_context(trust_env=False))


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any] = {}


class Annotation(BaseModel):
    id: int
    result: list[dict[str, Any]] | None = None
    was_cancelled: bool = False


def check_access(settings: Settings, user: str) -> None:
    if not settings.label_studio_url or not settings.label_studio_token:
        raise Problem(404, "Label Studio is not set up; set VINO_LABEL_STUDIO_URL and VINO_LABEL_STUDIO_TOKEN")
    if user != settings.label_studio_user:
        raise Problem(403, "Label Studio's images belong to another user; see VINO_LABEL_STUDIO_USER")


@asynccontextmanager
async def fetched(settings: Settings, address: object) -> AsyncIterator[Upload]:
    """A task's image."""
    path = str(address).removeprefix(_base(settings))
    if not IMAGE_PATHS.match(path) or not path.isprintable() or ".." in unquote(urlsplit(path).path).split("/"):
        raise Problem(422, "the task's image is not a file of the configured Label Studio; upload it there")
    with TemporaryFile() as file:
        try:
            async with _get(settings, path) as reply:
                async for chunk in reply.raise_for_status().aiter_bytes():
                    if file.tell() + file.write(chunk) > settings.max_body_bytes:
                        raise over_limit("bytes an image", settings.max_body_bytes, "max_body_bytes", "shrink it")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
            raise Problem(502, f"Label Studio did not give the image ({cause}); check its address and token") from None
        yield Upload(path.rpartition("/")[2], file)


async def latest(settings: Settings, annotation: Annotation) -> Annotation | None:
    """None if it was deleted. As it was given, if Label Studio does not say."""
    with suppress(httpx.HTTPError, ValueError):
        async with _get(settings, f"/api/annotations/{annotation.id}/") as reply:
            if reply.status_code == 404 and reply.headers.get("content-type") == "application/json":  # Not a proxy's.
                return None
            return Annotation.model_validate_json(await reply.raise_for_status().aread())
    return annotation


@asynccontextmanager
async def _get(settings: Settings, path: str) -> AsyncIterator[httpx.Response]:
    """Only the configured Label Studio is ever asked, and no redirect is followed."""
    base, token = _base(settings), settings.label_studio_token.get_secret_value() if settings.label_studio_token else ""
    async with httpx.AsyncClient(timeout=settings.body_timeout, trust_env=False, verify=_tls()) as client:
        authorization = f"Token {token}"
        if token.count(".") == 2:  # A personal access token is a JWT, which has to be exchanged; a legacy one is not.
            reply = await client.post(f"{base}/api/token/refresh/", json={"refresh": token})
            authorization = f"Bearer {reply.raise_for_status().json()['access']}"
        async with client.stream("GET", base + path, headers={"Authorization": authorization}) as reply:
            yield reply


def _base(settings: Settings) -> str:
    return str(settings.label_studio_url).rstrip("/")
