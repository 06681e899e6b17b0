"""The store as the event loop uses it."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import ParamSpec, TypeVar
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from vino_core.stored.records import Bank
from vino_server.messages.problems import Problem
from vino_server.monitoring.metrics import Metrics
from vino_server.storage.backend import Place
from vino_server.storage.store import NOTHING, Store

P = ParamSpec("P")
T = TypeVar("T")


class Banks:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self.store, self.metrics = store, metrics
        self.on_change: Callable[[Place], None] = lambda _: None
        self._threads = anyio.CapacityLimiter(store.settings.max_requests + 8)
        self._writers: WeakValueDictionary[Place, asyncio.Lock] = WeakValueDictionary()

    async def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run something that talks to the store, in a thread."""
        try:
            with self.metrics.stages.labels("store").time():
                return await to_thread.run_sync(partial(function, *args, **kwargs), limiter=self._threads)
        except Problem as problem:
            self.metrics.store_errors.inc(problem.status >= 500)
            raise

    async def existing(self, place: Place) -> Bank:
        return await self.call(self.store.existing, place)

    async def update(
        self,
        place: Place,
        edit: Callable[[Bank], Bank],
        pictures: Callable[[str], bytes] = NOTHING.__getitem__,
        derived: Mapping[str, bytes] = NOTHING,
        even_if_empty: bool = False,
    ) -> Bank:
        """This process's writers to one bank queue here, so that only replicas compete in the store."""
        lock = self._writers.setdefault(place, asyncio.Lock())
        with anyio.move_on_after(4 * self.store.settings.store_timeout) as waiting:
            await lock.acquire()
        if waiting.cancelled_caught:
            raise Problem(503, f"earlier writes to bank {place.bank} have not finished; try again", retry_after=2)
        try:
            return await self.call(self.store.update, place, edit, pictures, derived, even_if_empty)
        finally:
            lock.release()
            self.on_change(place)
