"""What an editor needs to know of an image. Nothing is stored."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from vino_core.bank.examples import stored_jpeg
from vino_server.api.dependencies import Parts
from vino_server.api.replies import respond
from vino_server.messages.fields import Fields, File
from vino_server.messages.forms import request_body

router = APIRouter(prefix="/images", tags=["images"])


class ImageFields(Fields):
    image: Annotated[list[File], Field(min_length=1, max_length=1)]


class PreviewFields(ImageFields):
    side: int = Field(default=1024, ge=16, le=8192, description="The most pixels on the longer side")


class ClickFields(ImageFields):
    x: float = Field(allow_inf_nan=False)
    y: float = Field(allow_inf_nan=False)


class Boxed(BaseModel):
    box: tuple[float, float, float, float]


@router.post(
    "/preview",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
    openapi_extra=request_body(PreviewFields),
)
async def preview(request: Request, parts: Parts) -> Response:
    """The image as the model sees it, as a JPEG. `X-Image-Width` and `X-Image-Height` give the frame of its boxes."""
    async with (
        parts.forms.read(request, PreviewFields) as fields,
        parts.intake.picture(request.user, fields.image[0], lambda *_: fields.side) as picture,
    ):
        data = await parts.intake.threads.run(request.user, stored_jpeg, picture, picture.box, fields.side)
        frame = {"X-Image-Width": str(picture.width), "X-Image-Height": str(picture.height)}
    return Response(data, media_type="image/jpeg", headers=frame)


@router.post("/box", response_model=Boxed, openapi_extra=request_body(ClickFields))
async def box_at(request: Request, parts: Parts) -> Response:
    """The box of the object at a point."""
    async with (
        parts.forms.read(request, ClickFields) as fields,
        parts.intake.picture(request.user, fields.image[0]) as picture,
    ):
        box = await parts.worker.run(request.user, parts.engine.box_at(picture, (fields.x, fields.y)))
    return respond(Boxed(box=box))
