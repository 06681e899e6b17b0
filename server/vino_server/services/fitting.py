"""Each bank's fit: made by one replica in the background, stored once, and dropped when the bank has moved on."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from uuid import uuid4

from cachetools import LRUCache

from vino_core.bank.fit import Fit
from vino_core.errors import InputError
from vino_core.fitting.study import Progress
from vino_server.messages.problems import Problem
from vino_server.services.preparation import Preparation, Ready
from vino_server.storage.backend import Place

QUIET_SECONDS = 2
"""After a change, a fit that nobody has asked for waits this long for more changes."""
LEASE_SECONDS, BEAT_SECONDS = 10, 0.2
PATIENCE_SECONDS = 120
"""After so much dropped work on a bank, a fit is finished even if it is outdated: provisional replies need one."""
FITS_A_USER, FITS_AT_ONCE = 2, 4
"""Each holds up to a gigabyte."""

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Run:
    ready: Ready
    progress: Progress = field(default_factory=Progress)
    waiters: int = 0
    task: asyncio.Task[Fit | None] = field(init=False)


class Fitting:
    def __init__(self, preparation: Preparation) -> None:
        self.preparation, self.banks, self.worker = preparation, preparation.banks, preparation.worker
        self.store, self.engine, self.metrics = self.banks.store, self.worker.engine, self.banks.metrics
        room = self.store.settings.bank_cache_bytes // 2
        self._cache: LRUCache[Place, Fit] = LRUCache(room, lambda fit: min(fit.nbytes + 10_000, room))
        self._dropped_seconds: LRUCache[Place, float] = LRUCache(1000)
        self._runs: dict[Place, _Run] = {}
        self._planned: dict[Place, asyncio.Task[None]] = {}
        self._places = asyncio.Semaphore(FITS_AT_ONCE)
        self._own_places: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(FITS_A_USER))
        self._holder = uuid4().hex

    async def fitted(self, place: Place, wait: float) -> Ready:
        """The bank at a revision no older than this call, with its own fit. The work goes on if the wait runs out."""
        deadline = time.monotonic() + wait
        while True:
            ready = await self._as_it_is(place, max(deadline - time.monotonic(), 0.1))
            if not ready.provisional:
                return ready
            run = self._start(place, ready)
            ours = run.ready.key == ready.key
            run.waiters += ours
            try:
                await asyncio.wait([run.task], timeout=max(deadline - time.monotonic(), 0))
            finally:
                run.waiters -= ours
            if not run.task.done():
                done = round(100 * run.progress.done) * ours
                detail = f"bank {place.bank} is being fitted ({done}%); try again, or detect with provisional=true"
                raise Problem(503, detail, retry_after=1, progress={"done": done, "total": 100})
            if (fit := run.task.result()) and ours:
                return replace(ready, fit=fit)

    async def provisional(self, place: Place) -> Ready:
        """With the last finished fit, whatever revision that was made from."""
        if (ready := await self._as_it_is(place)).provisional:
            self._start(place, ready)
        return ready

    def plan(self, place: Place) -> None:
        """Fit a bank that has changed, once it has been left alone for a moment."""

        async def later() -> None:
            await asyncio.sleep(QUIET_SECONDS)
            with suppress(Exception):  # What fails is logged where it does, and again when somebody asks for it.
                if place in self._runs or not self._own_places[place.user].locked():
                    await self.preparation.ready(place, math.inf)
                    while run := self._runs.get(place):
                        await asyncio.wait([run.task])
                    await self.provisional(place)
            del self._planned[place]

        if place in self._planned:
            self._planned[place].cancel()
        self._planned[place] = asyncio.create_task(later())

    def forget(self, place: Place) -> None:
        self._cache.pop(place, None)
        self.preparation.forget(place)

    async def stop(self) -> None:
        tasks = [*self._planned.values(), *(run.task for run in self._runs.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _as_it_is(self, place: Place, wait: float | None = None) -> Ready:
        ready = await self.preparation.ready(place, wait)
        fit = await self._last_fit(place, ready.key)
        return replace(ready, fit=fit) if fit and (fit.key == ready.key or fit.suits(ready.bank.contents)) else ready

    async def _last_fit(self, place: Place, wanted: str) -> Fit | None:
        known = self._cache.get(place)
        if known and known.key == wanted:
            return known
        if data := await self.banks.call(self.store.fit_other_than, place, known.key if known else ""):
            known = self._cache[place] = await self.worker.run(place.user, self.engine.read_fit(data))
        return known

    def _start(self, place: Place, ready: Ready) -> _Run:
        if place not in self._runs:
            run = self._runs[place] = _Run(ready)
            run.task = asyncio.create_task(self._run(place, run))
            run.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._runs[place]

    async def _run(self, place: Place, run: _Run) -> Fit | None:
        """None if it was dropped. While another replica fits the bank, this one waits for the result."""
        try:
            async with self._own_places[place.user], self._places:
                while not await self._lease(place, LEASE_SECONDS):
                    await asyncio.sleep(BEAT_SECONDS)
                    if await self._is_outdated(place, run):
                        return None
                try:
                    fit = await self._last_fit(place, run.ready.key)
                    return fit if fit and fit.key == run.ready.key else await self._fit(place, run)
                finally:
                    with suppress(Problem):
                        await self._lease(place, 0)
        except (Problem, InputError):
            raise
        except Exception as error:
            log.exception("a bank could not be fitted")
            self.metrics.fits.labels("failed").inc()
            raise Problem(
                500, f"bank {place.bank} could not be fitted (see the log); detect with provisional=true"
            ) from error
        finally:
            del self._runs[place]

    async def _fit(self, place: Place, run: _Run) -> Fit | None:
        contents, prepared, started = run.ready.bank.contents, run.ready.prepared, time.monotonic()
        digests = await asyncio.to_thread(self.engine.fit_needs, contents, prepared)
        pictures = await self.banks.call(self.store.pictures, place, digests)
        if len(pictures) < len(digests):
            if await self._is_outdated(place, run):
                return None
            raise Problem(500, f"the store has lost pictures of bank {place.bank}; import it again")
        job = self.engine.fit(contents, prepared, pictures, run.progress)
        with self.metrics.fits_running.track_inprogress():
            work = asyncio.create_task(self.worker.run(place.user, job, cached=True, background=True))
            try:
                finished = await self._watch(place, run, work)
            finally:
                work.cancel()
        seconds = time.monotonic() - started
        if not finished:
            self._dropped_seconds[place] = self._dropped_seconds.get(place, 0) + seconds
            self.metrics.fits.labels("dropped").inc()
            return None
        with suppress(Problem):  # A full store must not stop detection.
            await self.banks.call(self.store.keep_fit, place, run.ready.key, work.result())
        # Read back like any other replica's, so that all answer alike.
        fit = self._cache[place] = await self.worker.run(place.user, self.engine.read_fit(work.result()))
        self._dropped_seconds.pop(place, None)
        self.metrics.fits.labels("finished").inc()
        self.metrics.fit_seconds.observe(seconds)
        return fit

    async def _watch(self, place: Place, run: _Run, work: asyncio.Task[bytes]) -> bool:
        """Keeps the lease until the work is done. False if it is no longer wanted."""
        renewed = time.monotonic()
        while not (await asyncio.wait([work], timeout=BEAT_SECONDS))[0]:
            with suppress(Problem):  # The store may be back before the work is done.
                if time.monotonic() - renewed > LEASE_SECONDS / 4:
                    renewed = time.monotonic()
                    if not await self._lease(place, LEASE_SECONDS):
                        return False
                needed = run.waiters or self._dropped_seconds.get(place, 0) > PATIENCE_SECONDS
                if not needed and await self._is_outdated(place, run):
                    return False
        return True

    async def _is_outdated(self, place: Place, run: _Run) -> bool:
        return await self.banks.call(lambda: self.store.read(place).contents.key) != run.ready.key

    async def _lease(self, place: Place, seconds: float) -> bool:
        name = f"fit:{self.engine.fingerprint}"
        return await self.banks.call(self.store.backend.lease, place, name, self._holder, seconds)
