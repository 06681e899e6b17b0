from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from vino_server.api.dependencies import Parts
from vino_server.messages.problems import Problem

router = APIRouter(tags=["probes"])


@router.get("/healthz")
async def alive(parts: Parts) -> dict[str, str]:
    if not parts.worker.alive:
        raise Problem(503, "the model has stopped; restart the server")
    return {"status": "ok"}


@router.get("/readyz")
async def ready(parts: Parts) -> dict[str, str | float]:
    """The model is warm and the store answers."""
    await alive(parts)
    await parts.banks.call(parts.store.backend.ping)
    engine = parts.engine
    return {"status": "ok", "model": engine.weights_id, "runtime": engine.runtime, "threshold": engine.threshold}


@router.get("/metrics", response_class=Response)
async def metrics(parts: Parts) -> Response:
    return Response(generate_latest(parts.metrics.registry), media_type=CONTENT_TYPE_LATEST)
