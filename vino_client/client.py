import json
import os
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Required, Self, TypedDict, Unpack
from urllib.parse import quote

import httpx

from vino_client.errors import VinoError
from vino_client.images import ImageLike, as_upload
from vino_client.replies import (
    Added,
    BankInfo,
    BankList,
    BankPage,
    BankSummary,
    CheckedImage,
    CheckedList,
    Found,
    Prompt,
    Report,
    Result,
)

if TYPE_CHECKING:
    from vino_client.large.survey import Survey

DEFAULT_URL = "http://127.0.0.1:8000"
RECONNECTS = 3


class Mark(TypedDict, total=False):
    """A `box` (`[x1, y1, x2, y2]` in pixels) or a `point` (`[x, y]`). Only a negative may have no label."""

    label: Required[str | None]
    box: Sequence[float]
    point: Sequence[float]
    negative: bool


class DetectOptions(TypedDict, total=False):
    threshold: float | None
    quality: Literal["fast", "auto", "best"]
    masks: bool
    max_detections: int
    labels: list[str]
    region: Sequence[float] | Sequence[Sequence[float]] | None
    object_size: float | None
    revision: str | None
    provisional: bool


class LabelChanges(TypedDict, total=False):
    name: str
    threshold: float | None


class Client:
    """`url` and `api_key` default to `VINO_URL` and `VINO_API_KEY`.

    A busy server's `Retry-After` is honoured for up to `patience` seconds. Adding examples twice is harmless.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 600, patience: float = 600
    ) -> None:
        self.url = url or os.environ.get("VINO_URL") or DEFAULT_URL
        self.api_key, self.patience = api_key or os.environ.get("VINO_API_KEY"), patience
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        local = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")  # A proxy could not reach it.
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=timeout, trust_env=not local)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def add(
        self,
        bank: str,
        image: ImageLike,
        boxes: Iterable[Mark],
        source: str | None = None,
        *,
        complete: bool = False,
        region: Sequence[float] | None = None,
    ) -> Added:
        """Boxes or clicks in one scene. The bank is created if it is new.

        `complete` makes it a checked image: these are all the objects in it, or in its `region`.
        """
        return self._add(bank, [image], boxes=list(boxes), source=source, complete=complete or None, region=region)

    def add_large(
        self,
        bank: str,
        path: str | os.PathLike[str],
        boxes: Iterable[Mark],
        *,
        complete: bool = False,
        region: Sequence[float] | None = None,
        window: int | None = None,
    ) -> list[Added]:
        """As `add`, for an image that is too large to send: one reply for each window that was cut from it."""
        from vino_client.large.teaching import add_in_windows

        return add_in_windows(self, bank, path, list(boxes), complete, region, window)

    def add_crops(
        self,
        bank: str,
        label: str | None,
        images: Iterable[ImageLike],
        negative: bool = False,
        source: str | None = None,
    ) -> Added:
        """Pictures that each show one example alone."""
        return self._add(bank, images, label=label, negative=negative, source=source)

    def describe(self, bank: str, label: str, text: str) -> Added:
        """A few English words, used until the class has an example."""
        return self._add(bank, [], label=label, text=text)

    def detect(self, bank: str, image: ImageLike, **options: Unpack[DetectOptions]) -> Result:
        return _only(self.detect_many(bank, [image], **options))

    def detect_many(self, bank: str, images: Iterable[ImageLike], **options: Unpack[DetectOptions]) -> Found:
        """One request. An unreadable image among them gives a `Failure` in its place."""
        return Found.model_validate_json(self._post_form("/detect", images, bank=bank, **options).content)

    def survey(
        self, bank: str, path: str | os.PathLike[str], window: int | None = None, **options: Unpack[DetectOptions]
    ) -> "Survey":
        """As `detect`, for an image that is too large to send. It is read in windows, of a side that suits the bank."""
        from vino_client.finder import ServerFinder
        from vino_client.large.survey import Survey

        return Survey(ServerFinder(self, bank), path, options, window)

    def find_similar(self, image: ImageLike, boxes: Iterable[Mark], **options: Unpack[DetectOptions]) -> Result:
        """More of the same in one image. Nothing is stored."""
        return _only(
            Found.model_validate_json(self._post_form("/detect", [image], boxes=list(boxes), **options).content)
        )

    def model(self) -> str:
        """The id of the server's weights."""
        return str(self._send("GET", "/readyz").json()["model"])

    def banks(self) -> Iterator[BankSummary]:
        for page in self._pages("/banks"):
            yield from BankList.model_validate(page).banks

    def bank(self, bank: str) -> BankInfo:
        return BankInfo.model_validate_json(self._send("GET", _path(bank), params={"limit": 1}).content)

    def examples(self, bank: str) -> Iterator[Prompt]:
        for page in self._pages(_path(bank)):
            yield from BankPage.model_validate(page).examples

    def thumbnail(self, bank: str, id: str) -> bytes:
        return self._send("GET", _path(bank, "prompts", id, "image")).content

    def checked_images(self, bank: str) -> Iterator[CheckedImage]:
        for page in self._pages(_path(bank, "checked")):
            yield from CheckedList.model_validate(page).checked

    def checked_picture(self, bank: str, id: str) -> bytes:
        """The JPEG that is stored of a checked image. It may be smaller than the image was."""
        return self._send("GET", _path(bank, "checked", id, "image")).content

    def delete_checked(self, bank: str, id: str) -> BankInfo:
        return BankInfo.model_validate_json(self._send("DELETE", _path(bank, "checked", id)).content)

    def report(self, bank: str) -> Report:
        """How good the bank is. It waits for the bank's fit."""
        return Report.model_validate_json(self._send("GET", _path(bank, "report")).content)

    def delete_bank(self, bank: str) -> None:
        self._send("DELETE", _path(bank))

    def delete_example(self, bank: str, id: str) -> BankInfo:
        return BankInfo.model_validate_json(self._send("DELETE", _path(bank, "prompts", id)).content)

    def change_label(self, bank: str, label_id: int, **changes: Unpack[LabelChanges]) -> BankInfo:
        return BankInfo.model_validate_json(self._send("PATCH", _path(bank, "labels", label_id), json=changes).content)

    def delete_label(self, bank: str, label_id: int) -> BankInfo:
        return BankInfo.model_validate_json(self._send("DELETE", _path(bank, "labels", label_id)).content)

    def export_bank(self, bank: str, file: str | os.PathLike[str], fit: bool = False) -> None:
        """`fit` adds what the server has learned from the bank, for use without a server.

        A download that breaks off leaves an earlier file of that name as it was.
        """
        draft = Path(f"{os.fspath(file)}.part")
        reply = self._send("GET", _path(bank, "export"), stream=True, params={"fit": fit})
        with closing(reply), draft.open("wb") as output:
            output.writelines(reply.iter_bytes())
        draft.replace(file)

    def import_bank(
        self, bank: str, file: str | os.PathLike[str], mode: Literal["create", "merge", "replace"] = "create"
    ) -> BankInfo:
        with Path(file).open("rb") as stream:
            reply = self._send(
                "POST", _path(bank, "import"), files={"file": ("bank.vino", stream)}, params={"mode": mode}
            )
        return BankInfo.model_validate_json(reply.content)

    def _add(self, bank: str, images: Iterable[ImageLike], **fields: object) -> Added:
        return Added.model_validate_json(self._post_form(_path(bank, "prompts"), images, **fields).content)

    def _post_form(self, path: str, images: Iterable[ImageLike], **fields: Any) -> httpx.Response:
        data = {name: value for name, value in fields.items() if value is not None}
        for name in data.keys() & {"boxes", "region"}:
            data[name] = json.dumps(data[name], default=lambda array: array.tolist())
        return self._send("POST", path, data=data, files=[("image", as_upload(image)) for image in images])

    def _pages(self, path: str) -> Iterator[dict[str, Any]]:
        yield (page := self._send("GET", path).json())
        while page["next_cursor"] is not None:
            yield (page := self._send("GET", path, params={"cursor": page["next_cursor"]}).json())

    def _send(self, method: str, path: str, stream: bool = False, **content: Any) -> httpx.Response:
        deadline, reconnects = time.monotonic() + self.patience, 0
        while True:
            try:
                reply = self.http.send(self.http.build_request(method, path, **content), stream=stream)
            except httpx.TransportError as error:
                broken = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError)
                if (reconnects := reconnects + 1) > RECONNECTS or not broken:
                    raise VinoError(
                        0, f"no answer from {self.url} ({error}); is `vino serve` running there?"
                    ) from error
                time.sleep(0.2 * reconnects)
                continue
            if reply.is_success:
                return reply
            reply.read()
            wait = reply.headers.get("Retry-After", "")
            if reply.status_code not in (429, 503) or not wait.isdigit() or time.monotonic() + int(wait) > deadline:
                ours = reply.headers.get("Content-Type") == "application/problem+json"
                other = f"{self.url} answered {reply.status_code} {reply.reason_phrase}"
                raise VinoError(reply.status_code, reply.json()["detail"] if ours else other)
            time.sleep(int(wait) * random.uniform(1, 1.3))


def _path(bank: str, *rest: str | int) -> str:
    parts = [str(part) for part in (bank, *rest)]
    for part in parts:
        if part in ("", ".", "..") or "/" in part:  # These would address something else.
            raise VinoError(422, f"{part!r} is not a name or id; use letters, digits, '.', '_' and '-'")
    return "/".join(["/banks", *(quote(part, safe="") for part in parts)])


def _only(found: Found) -> Result:
    (result,) = found.results
    assert isinstance(result, Result)  # A lone unreadable image fails the whole request.
    return result
