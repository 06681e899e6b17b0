"""Starting a bank, and tidying its labels."""

from fastapi import APIRouter, Request, Response

from vino_client.replies import BankInfo
from vino_server.api.dependencies import BankPlace, Parts
from vino_server.api.replies import info_of, respond
from vino_server.messages.fields import Fields
from vino_server.messages.forms import request_body
from vino_server.storage import edits

router = APIRouter(tags=["banks"])


class MergeFields(Fields):
    into: int


@router.get("/user")
async def user(request: Request) -> dict[str, str]:
    """Whose banks this API key opens."""
    return {"name": request.user}


@router.put("/banks/{name}", response_model=BankInfo)
async def create_bank(place: BankPlace, parts: Parts) -> Response:
    """Make an empty bank. One that exists is left as it is."""
    return respond(info_of(await parts.banks.update(place, lambda bank: bank, even_if_empty=True)))


@router.post(
    "/banks/{name}/labels/{label_id}/merge", response_model=BankInfo, openapi_extra=request_body(MergeFields, False)
)
async def merge_label(request: Request, place: BankPlace, label_id: int, parts: Parts) -> Response:
    """Give this label's examples and checked boxes to the label whose id is `into`."""
    async with parts.forms.read(request, MergeFields) as fields:
        into = fields.into
    await parts.banks.existing(place)
    return respond(
        info_of(await parts.banks.update(place, lambda bank: edits.with_labels_joined(bank, label_id, into)))
    )
