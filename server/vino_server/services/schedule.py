"""Whose turn it is on the model. It is told how long each turn took, and knows no clock and no thread."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from vino_core.data.windows import Window
from vino_core.modeling.features import Features
from vino_core.runtime.jobs import Job

TURN = 0.1
"""Seconds. A batch lasts about this long where another user may be kept waiting by it."""
FOREGROUND_RATIO = 4
"""Seconds that waiting foreground jobs get for each that background jobs take."""
HELD_BATCHES = 4
"""While jobs that hold features have asked for this many batches of them, only those jobs go on."""

next_place = count().__next__


@dataclass(eq=False)
class Task:
    job: Job[Any]
    user: str
    cached: bool = False
    background: bool = False
    queued_at: float | None = None
    place: int = field(default_factory=next_place)
    """Among its user's tasks, the lowest goes first."""
    result: Future[Any] = field(default_factory=Future)
    windows: list[Window] | None = None
    """What the job last asked for; None before its first step."""
    features: dict[int, Features] = field(default_factory=dict)

    def waiting(self) -> list[tuple[int, Window]]:
        return [(index, window) for index, window in enumerate(self.windows or ()) if index not in self.features]


class Schedule:
    """Start-time fair queueing among users, and rounds among each user's jobs."""

    def __init__(self, batch_size: int, shared: bool) -> None:
        self.batch_size, self.shared = batch_size, shared
        self.room = batch_size
        """Windows in the next batch."""
        self._used: dict[str, float] = defaultdict(float)
        self._now = 0.0
        """What the user who was served last had used by then."""
        self._owed = 0.0
        """To foreground jobs, before the next background turn."""

    def order(self, tasks: Sequence[Task]) -> list[Task]:
        """The task whose turn it is, then those whose windows may share its batch."""
        if self._owed > 0:
            tasks = [task for task in tasks if not task.background] or tasks
        if sum(len(task.windows or ()) for task in tasks if task.features) >= HELD_BATCHES * self.batch_size:
            tasks = [task for task in tasks if task.features]
        # A new job says what it needs ahead of its round, so that it can join a batch.
        first, *rest = sorted(
            tasks, key=lambda task: (self._clock(task.user), not task.background, task.windows is not None, task.place)
        )
        return [first] if first.background else [first, *(task for task in rest if not task.background)]

    def charge(self, served: Sequence[Task], seconds: float, foreground_waits: bool) -> None:
        """For one turn: a step of one task, or a batch, which names a task once for each of its windows."""
        starts = {task.user: self._clock(task.user) for task in served}
        self._used |= starts
        self._now = max(self._now, *starts.values())
        for task in served:
            self._used[task.user] += seconds / len(served)
        if not served[0].background:
            self._owed = max(self._owed, 0) - seconds
        elif foreground_waits:
            self._owed += FOREGROUND_RATIO * seconds
        else:  # The next request gets a clear run.
            self._owed = FOREGROUND_RATIO * max(seconds, TURN)

    def paced(self, windows: int, seconds: float) -> None:
        """A GPU fills its whole batch in a turn. A small CPU, which gains little from batches, takes one window."""
        if self.shared:
            self.room = max(int(min(TURN * windows / max(seconds, 1e-9), self.batch_size)), 1)

    def _clock(self, user: str) -> float:
        """Time away is worth one turn's head start, however long it was."""
        return max(self._used[user], self._now - TURN)
