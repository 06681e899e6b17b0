"""The model as its callers see it: jobs that pause whenever they need the backbones.

A job is a generator. It yields at most `batch_size` windows, is sent their features in the same order,
and in the end returns its result. An empty list asks for nothing and only lets other jobs have a turn.
The library runs one job at a time with `run`; a server interleaves many and encodes their windows together.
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
