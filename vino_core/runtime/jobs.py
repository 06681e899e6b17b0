"""The model as its callers see it: jobs that pause whenever they need the backbones.

A job is a generator. It yields at most `batch_size` windows, is sent their features in the same order,
and in the end returns its result. An empty list asks for nothing and only lets other jobs have a turn.
The library runs a job, or several `together`, with `run`; a server interleaves those of all its users.
All of an engine's jobs, and `encode`, belong on one thread.
"""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from vino_core.data.windows import Window
from vino_core.modeling.features import Features

T = TypeVar("T")
Job = Generator[list[Window], list[Features], T]
Encoder = Callable[[Sequence[Window]], list[Features]]


def run(encode: Encoder, job: Job[T]) -> T:
    try:
        windows = next(job)
        while True:
            windows = job.send(encode(windows) if windows else [])
    except StopIteration as done:
        result: T = done.value
        return result


def together(jobs: Sequence[Job[T]], batch_size: int) -> Job[list[T]]:
    """Several jobs as one, whose windows share batches."""
    asked: dict[int, list[Window]] = {}
    results: dict[int, T] = {}

    def step(index: int, features: list[Features] | None) -> None:
        try:
            asked[index] = next(jobs[index]) if features is None else jobs[index].send(features)
        except StopIteration as done:
            results[index] = done.value

    for index in range(len(jobs)):
        step(index, None)
    while asked:
        batch: list[Window] = []
        served = {}
        for index in list(asked):
            if not batch or len(batch) + len(asked[index]) <= batch_size:
                served[index] = slice(len(batch), len(batch) + len(asked[index]))
                batch += asked.pop(index)
        features = yield batch
        for index, own in served.items():
            step(index, features[own])
    return [results[index] for index in range(len(jobs))]


class Lazy(Generic[T]):
    """A part that loads on first use. It may have to download, so it loads on a thread while other jobs go on."""

    _loader = ThreadPoolExecutor(1, "load")

    def __init__(self, load: Callable[[], T]) -> None:
        self._load = load
        self._loading: Future[T] | None = None

    def get(self) -> Job[T]:
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = self._loader.submit(self._load)
        loading = self._loading
        while wait([loading], timeout=0.02).not_done:
            yield []
        return loading.result()
