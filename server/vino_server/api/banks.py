from contextlib import suppress

from fastapi import APIRouter, Request, Response

from vino_client.replies import Added, BankInfo, BankList, BankPage, BankSummary
from vino_core.bank.examples import thumbnail
from vino_core.errors import InputError, WeightsError
from vino_core.stored.records import Bank, Record
from vino_server.api.dependencies import BankPlace, Limit, Parts
from vino_server.api.replies import checked_image_of, info_of, prompt_of, respond
from vino_server.messages.fields import LabelFields, PromptFields
from vino_server.messages.forms import request_body
from vino_server.messages.problems import Problem
from vino_server.services.wiring import Services
from vino_server.storage import edits
from vino_server.storage.backend import Place

router = APIRouter(prefix="/banks", tags=["banks"])
ODD_WAIT_SECONDS = 2


@router.post("/{name}/prompts", response_model=Added, openapi_extra=request_body(PromptFields))
async def add_examples(request: Request, place: BankPlace, parts: Parts) -> Response:
    """Add boxes or clicks in a scene, a checked image, crops, or a text. Creates the bank. A repeat adds nothing."""
    async with parts.forms.read(request, PromptFields) as fields:
        lesson = await parts.teaching.lesson(place.user, fields)
    bank, stored = await parts.teaching.teach(place, lesson)
    if isinstance(stored, list):
        return respond(Added(prompts=[prompt_of(record, bank) for record in stored], bank=info_of(bank)))
    return respond(Added(prompts=[], checked=checked_image_of(stored, bank), bank=info_of(bank)))


@router.get("", response_model=BankList)
async def list_banks(request: Request, parts: Parts, limit: Limit = 100, cursor: str = "") -> Response:
    summaries = await parts.banks.call(parts.store.summaries, request.user)
    rest = [BankSummary(name=name, **summary.model_dump()) for name, summary in summaries.items() if name > cursor]
    return respond(BankList(banks=rest[:limit], next_cursor=rest[limit - 1].name if len(rest) > limit else None))


@router.get("/{name}", response_model=BankPage)
async def inspect_bank(place: BankPlace, parts: Parts, limit: Limit = 100, cursor: int = -1) -> Response:
    """The labels, and a page of the examples in order of arrival."""
    bank = await parts.banks.existing(place)
    rest = [record for record in bank.records.values() if record.position > cursor]
    odd = await _odd_ones(parts, place, bank, rest[:limit])
    examples = [prompt_of(record, bank, odd) for record in rest[:limit]]
    next_cursor = str(rest[limit - 1].position) if len(rest) > limit else None
    return respond(BankPage(**dict(info_of(bank)), examples=examples, next_cursor=next_cursor))


async def _odd_ones(parts: Services, place: Place, bank: Bank, records: list[Record]) -> set[str] | None:
    """A bank can be inspected even while its vectors are not to be had."""
    with suppress(Problem, InputError, WeightsError):
        ready, shown = await parts.preparation.ready(place, ODD_WAIT_SECONDS), {record.id for record in records}
        entries = [entry for entry in bank.contents.marked if entry.id in shown]
        keys = [key for key, example in parts.engine.needs(entries).items() if key.endswith(example.key)]
        derived = await parts.banks.call(parts.store.derived, place, keys)
        if ready.bank.revision == bank.revision and len(derived) == len(keys):
            return await parts.worker.run(place.user, parts.engine.odd_ones(entries, derived, ready.prepared))
    return None


@router.delete("/{name}", status_code=204)
async def delete_bank(place: BankPlace, parts: Parts) -> None:
    await parts.banks.call(parts.store.delete, place)
    parts.fitting.forget(place)


@router.delete("/{name}/prompts/{id}", response_model=BankInfo)
async def delete_example(place: BankPlace, id: str, parts: Parts) -> Response:
    """Leaves the bank as if that example had never been added."""
    edits.record_of(await parts.banks.existing(place), id)
    bank = await parts.banks.update(place, lambda bank: edits.without_examples(bank, lambda record: record.id == id))
    return respond(info_of(bank))


@router.get("/{name}/prompts/{id}/image", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
async def example_thumbnail(place: BankPlace, id: str, parts: Parts) -> Response:
    views = edits.record_of(await parts.banks.existing(place), id).example.views[-1:]
    pictures = await parts.banks.call(parts.store.pictures, place, [view.picture for view in views])
    if not pictures:
        raise Problem(404, "this example has no picture")
    data = await parts.intake.threads.run(place.user, thumbnail, views[0], pictures[views[0].picture])
    return Response(data, media_type="image/jpeg", headers={"Cache-Control": "no-store"})


@router.patch("/{name}/labels/{label_id}", response_model=BankInfo, openapi_extra=request_body(LabelFields, False))
async def change_label(request: Request, place: BankPlace, label_id: int, parts: Parts) -> Response:
    """Rename a label, or give it its own default threshold."""
    async with parts.forms.read(request, LabelFields) as fields:
        changes = fields.model_dump(exclude_unset=True, exclude=set() if fields.name else {"name"})
    await parts.banks.existing(place)
    return respond(info_of(await parts.banks.update(place, lambda bank: edits.with_label(bank, label_id, changes))))


@router.delete("/{name}/labels/{label_id}", response_model=BankInfo)
async def delete_label(place: BankPlace, label_id: int, parts: Parts) -> Response:
    """Deletes its examples and checked boxes too. The other labels keep their ids."""
    edits.label_of(await parts.banks.existing(place), label_id)
    bank = await parts.banks.update(place, lambda bank: edits.without_label(bank, label_id))
    return respond(info_of(bank))
