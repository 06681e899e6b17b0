"""The one thread that runs the model. It interleaves jobs, and batches their windows across requests and users."""

import asyncio
import logging
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import InvalidStateError
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from cachetools import LRUCache

from vino_core.data.windows import Window
from vino_core.engine import Engine
from vino_core.modeling.features import Features
from vino_core.runtime.device import is_fatal
from vino_core.runtime.jobs import Job
from vino_server.messages.problems import Problem
from vino_server.monitoring.metrics import Metrics
from vino_server.services.schedule import Schedule, Task, next_place
from vino_server.settings import Settings

T = TypeVar("T")
Item = tuple[Task, int, Window]
BATCHES_AHEAD = 2
"""The next batch and the one after it are resized while the device works."""
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, engine: Engine, settings: Settings, metrics: Metrics, on_failure: Callable[[], None]) -> None:
        self.engine, self.metrics, self.on_failure = engine, metrics, on_failure
        self.hang_timeout = settings.hang_timeout
        self.alive = True
        self._tasks: list[Task] = []
        self._schedule = Schedule(engine.batch_size, settings.shared)
        self._wake = threading.Condition()
        self._stopped = threading.Event()
        self._busy_since: float | None = None
        self._cache: LRUCache[object, Features] = LRUCache(settings.feature_cache_bytes, lambda item: item.nbytes)
        self._thread = threading.Thread(target=self._work, name="inference", daemon=True)
        metrics.queue_depth.set_function(lambda: len(self._tasks))

    def start(self) -> None:
        self._thread.start()
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def stop(self) -> None:
        with self._wake:
            self._stopped.set()
            self._wake.notify()
        if self.alive:
            self._thread.join(self.hang_timeout)

    async def run(self, user: str, job: Job[T], cached: bool = False, background: bool = False) -> T:
        """If the caller is cancelled, the rest of the job is skipped. However it ends, the worker's thread closes it.

        `background` jobs together get a fifth of the time while others wait, and share no batch.
        """
        task = Task(job, user, cached, background, time.monotonic())
        with self._wake:
            if not self.alive:
                raise _gone()
            self._tasks.append(task)
            self._wake.notify()
        result: T = await asyncio.wrap_future(task.result)
        return result

    def _work(self) -> None:
        try:
            while self._wait_for_tasks():
                self._take_turn()
        except BaseException:
            log.exception("the inference thread died")
            self._fail()

    def _wait_for_tasks(self) -> bool:
        self._busy_since = None
        with self._wake:
            self._wake.wait_for(lambda: self._tasks or self._stopped.is_set())
        return not self._stopped.is_set()

    def _take_turn(self) -> None:
        """One step of one job, or one batch."""
        self._busy_since = started = time.monotonic()
        for task in list(self._tasks):
            if task.result.done():
                self._end(task, None)
        if not (tasks := list(self._tasks)):
            return
        order = self._schedule.order(tasks)
        self._recall(order[0])
        wanted = ((task, *item) for task in order for item in task.waiting() if not self._has(task, item[1]))
        coming = list(islice(wanted, BATCHES_AHEAD * self._schedule.room))
        self.engine.expect([window for _, _, window in coming])
        if order[0].waiting():
            batch = coming[: self._schedule.room]
            served = [task for task, _, _ in batch]
            self._record(served)
            self._encode(batch)
            self._schedule.paced(len(batch), time.monotonic() - started)
        else:
            served = order[:1]
            self._step(order[0])
        self._schedule.charge(served, time.monotonic() - started, any(not task.background for task in tasks))

    def _has(self, task: Task, window: Window) -> bool:
        return task.cached and (task.user, window.key) in self._cache

    def _recall(self, task: Task) -> None:
        """Only at the task's turn, since what it holds would outlive the cache's bound."""
        for index, window in task.waiting():
            if self._has(task, window):
                task.features[index] = self._cache[task.user, window.key]
                self.metrics.looked_up("features", True)

    def _step(self, task: Task) -> None:
        features, task.features = [task.features[index] for index in range(len(task.features))], {}
        try:
            with self.metrics.stages.labels("decoder").time():
                if task.windows is None:
                    task.windows = next(task.job)
                else:
                    task.windows, task.place = task.job.send(features), next_place()
        except StopIteration as done:
            self._end(task, done.value)
        except Exception as error:
            if is_fatal(error):
                raise
            self._end(task, error)

    def _record(self, served: list[Task]) -> None:
        for task in served:
            if task.cached:
                self.metrics.looked_up("features", False)
            if task.queued_at is not None:
                self.metrics.stages.labels("queue").observe(time.monotonic() - task.queued_at)
                task.queued_at = None
        self.metrics.batch.observe(len(served))
        self.metrics.shared_batches.inc(len(set(served)) > 1)

    def _encode(self, batch: list[Item]) -> None:
        """A batch that fails is halved, until only the job at fault fails."""
        if not (batch := [item for item in batch if not item[0].result.done()]):
            return
        try:
            with self.metrics.stages.labels("backbone").time():
                encoded = self.engine.encode([window for _, _, window in batch])
        except Exception as error:
            if is_fatal(error):
                raise
            if len(batch) == 1:
                self._end(batch[0][0], error)
                return
        else:
            for (task, index, window), features in zip(batch, encoded, strict=True):
                task.features[index] = features
                if task.cached and features.nbytes <= self._cache.maxsize:
                    self._cache[task.user, window.key] = features
            return
        # Outside the handler, whose traceback would keep the failed batch's device memory.
        self._encode(batch[: len(batch) // 2])
        self._encode(batch[len(batch) // 2 :])

    def _end(self, task: Task, outcome: object) -> None:
        """Frees all that the job holds, then tells its caller."""
        task.windows, task.features = [], {}
        try:
            task.job.close()
        except Exception:
            log.exception("a job failed as it was closed")
        if isinstance(outcome, Exception):
            traceback.clear_frames(outcome.__traceback__)
        with self._wake:
            self._tasks.remove(task)
        _settle(task, outcome)

    def _watch(self) -> None:
        while self.alive and not self._stopped.wait(min(self.hang_timeout / 4, 1)):
            since = self._busy_since
            if since is not None and time.monotonic() - since > self.hang_timeout:
                log.error("the model has not answered for %g s (VINO_HANG_TIMEOUT)", self.hang_timeout)
                self._fail()

    def _fail(self) -> None:
        with self._wake:
            self.alive = False
            for task in self._tasks:
                _settle(task, _gone())
        self.on_failure()


def _settle(task: Task, outcome: object) -> None:
    with suppress(InvalidStateError):  # The caller has left.
        task.result.set_exception(outcome) if isinstance(outcome, Exception) else task.result.set_result(outcome)


def _gone() -> Problem:
    return Problem(503, "the model stopped and this server is shutting down; try again", retry_after=5)
