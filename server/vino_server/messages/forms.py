"""Reading a request's fields, from multipart or from JSON with base64 images. Files are spooled to disk."""

import base64
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import Request

from vino_server.budget import Threads
from vino_server.messages.problems import Problem, invalid_fields, over_limit, printable
from vino_server.messages.uploads import Upload
from vino_server.settings import MIB, Settings

F = TypeVar("F", bound=BaseModel)
SPOOL_BYTES = 128 * 1024
MAX_FIELD_BYTES = 8 * MIB
MAX_JSON_VALUES = 500_000
REPEATED = ("image", "labels")
AS_JSON = ("boxes", "region")


class _Multipart(MultiPartParser):
    """Starlette would keep a megabyte of every file in memory: gigabytes, on a full server."""

    spool_max_size = SPOOL_BYTES


class Forms:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.one_at_a_time = Threads(1, settings.shared)  # Parsed JSON takes several times its size.

    @asynccontextmanager
    async def read(self, request: Request, form: type[F], limit: str = "max_body_bytes") -> AsyncIterator[F]:
        """The validated fields. Their files are closed on the way out."""
        with ExitStack() as files:
            kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            if kind == "application/json":
                body = await self.spooled(request, "max_json_bytes", files)
                values = await self.one_at_a_time.run(request.user, self._from_json, body, files)
            elif kind in ("multipart/form-data", "application/x-www-form-urlencoded"):
                values = await self._from_form(request, kind, limit, files)
            else:
                raise Problem(415, "the Content-Type must be multipart/form-data or application/json")
            try:
                fields = form.model_validate(values)
            except ValidationError as error:
                raise invalid_fields(error.errors()) from None
            yield fields

    async def spooled(self, request: Request, limit: str, files: ExitStack) -> IO[bytes]:
        file = files.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
        async for chunk in self._chunks(request, limit):
            file.write(chunk)
        file.seek(0)
        return file

    async def _chunks(self, request: Request, setting: str) -> AsyncGenerator[bytes]:
        limit, size = getattr(self.settings, setting), 0
        less = "send less at a time; `vino detect` reads a very large image in windows"
        remedy = {"max_json_bytes": "use multipart", "max_body_bytes": less}.get(setting, "send less at a time")
        too_large = over_limit("bytes a request", limit, setting, remedy)
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                raise too_large
            yield chunk

    def _too_many_images(self) -> Problem:
        return over_limit("images a request", self.settings.max_images, "max_images", "send fewer at a time")

    async def _from_form(self, request: Request, kind: str, limit: str, files: ExitStack) -> dict[str, Any]:
        """Starlette's parsers, not `request.form()`, which limits neither the body nor the sum of its text fields."""
        parser: _Multipart | FormParser

        async def chunks() -> AsyncGenerator[bytes]:
            """The parser keeps text fields in memory, so their total is limited too."""
            size = 0
            async for chunk in self._chunks(request, limit):
                yield chunk
                size += len(chunk)
                texts = (
                    (value for _, value in parser.items if isinstance(value, str))
                    if isinstance(parser, _Multipart)
                    else None
                )
                if (size if texts is None else sum(map(len, texts))) > MAX_FIELD_BYTES:
                    raise Problem(
                        413, f"the text fields are over the limit of {MAX_FIELD_BYTES:,} bytes; send images as files"
                    )

        if kind == "multipart/form-data":
            fields, most = self.settings.max_labels + 20, self.settings.max_images
            parser = _Multipart(
                request.headers, chunks(), max_files=most, max_fields=fields, max_part_size=MAX_FIELD_BYTES
            )
        else:
            parser = FormParser(request.headers, chunks())
        try:
            items = (await parser.parse()).multi_items()
        except (MultiPartException, FormParserError, LookupError) as error:
            if "Too many files" in str(error):
                raise self._too_many_images() from None
            raise Problem(
                400, f"the form cannot be read ({printable(str(error))}); let the HTTP client build it"
            ) from None
        values: dict[str, Any] = {}
        for name, given in items:
            value: Any = given
            if isinstance(given, UploadFile):
                value = Upload(given.filename or name, files.enter_context(given.file))
            elif given == "":  # Browsers send the fields that were left empty.
                continue
            if name in AS_JSON:
                text = value.file.read(MAX_FIELD_BYTES) if isinstance(value, Upload) else value.encode(errors="replace")
                value = parse_json(text, name)
            if name in REPEATED:
                values.setdefault(name, []).append(value)
            elif values.setdefault(name, value) is not value:
                raise Problem(422, f"{printable(name)}: the field is given twice; give it once")
        return values

    def _from_json(self, body: IO[bytes], files: ExitStack) -> dict[str, Any]:
        values = parse_json(body.read(), "the body")
        if not isinstance(values, dict):
            raise Problem(422, "the body must be a JSON object")
        for name in REPEATED:
            if isinstance(values.get(name), str):
                values[name] = [values[name]]
        if isinstance(images := values.get("image"), list):
            if len(images) > self.settings.max_images:
                raise self._too_many_images()
            values["image"] = [_decoded(text, f"image[{index}]", files) for index, text in enumerate(images)]
        return values


def parse_json(data: bytes, subject: str) -> Any:
    if data.count(b",") + data.count(b"[") + data.count(b"{") > MAX_JSON_VALUES:
        raise Problem(413, f"{subject} is over the limit of {MAX_JSON_VALUES:,} JSON values; send less at a time")
    try:
        return from_json(data.decode("utf-8-sig"))
    except ValueError as error:
        raise Problem(422, f"{subject} is not valid JSON: {printable(str(error))}") from None


def _decoded(text: object, name: str, files: ExitStack) -> Upload:
    file = files.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
    try:
        encoded = re.sub(r"^data:[^,]{0,100},|\s", "", text)  # type: ignore[call-overload]
        file.write(base64.b64decode(encoded, validate=True))
    except (ValueError, TypeError):
        raise Problem(422, f"{name} is not base64; send the image's bytes, as the server fetches no address") from None
    return Upload(name, file)


def request_body(form: type[BaseModel], multipart: bool = True) -> dict[str, Any]:
    """The OpenAPI description of a body that `Forms.read` takes."""
    schema = form.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, dict):
            return (
                inlined(definitions[node["$ref"].rpartition("/")[2]])
                if "$ref" in node
                else {k: inlined(v) for k, v in node.items()}
            )
        return [inlined(item) for item in node] if isinstance(node, list) else node

    def as_part(name: str, field: dict[str, Any]) -> Any:
        """An empty default keeps the docs page from filling in made-up values."""
        if name in AS_JSON:
            return {"type": "string", "description": field["description"], "default": ""}
        if name == "image":
            return field | {"items": {"type": "string", "format": "binary"}}
        if "anyOf" in field:
            empty: object = [] if name in REPEATED else ""
            return field["anyOf"][0] | {"description": field.get("description", ""), "default": empty}
        return field

    content = {"application/json": {"schema": (schema := inlined(schema))}}
    if multipart:
        parts = {name: as_part(name, field) for name, field in schema["properties"].items()}
        content = {"multipart/form-data": {"schema": schema | {"properties": parts}}} | content
    return {"requestBody": {"required": True, "content": content}}
