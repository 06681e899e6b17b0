"""The real worker and its thread, on jobs that need no model."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from weakref import WeakSet

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vino_server.messages.problems import Problem
from vino_server.monitoring.metrics import Metrics
from vino_server.services.schedule import HELD_BATCHES
from vino_server.services.worker import BATCHES_AHEAD, Worker
from vino_server.settings import Settings

BAD = 0


@dataclass(eq=False)
class Thing:
    """A window, or its features."""

    key: int
    nbytes = 1


class Engine:
    batch_size = 4

    def __init__(self):
        self.alive, self.most_alive = WeakSet(), 0
        self.expected, self.lookaheads = [], []

    def expect(self, windows):
        self.expected = [id(window) for window in windows]

    def encode(self, windows):
        assert 0 < len(windows) <= self.batch_size
        assert {id(window) for window in windows} <= set(self.expected)
        self.lookaheads.append(len(self.expected))
        if any(window.key == BAD for window in windows):
            raise MemoryError
        self.alive.update(features := [Thing(window.key) for window in windows])
        self.most_alive = max(self.most_alive, len(self.alive))
        return features


@asynccontextmanager
async def working():
    """It begins once the caller first waits, with all the jobs given by then."""
    worker = Worker(Engine(), Settings(api_keys="ann:a,bob:b", feature_cache_bytes=3), Metrics(), lambda: None)
    asyncio.get_running_loop().call_later(0.002, worker.start)
    yield worker
    assert await worker.run("ann", job([[1]])) == [[1]]
    assert worker.metrics.registry.get_sample_value("vino_queue_depth") == 0
    worker.stop()


def job(steps, fails=False, on_step=lambda number: None, on_close=lambda: None):
    try:
        seen = []
        for number, keys in enumerate(steps):
            on_step(number)
            seen.append([features.key for features in (yield [Thing(key) for key in keys])])
        if fails:
            raise KeyError
        return seen
    finally:
        on_close()


PLANS = st.fixed_dictionaries(
    {
        "user": st.sampled_from(["ann", "bob", "cy"]),
        "cached": st.booleans(),
        "background": st.booleans(),
        "steps": st.lists(st.lists(st.integers(0, 12), max_size=4), max_size=4),
        "fails": st.booleans(),
        "cancelled_at": st.integers(0, 8),
    }
)


@settings(max_examples=150)
@given(st.lists(PLANS, max_size=12))
def test_each_job_gets_its_own_outcome_and_is_closed_on_the_workers_thread(plans):
    async def check(worker, user, cached, background, steps, fails, cancelled_at):
        loop, caller, closed_on = asyncio.get_running_loop(), asyncio.current_task(), []

        async def cancel():
            caller.cancel()

        def on_step(number):
            if number == cancelled_at:
                asyncio.run_coroutine_threadsafe(cancel(), loop).result()

        running = job(steps, fails, on_step, lambda: closed_on.append(threading.current_thread().name))
        try:
            outcome = await worker.run(user, running, cached, background)
        except (MemoryError, KeyError, asyncio.CancelledError) as error:
            outcome = type(error)
        if any(BAD in keys for keys in steps[:cancelled_at]):
            assert outcome is MemoryError
        else:
            assert outcome == (asyncio.CancelledError if cancelled_at < len(steps) else KeyError if fails else steps)
        return running, closed_on

    async def main():
        async with working() as worker:
            ended = await asyncio.gather(*(check(worker, **plan) for plan in plans))
        assert [closed_on for _, closed_on in ended] == [["inference"]] * len(plans)

    asyncio.run(main())


def test_a_fatal_cuda_error_in_a_step_stops_the_worker():
    def fault(_):
        raise torch.AcceleratorError("CUDA error: device-side assert triggered")

    failed = threading.Event()
    worker = Worker(Engine(), Settings(), Metrics(), failed.set)
    worker.start()
    with pytest.raises(Problem, match="shutting down"):
        asyncio.run(worker.run("ann", job([[1]], on_step=fault)))
    assert failed.wait(20) and not worker.alive


def test_few_features_wait_however_many_jobs_do():
    async def main():
        async with working() as worker:
            steps = [[1, 2, 3], [4, 5, 6, 7]]
            await asyncio.gather(*(worker.run(f"user {number % 40}", job(steps)) for number in range(200)))
        assert worker.engine.most_alive <= (HELD_BATCHES + 2) * Engine.batch_size
        assert max(worker.engine.lookaheads) == BATCHES_AHEAD * Engine.batch_size

    asyncio.run(main())


def test_steps_that_need_no_backbone_take_turns_by_user():
    order = []

    def steps(user, seconds):
        return job([[]] * 5, on_step=lambda _: (order.append(user), time.sleep(seconds)))

    async def main():
        async with working() as worker:
            flood = [asyncio.create_task(worker.run("ann", steps("ann", 0.01))) for _ in range(30)]
            await asyncio.create_task(worker.run("bob", steps("bob", 0)))
            for task in flood:
                task.cancel()
            await asyncio.wait(flood)

    asyncio.run(main())
    assert order[:15].count("bob") == 5
