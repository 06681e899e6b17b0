from fastapi import APIRouter, Request, Response

from server.fields import DetectFields
from server.forms import request_body
from server.replies import respond
from server.services import Parts
from vino_client.replies import Found

router = APIRouter(tags=["detect"])


@router.post("/detect", response_model=Found, openapi_extra=request_body(DetectFields))
async def detect(request: Request, parts: Parts) -> Response:
    """Find a bank's objects in one or more images. An unreadable image among several gets `error` in its result."""
    cached = "no-store" not in request.headers.get("cache-control", "").lower()
    async with parts.forms.read(request, DetectFields) as fields:
        return respond(await parts.detecting.detect(request.user, fields, cached))
