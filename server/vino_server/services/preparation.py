"""Banks ready to detect with: a bounded cache, and the embedding of whatever vectors a bank lacks."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from cachetools import LRUCache

from vino_core.bank.examples import Example
from vino_core.bank.fit import UNFITTED, Fit
from vino_core.bank.prepared import PreparedBank
from vino_core.errors import InputError
from vino_core.stored.records import Bank
from vino_server.messages.problems import Problem
from vino_server.services.banks import Banks
from vino_server.services.worker import Worker
from vino_server.storage.backend import Place

EXAMPLES_A_STEP = 16
LEASE_SECONDS = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ready:
    bank: Bank
    prepared: PreparedBank
    key: str = ""
    """Of the bank's contents. Empty for examples that came with a request, which are not fitted."""
    fit: Fit = UNFITTED

    @property
    def provisional(self) -> bool:
        return self.fit.key != self.key


class Preparation:
    def __init__(self, banks: Banks, worker: Worker) -> None:
        self.banks, self.store, self.worker, self.engine = banks, banks.store, worker, worker.engine
        room = self.store.settings.bank_cache_bytes
        self._cache: LRUCache[Place, Ready] = LRUCache(room, lambda ready: min(ready.prepared.nbytes + 10_000, room))
        self._running: dict[Place, asyncio.Task[Ready | None]] = {}
        self._progress: dict[Place, tuple[int, int]] = {}
        self._holder = uuid4().hex

    async def ready(self, place: Place, wait: float | None = None) -> Ready:
        """The bank at a revision no older than this call. Work that outlasts the wait goes on without the caller."""
        bank, known = await self.banks.existing(place), self._cache.get(place)
        self.banks.metrics.looked_up("banks", known is not None and known.bank.revision == bank.revision)
        if known and known.bank.revision == bank.revision:
            return known
        loop = asyncio.get_running_loop()
        deadline = loop.time() + (wait or self.store.settings.embed_wait)
        earlier = self._running.get(place)
        while True:
            task = self._start(place)
            await asyncio.wait([task], timeout=max(deadline - loop.time(), 0))
            if not task.done():
                done, total = self._progress.get(place, (0, len(bank.records) + len(bank.checked)))
                detail = f"bank {place.bank} is being embedded ({done} of {total}); try again"
                raise Problem(503, detail, retry_after=2, progress={"done": done, "total": total})
            # A task that began before this call may have read an older revision.
            if (ready := task.result()) and (task is not earlier or ready.bank.revision == bank.revision):
                return ready

    def _start(self, place: Place) -> asyncio.Task[Ready | None]:
        if place not in self._running or self._running[place].done():
            self._running[place] = task = asyncio.create_task(self._prepare(place))
            task.add_done_callback(lambda _: self._finished(place, task))
        return self._running[place]

    def forget(self, place: Place) -> None:
        self._cache.pop(place, None)

    async def stop(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _finished(self, place: Place, task: asyncio.Task[Ready | None]) -> None:
        if self._running.get(place) is task:
            del self._running[place]
            self._progress.pop(place, None)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, Problem | InputError):
            log.error("a bank could not be prepared", exc_info=error)

    async def _prepare(self, place: Place) -> Ready | None:
        """None if the bank lost a picture meanwhile, and has to be read again."""
        bank, known = await self.banks.existing(place), self._cache.get(place)
        previous = known.prepared if known else None
        entries, key = await asyncio.to_thread(lambda: (bank.contents.entries, bank.contents.key))
        needed = await asyncio.to_thread(self.engine.needs, entries, previous)
        derived = await self.banks.call(self.store.derived, place, list(needed))
        if len(derived) < len(needed) and not await self._embed(place, bank, needed, derived):
            return None
        ready = Ready(bank, await self.worker.run(place.user, self.engine.prepare(entries, derived, previous)), key)
        self._cache[place] = ready
        return ready

    async def _embed(self, place: Place, bank: Bank, needed: dict[str, Example], derived: dict[str, bytes]) -> bool:
        """Fill `derived`, storing each step so that a restart loses little. One replica works while others wait."""

        async def lease(seconds: float) -> bool:
            return await self.banks.call(
                self.store.backend.lease, place, self.engine.fingerprint, self._holder, seconds
            )

        leading = False
        try:
            while missing := [key for key in needed if key not in derived]:
                self._progress[place] = len(needed) - len(missing), len(needed)
                led, leading = leading, await lease(LEASE_SECONDS)
                if not (led and leading):
                    await asyncio.sleep(0 if leading else 0.5)
                    derived |= await self.banks.call(self.store.derived, place, missing)
                    continue
                examples = _next_step([needed[key] for key in missing])
                digests = list({view.picture for example in examples for view in example.views})
                pictures = await self.banks.call(self.store.pictures, place, digests)
                if len(pictures) < len(digests):
                    if (await self.banks.existing(place)).revision != bank.revision:
                        return False
                    raise Problem(500, f"the store has lost pictures of bank {place.bank}; import it again")
                made = await self.worker.run(place.user, self.engine.embed(examples, pictures), cached=True)
                derived |= (wanted := {key: value for key, value in made.items() if key in needed})
                with suppress(Problem):  # A full store must not stop detection.
                    await self.banks.call(self.store.keep_derived, place, wanted)
        finally:
            if leading:
                with suppress(Problem):
                    await lease(0)
        return True


def _next_step(missing: list[Example]) -> list[Example]:
    """The first few, and all others that cost no further pass because they lie in the same pictures."""
    first = missing[:EXAMPLES_A_STEP]
    pictures = {view.picture for example in first for view in example.views}
    alongside = [example for example in missing if example.views and all(v.picture in pictures for v in example.views)]
    return list(dict.fromkeys(first + alongside))
