"""The server's parts, wired together."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Path, Request

from server.banks import Banks
from server.detection import Detecting
from server.fields import BankName
from server.forms import Forms
from server.intake import Intake
from server.metrics import Metrics
from server.preparation import Preparation
from server.settings import Settings
from server.storage.backend import Backend, Place
from server.storage.redis import RedisBackend
from server.storage.sqlite import SqliteBackend
from server.storage.store import Store
from server.teaching import Teaching
from server.worker import Worker
from vino_core.engine import Engine


class Services:
    def __init__(self, settings: Settings, engine: Engine, on_failure: Callable[[], None]) -> None:
        self.settings, self.engine, self.metrics = settings, engine, Metrics()
        self.metrics.model.info({"weights": engine.weights_id, "runtime": engine.runtime})
        self.metrics.device_memory.set_function(engine.device_memory)
        self.store = Store(open_backend(settings), engine, settings)
        self.banks = Banks(self.store, self.metrics)
        self.forms, self.intake = Forms(settings), Intake(settings, self.metrics)
        self.worker = Worker(engine, settings, self.metrics, on_failure)
        self.preparation = Preparation(self.banks, self.worker)
        self.teaching = Teaching(self.banks, self.intake, self.worker)
        self.detecting = Detecting(self.preparation, self.teaching, self.intake, self.worker)


def open_backend(settings: Settings) -> Backend:
    if settings.redis_url:
        return RedisBackend(settings.redis_url.get_secret_value(), settings.store_timeout)
    return SqliteBackend(settings.data_dir / "banks.sqlite", settings.store_timeout)


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _place(
    request: Request, name: Annotated[BankName, Path(description="1 to 64 of A-Z a-z 0-9 . _ -")]
) -> Place:
    return Place(request.user, name)


Parts = Annotated[Services, Depends(_services)]
BankPlace = Annotated[Place, Depends(_place)]
