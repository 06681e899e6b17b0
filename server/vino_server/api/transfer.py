import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from starlette.responses import StreamingResponse

from vino_client.replies import BankInfo
from vino_server.api.dependencies import BankPlace, Parts
from vino_server.api.replies import info_of, respond
from vino_server.messages.fields import ImportFields, ImportMode
from vino_server.messages.problems import Problem
from vino_server.services.wiring import Services
from vino_server.storage import edits
from vino_server.storage.archive import Archive, write_archive
from vino_server.storage.backend import Place
from vino_server.storage.records import Bank
from vino_server.storage.store import Store

router = APIRouter(prefix="/banks", tags=["banks"])
BINARY = {"type": "string", "format": "binary"}
IMPORT_BODY: dict[str, Any] = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}},
    "application/zip": {"schema": BINARY},
}


@router.get("/{name}/export", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
async def export_bank(place: BankPlace, parts: Parts, example: str | None = None) -> Response:
    """The bank's pictures, boxes and labels at one revision, as one file. With an `example`'s id, that one alone."""
    file = await parts.banks.call(_exported, parts.store, place, example)

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(partial(file.read, 1 << 18), b"")

    headers = {"Content-Disposition": f'attachment; filename="{place.bank}.vino"', "Content-Length": str(file.tell())}
    return StreamingResponse(chunks(), headers=headers, media_type="application/zip")


def _exported(store: Store, place: Place, example: str | None) -> IO[bytes]:
    """Written out first, so that a deletion meanwhile cannot leave the client with half a bank."""
    for _ in range(5):
        with ExitStack() as unless_whole:
            file = unless_whole.enter_context(tempfile.TemporaryFile())
            bank = store.existing(place)
            if example is not None:
                bank = edits.without_unused_labels(
                    replace(bank, records={example: edits.record_of(bank, example)}, checked={})
                )
            if write_archive(file, bank, partial(store.pictures, place)):
                unless_whole.pop_all()
                return file
    raise Problem(503, f"bank {place.bank} keeps losing examples during the export; try again", retry_after=2)


@router.post("/{name}/import", response_model=BankInfo, openapi_extra={"requestBody": {"content": IMPORT_BODY}})
async def import_bank(request: Request, place: BankPlace, parts: Parts, mode: ImportMode = "create") -> Response:
    """Make a bank from an export. Onto an existing bank, `mode` must be `merge` or `replace`."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        async with parts.forms.read(request, ImportFields, "max_user_bytes") as fields:
            return await _import(parts, place, fields.file.file, fields.mode or mode)
    with ExitStack() as files:
        return await _import(parts, place, await parts.forms.spooled(request, "max_user_bytes", files), mode)


async def _import(parts: Services, place: Place, file: IO[bytes], mode: ImportMode) -> Response:
    archive = await parts.forms.one_at_a_time.run(place.user, Archive, file, parts.settings)

    def edit(bank: Bank) -> Bank:
        if bank.revision and mode == "create":
            raise Problem(409, f"bank {place.bank} exists; set mode to merge or replace, or choose another name")
        return edits.merged(bank, archive.bank) if bank.revision and mode == "merge" else archive.bank

    def check() -> None:
        bank = parts.store.read(place)
        parts.store.check_limits(place, bank, edit(bank))
        archive.check_pictures()

    await parts.banks.call(check)
    bank = await parts.banks.update(place, edit, archive.picture, even_if_empty=True)
    return respond(info_of(bank))
