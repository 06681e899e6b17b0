from fastapi import APIRouter, Response

from vino_client.replies import BankInfo, CheckedList
from vino_server.api.dependencies import BankPlace, Limit, Parts
from vino_server.api.replies import checked_image_of, info_of, respond
from vino_server.messages.problems import Problem
from vino_server.storage import edits

router = APIRouter(prefix="/banks", tags=["checked images"])


@router.get("/{name}/checked", response_model=CheckedList)
async def list_checked(place: BankPlace, parts: Parts, limit: Limit = 100, cursor: int = -1) -> Response:
    """A page of the checked images, with their boxes, in order of arrival."""
    bank = await parts.banks.existing(place)
    rest = [record for record in bank.checked.values() if record.position > cursor]
    next_cursor = str(rest[limit - 1].position) if len(rest) > limit else None
    return respond(CheckedList(checked=[checked_image_of(r, bank) for r in rest[:limit]], next_cursor=next_cursor))


@router.get("/{name}/checked/{id}/image", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
async def checked_picture(place: BankPlace, id: str, parts: Parts) -> Response:
    """The stored picture. It may be smaller than the upload, in whose pixels the boxes are."""
    digest = edits.checked_of(await parts.banks.existing(place), id).image.picture
    if not (pictures := await parts.banks.call(parts.store.pictures, place, [digest])):
        raise Problem(404, "this checked image has been deleted")
    return Response(pictures[digest], media_type="image/jpeg", headers={"Cache-Control": "no-store"})


@router.delete("/{name}/checked/{id}", response_model=BankInfo)
async def delete_checked(place: BankPlace, id: str, parts: Parts) -> Response:
    """Leaves the bank as if that image had never been checked."""
    edits.checked_of(await parts.banks.existing(place), id)
    bank = await parts.banks.update(place, lambda bank: edits.without_checked(bank, lambda record: record.id == id))
    return respond(info_of(bank))
