"""An amount of something scarce, such as memory or threads, that users take turns at."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar, TypeVarTuple

import anyio
from anyio import to_thread

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(eq=False)
class Claim:
    user: str
    amount: int
    asked: int
    given: int = 0
    ready: asyncio.Event = field(default_factory=asyncio.Event)


class Budget:
    """If it is `shared`, a user's further claims never take more than they leave free, so a flood leaves room."""

    def __init__(self, capacity: int, shared: bool) -> None:
        self.capacity, self.shared = capacity, shared
        self._waiting: list[Claim] = []
        self._holding: list[Claim] = []
        self._served: dict[str, int] = defaultdict(int)
        self._tick = count(1).__next__

    @property
    def held(self) -> int:
        return sum(claim.amount for claim in self._holding)

    @asynccontextmanager
    async def hold(self, user: str, amount: int = 1) -> AsyncIterator[Claim]:
        self._waiting.append(claim := Claim(user, min(amount, self.capacity), self._tick()))
        try:
            self._give()
            await claim.ready.wait()
            yield claim
        finally:
            (self._holding if claim.given else self._waiting).remove(claim)
            self._give()

    def shrink(self, claim: Claim, amount: int) -> None:
        claim.amount = min(claim.amount, amount)
        self._give()

    def _give(self) -> None:
        while claim := self._next():
            self._waiting.remove(claim)
            self._holding.append(claim)
            claim.given = self._served[claim.user] = self._tick()
            claim.ready.set()

    def _next(self) -> Claim | None:
        """The longest unserved user first. A claim may pass one that lacks room, if that delays it no further."""
        held: Counter[str] = Counter()
        for claim in self._holding:
            held[claim.user] += claim.amount
        free = room = self.capacity - held.total()
        had_enough = set()
        for claim in sorted(self._waiting, key=lambda claim: self._served[claim.user]):
            if claim.user in had_enough or (self.shared and 0 < held[claim.user] > free - 2 * claim.amount):
                had_enough.add(claim.user)
            elif claim.amount <= room:
                return claim
            else:
                passed = sum(other.amount for other in self._holding if other.given > claim.asked)
                room = min(room, self.capacity - claim.amount - passed)
        return None


class Threads:
    """For work that would block the event loop."""

    def __init__(self, count: int, shared: bool) -> None:
        self._turns, self._limiter = Budget(count, shared), anyio.CapacityLimiter(count)

    async def run(self, user: str, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        async with self._turns.hold(user):
            return await to_thread.run_sync(function, *arguments, limiter=self._limiter)
