"""Label Studio's side of the ML backend: its labelling config, its regions, and fetching its images."""

import math
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any, Self
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import ParseError

import httpx
from defusedxml import ElementTree
from pydantic import BaseModel, ValidationError

from server.fields import LabelName, Mark
from server.intake import Upload
from server.problems import Problem, invalid_fields, over_limit
from server.settings import Settings
from vino_client.replies import Result

IMAGE_PATHS = re.compile(r"/(data/(upload|local-files)|storage-data/uploaded)/")


@dataclass(frozen=True)
class Layout:
    control: str
    image: str
    field: str
    labels: frozenset[str]

    @classmethod
    def read(cls, config: str) -> Self:
        try:
            root = ElementTree.fromstring(config)
            control = next(root.iter("RectangleLabels"))
            image = next(item for item in root.iter("Image") if item.get("name") == control.get("toName"))
            labels = frozenset(label.attrib["value"] for label in control.iter("Label"))
            return cls(control.attrib["name"], image.attrib["name"], image.attrib["value"].lstrip("$"), labels)
        except (ParseError, StopIteration, KeyError, ValueError):
            raise Problem(422, "the labelling config needs a RectangleLabels tag that points at an Image tag") from None

    def regions(self, result: Result) -> list[dict[str, Any]]:
        x, y = 100 / result.width, 100 / result.height
        return [
            {
                "id": f"vino{index}",
                "from_name": self.control,
                "to_name": self.image,
                "type": "rectanglelabels",
                "original_width": result.width,
                "original_height": result.height,
                "score": found.score,
                "value": {
                    "x": found.box[0] * x,
                    "y": found.box[1] * y,
                    "width": (found.box[2] - found.box[0]) * x,
                    "height": (found.box[3] - found.box[1]) * y,
                    "rotation": 0,
                    "rectanglelabels": [found.label],
                },
            }
            for index, found in enumerate(result.detections)
            if found.label in self.labels
        ]

    def marks(self, regions: list[dict[str, Any]], width: int, height: int) -> list[Mark]:
        try:
            drawn = [_Rectangle.model_validate(r.get("value")) for r in regions if r.get("from_name") == self.control]
        except ValidationError as error:
            raise invalid_fields(error.errors(), "annotation.result.value") from None
        marks = [Mark(label=label, box=item.box(width, height)) for item in drawn for label in item.rectanglelabels]
        # A slip of the mouse leaves a speck, which must not cost the annotation its other boxes.
        return [mark for mark in marks if mark.box and min(mark.box[2] - mark.box[0], mark.box[3] - mark.box[1]) >= 2]


class _Rectangle(BaseModel, allow_inf_nan=False):
    x: float
    y: float
    width: float
    height: float
    rotation: float = 0
    rectanglelabels: list[LabelName] = []

    def box(self, width: int, height: int) -> list[float]:
        """In pixels. Label Studio turns a rectangle about its top left corner."""
        turn = complex(math.cos(math.radians(self.rotation)), math.sin(math.radians(self.rotation)))
        origin, across, down = complex(self.x * width, self.y * height), self.width * width, self.height * height * 1j
        corners = [(origin + corner * turn) / 100 for corner in (0, across, down, across + down)]
        xs, ys = [corner.real for corner in corners], [corner.imag for corner in corners]
        return [min(xs), min(ys), max(xs), max(ys)]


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
