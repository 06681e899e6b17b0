"""The FastAPI application."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from vino_client.replies import ProblemDocument
from vino_core.engine import Engine
from vino_core.errors import InputError, WeightsError
from vino_server.api import banks, checked, detect, images, probes, report, transfer, upkeep
from vino_server.api.gate import CLIENT_LEFT, Gate
from vino_server.label_studio import routes as label_studio
from vino_server.messages.problems import NO_ROOM, Problem, invalid_fields, refusal
from vino_server.services.wiring import Services
from vino_server.settings import Settings

PAGE = Path(__file__).parent / "page"
PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"


def create_app(settings: Settings, engine: Engine, on_failure: Callable[[], None] = lambda: None) -> FastAPI:
    """`on_failure` is called, from another thread, if the model dies or hangs."""
    services = Services(settings, engine, on_failure)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services.worker.start()
        yield
        await services.fitting.stop()
        await services.preparation.stop()
        services.worker.stop()
        services.store.backend.close()

    app: FastAPI = FastAPIOffline(
        title="VINO",
        summary="Show it a few examples, and it finds the rest.",
        version=version("vino"),
        lifespan=lifespan,
        redoc_url=None,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    app.state.services = services
    app.add_middleware(Gate, settings=settings, metrics=services.metrics)
    known = Problem, InputError, WeightsError, HTTPException, RequestValidationError, ClientDisconnect, OSError
    for kind in known:
        app.add_exception_handler(kind, _answer)

    # The gate checks the key. This only gives the docs page its Authorize button.
    key = [Depends(HTTPBearer(auto_error=False))]
    problems: dict[int | str, dict[str, Any]] = {"4XX": {"model": ProblemDocument, "description": "RFC 9457 problem"}}
    for module in (detect, banks, checked, report, transfer, upkeep, images, label_studio):
        app.include_router(module.router, dependencies=key, responses=problems)
    app.include_router(probes.router)
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    return app


async def _answer(_: Request, error: Exception) -> Response:
    match error:
        case Problem():
            return error.response()
        case InputError():
            return refusal(error).response()
        case RequestValidationError():
            return invalid_fields(error.errors()).response()
        case HTTPException():
            response = Problem(error.status_code, f"{error.detail}; /docs lists the routes").response()
            response.headers.update(error.headers or {})
            return response
        case ClientDisconnect():
            return Response(status_code=CLIENT_LEFT)
        case OSError(errno=number) if number in NO_ROOM:
            return Problem(507, "the server's temporary folder (TMPDIR) is full; give it room, or send less").response()
        case OSError():
            raise error
    return Problem(503, str(error)).response()
