"""Fetching a task's image from Label Studio."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import TemporaryFile
from urllib.parse import unquote, urlsplit

import httpx

from vino_server.messages.problems import Problem, over_limit
from vino_server.messages.uploads import Upload
from vino_server.settings import Settings

IMAGE_PATHS = re.compile(r"/(data/(upload|local-files)|storage-data/uploaded)/")


def check_access(settings: Settings, user: str) -> None:
    if not settings.label_studio_url or not settings.label_studio_token:
        raise Problem(404, "Label Studio is not set up; set VINO_LABEL_STUDIO_URL and VINO_LABEL_STUDIO_TOKEN")
    if user != settings.label_studio_user:
        raise Problem(403, "Label Studio's images belong to another user; see VINO_LABEL_STUDIO_USER")


@asynccontextmanager
async def fetched(settings: Settings, address: object) -> AsyncIterator[Upload]:
    """A task's image. Only the configured Label Studio is ever asked, and no redirect is followed."""
    base = str(settings.label_studio_url).rstrip("/")
    path = str(address).removeprefix(base)
    if not IMAGE_PATHS.match(path) or not path.isprintable() or ".." in unquote(urlsplit(path).path).split("/"):
        raise Problem(422, "the task's image is not a file of the configured Label Studio; upload it there")
    with TemporaryFile() as file:
        try:
            async with httpx.AsyncClient(timeout=settings.body_timeout, trust_env=False) as client:
                headers = {"Authorization": await _authorization(client, base, settings)}
                async with client.stream("GET", base + path, headers=headers) as reply:
                    async for chunk in reply.raise_for_status().aiter_bytes():
                        if file.tell() + file.write(chunk) > settings.max_body_bytes:
                            raise over_limit("bytes an image", settings.max_body_bytes, "max_body_bytes", "shrink it")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
            raise Problem(502, f"Label Studio did not give the image ({cause}); check its address and token") from None
        yield Upload(path.rpartition("/")[2], file)


async def _authorization(client: httpx.AsyncClient, base: str, settings: Settings) -> str:
    token = settings.label_studio_token.get_secret_value() if settings.label_studio_token else ""
    if token.count(".") != 2:  # A personal access token is a JWT, which has to be exchanged; a legacy one is not.
        return f"Token {token}"
    reply = await client.post(f"{base}/api/token/refresh/", json={"refresh": token})
    return f"Bearer {reply.raise_for_status().json()['access']}"
