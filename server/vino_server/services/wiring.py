"""The server's parts, wired together."""

from collections.abc import Callable

from vino_core.engine import Engine
from vino_server.messages.forms import Forms
from vino_server.monitoring.metrics import Metrics
from vino_server.services.banks import Banks
from vino_server.services.detection import Detecting
from vino_server.services.fitting import Fitting
from vino_server.services.intake import Intake
from vino_server.services.preparation import Preparation
from vino_server.services.teaching import Teaching
from vino_server.services.worker import Worker
from vino_server.settings import Settings
from vino_server.storage.backend import Backend
from vino_server.storage.redis import RedisBackend
from vino_server.storage.sqlite import SqliteBackend
from vino_server.storage.store import Store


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
        self.fitting = Fitting(self.preparation)
        self.banks.on_change = self.fitting.plan
        self.teaching = Teaching(self.banks, self.intake, self.worker)
        self.detecting = Detecting(self.fitting, self.teaching, self.intake, self.worker)


def open_backend(settings: Settings) -> Backend:
    if settings.redis_url:
        return RedisBackend(settings.redis_url.get_secret_value(), settings.store_timeout)
    return SqliteBackend(settings.data_dir / "banks.sqlite", settings.store_timeout)
