from fastapi import APIRouter, Request, Response

from vino_client.replies import Found
from vino_server.api.dependencies import Parts
from vino_server.api.replies import respond
from vino_server.messages.fields import DetectFields
from vino_server.messages.forms import request_body

router = APIRouter(tags=["detect"])


@router.post("/detect", response_model=Found, openapi_extra=request_body(DetectFields))
async def detect(request: Request, parts: Parts) -> Response:
    """Find a bank's objects in one or more images. An unreadable image among several gets `error` in its result."""
    cached = "no-store" not in request.headers.get("cache-control", "").lower()
    async with parts.forms.read(request, DetectFields) as fields:
        return respond(await parts.detecting.detect(request.user, fields, cached))
