"""The one thread that runs the model. It interleaves jobs, and batches their windows across requests and users."""

import asyncio
import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any, TypeVar

from cachetools import LRUCache

from vino_core.data.windows import Window
from vino_core.engine import Engine
from vino_core.modeling.features import Features
from vino_core.runtime.jobs import Job
from vino_server.messages.problems import Problem
from vino_server.monitoring.metrics import Metrics
from vino_server.settings import Settings

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(eq=False)
class Task:
    job: Job[Any]
    user: str
    cached: bool
    result: Future[Any] = field(default_factory=Future)
    windows: list[Window] | None = None
    """What the job last asked for; None before its first step."""
    features: dict[int, Features] = field(default_factory=dict)
    queued_at: float | None = field(default_factory=time.monotonic)

    def waiting(self) -> list[int]:
        return [index for index in range(len(self.windows or ())) if index not in self.features]


Item = tuple[Task, int]


class Worker:
    def __init__(self, engine: Engine, settings: Settings, metrics: Metrics, on_failure: Callable[[], None]) -> None:
        self.engine, self.metrics, self.on_failure = engine, metrics, on_failure
        self.hang_timeout = settings.hang_timeout
        self.alive = True
        self._tasks: deque[Task] = deque()
        self._wake = threading.Condition()
        self._stopped = threading.Event()
        self._busy_since: float | None = None
        self._served_at: dict[str, float] = defaultdict(float)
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

    async def run(self, user: str, job: Job[T], cached: bool = False) -> T:
        """If the caller is cancelled, the rest of the job is skipped."""
        task = Task(job, user, cached)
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
                for task in self._live_tasks():
                    if not task.waiting():
                        self._step(task)
                self._encode(list(islice(self._fair_order(), self.engine.batch_size)))
        except BaseException:
            log.exception("the inference thread died")
            self._fail()

    def _wait_for_tasks(self) -> bool:
        self._busy_since = None
        with self._wake:
            self._wake.wait_for(lambda: self._live_tasks() or self._stopped.is_set())
        return not self._stopped.is_set()

    def _live_tasks(self) -> list[Task]:
        with self._wake:
            self._tasks = deque(task for task in self._tasks if not task.result.done())
            return list(self._tasks)

    def _step(self, task: Task) -> None:
        self._busy_since = time.monotonic()
        features = [task.features[index] for index in range(len(task.features))]
        try:
            with self.metrics.stages.labels("decoder").time():
                task.windows = next(task.job) if task.windows is None else task.job.send(features)
        except StopIteration as done:
            return _settle(task, done.value)
        except Exception as error:
            return _settle(task, error)
        task.features = {}
        for index, window in enumerate(task.windows if task.cached else ()):
            found = self._cache.get((task.user, window.key))
            self.metrics.looked_up("features", found is not None)
            if found is not None:
                task.features[index] = found
        return None

    def _fair_order(self) -> Iterator[Item]:
        """Users take turns, longest unserved first; so do each user's jobs, window by window."""
        queues: dict[str, list[list[Item]]] = defaultdict(list)
        for task in self._live_tasks():
            queues[task.user].append([(task, index) for index in task.waiting()])
        return _in_turns([list(_in_turns(queues[user])) for user in sorted(queues, key=lambda u: self._served_at[u])])

    def _encode(self, batch: list[Item]) -> None:
        if not batch:
            return
        self._busy_since = now = time.monotonic()
        tasks = list(dict.fromkeys(task for task, _ in batch))
        with self._wake:
            self._tasks = deque(sorted(self._tasks, key=tasks.__contains__))
        for task in tasks:
            self._served_at[task.user] = now
            if task.queued_at is not None:
                self.metrics.stages.labels("queue").observe(now - task.queued_at)
                task.queued_at = None
        self.metrics.batch.observe(len(batch))
        self.metrics.shared_batches.inc(len(tasks) > 1)
        self._encode_or_split(batch)

    def _encode_or_split(self, batch: list[Item]) -> None:
        windows = [(task.windows or [])[index] for task, index in batch]
        try:
            with self.metrics.stages.labels("backbone").time():
                encoded = self.engine.encode(windows)
        except Exception as error:
            if len(batch) == 1:
                return _settle(batch[0][0], error)
        else:
            for (task, index), window, features in zip(batch, windows, encoded, strict=True):
                task.features[index] = features
                if task.cached and features.nbytes <= self._cache.maxsize:
                    self._cache[task.user, window.key] = features
            return None
        # Outside the handler, whose traceback would keep the failed batch's device memory.
        self._encode_or_split(batch[: len(batch) // 2])
        return self._encode_or_split(batch[len(batch) // 2 :])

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


def _in_turns(queues: list[list[Item]]) -> Iterator[Item]:
    return (item for turn in zip_longest(*queues) for item in turn if item is not None)


def _settle(task: Task, outcome: object) -> None:
    task.windows, task.features = [], {}
    with suppress(InvalidStateError):  # The caller has left.
        task.result.set_exception(outcome) if isinstance(outcome, Exception) else task.result.set_result(outcome)


def _gone() -> Problem:
    return Problem(503, "the model stopped and this server is shutting down; try again", retry_after=5)
