import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from starlette.responses import StreamingResponse

from vino_client.replies import BankInfo
from vino_core.stored.additions import without_unused_labels
from vino_core.stored.archive import FIT, Archive, Limits, write_archive
from vino_core.stored.records import Bank
from vino_server.api.dependencies import BankPlace, Parts
from vino_server.api.replies import info_of, respond
from vino_server.messages.fields import ImportFields, ImportMode
from vino_server.messages.problems import Problem, over_limit
from vino_server.services.preparation import Ready
from vino_server.services.wiring import Services
from vino_server.storage import edits
from vino_server.storage.backend import Place
from vino_server.storage.store import Store

router = APIRouter(prefix="/banks", tags=["banks"])
BINARY = {"type": "string", "format": "binary"}
IMPORT_BODY: dict[str, Any] = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}},
    "application/zip": {"schema": BINARY},
}


@router.get("/{name}/export", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
async def export_bank(place: BankPlace, parts: Parts, example: str | None = None, fit: bool = False) -> Response:
    """The bank's pictures, boxes and labels at one revision, as one file. With an `example`'s id, that one alone.

    `fit` waits for the bank's fit, and adds it and the vectors, so that the library need not make them again.
    """
    if fit and example is not None:
        raise Problem(422, "fit goes with a whole bank; leave out example")
    ready = await parts.fitting.fitted(place, parts.settings.embed_wait) if fit else None
    file = await parts.banks.call(_exported, parts.store, place, example, ready)

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(partial(file.read, 1 << 18), b"")

    headers = {"Content-Disposition": f'attachment; filename="{place.bank}.vino"', "Content-Length": str(file.tell())}
    return StreamingResponse(chunks(), headers=headers, media_type="application/zip")


def _exported(store: Store, place: Place, example: str | None, ready: Ready | None) -> IO[bytes]:
    """Written out first, so that a deletion meanwhile cannot leave the client with half a bank."""
    learned = {}
    if ready:
        vectors = store.derived(place, list(store.engine.needs(ready.bank.contents.entries)))
        learned[store.engine.fingerprint] = vectors | {FIT: ready.fit.to_bytes()}
    for _ in range(5):
        with ExitStack() as unless_whole:
            file = unless_whole.enter_context(tempfile.TemporaryFile())
            bank = ready.bank if ready else store.existing(place)
            if example is not None:
                bank = without_unused_labels(
                    replace(bank, records={example: edits.record_of(bank, example)}, checked={})
                )
            if write_archive(file, bank, partial(store.pictures, place), learned):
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
    settings = parts.settings
    too_many = over_limit("examples a bank", settings.max_examples, "max_examples", "import a smaller bank")
    limits = Limits(settings.max_examples + settings.max_checked_images, settings.max_checked_boxes, too_many)
    archive = await parts.forms.one_at_a_time.run(place.user, Archive, file, limits)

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
