"""The model as its callers see it: jobs that pause whenever they need the backbones.

A job is a generator. It yields at most `batch_size` windows, is sent their features in the same order,
and in the end returns its result. An empty list asks for nothing and only lets other jobs have a turn.
The library runs one job at a time with `run`; a server interleaves many and encodes their windows together.
All of an engine's jobs, and `encode`, belong on one thread.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from vino_core.boxes import Box
from vino_core.detections import Detections, Options
from vino_core.examples import Entry, Example
from vino_core.images import Picture


@dataclass(frozen=True)
class Window:
    """A part of a picture for one pass of the backbones."""

    picture: Picture
    box: Box
    flipped: bool = False
    share: float = 1.0
    """Of the usual number of patches."""

    @property
    def key(self) -> tuple[str, Box, bool, float]:
        """Windows with equal keys have equal features."""
        return self.picture.digest, self.box, self.flipped, self.share


class Sized(Protocol):
    """Features and prepared banks. Callers only keep them, and may need to know at what cost."""

    @property
    def nbytes(self) -> int: ...


T = TypeVar("T")
Job = Generator[list[Window], list[Any], T]


class Engine(Protocol):
    weights_id: str
    fingerprint: str
    """Names everything that derived values depend on. Precision is no part of it."""
    runtime: str
    """Such as `cpu-int8`."""
    threshold: float
    batch_size: int

    def encode(self, windows: Sequence[Window]) -> Sequence[Sized]:
        """One pass of the backbones. Raises if any output is not finite."""

    def needs(self, entries: Sequence[Entry], previous: Any | None = None) -> dict[str, Example]:
        """The keys of the derived values that `prepare` reads, each with an example whose `embed` yields it.

        A key ends with its example's `key`, or with its picture's digest. Safe on any thread.
        """

    def embed(self, examples: Sequence[Example], pictures: Mapping[str, bytes]) -> Job[dict[str, bytes]]:
        """Every derived value of these examples; `needs` says which are worth keeping."""

    def prepare(
        self, entries: Sequence[Entry], derived: Mapping[str, bytes], previous: Any | None = None
    ) -> Job[Sized]:
        """Fill the slots from `entries`, in order of arrival. `previous`, an earlier result, only saves time."""

    def odd_ones(self, entries: Sequence[Entry], derived: Mapping[str, bytes], bank: Any) -> Job[set[str]]:
        """The ids of those among a prepared bank's `entries` that look unlike the rest of their class."""

    def detail(self, width: int, height: int, bank: Any, options: Options) -> int | None:
        """The `detail` to pass to `load_picture` for this detection. Safe on any thread."""

    def tile_count(self, width: int, height: int, bank: Any, options: Options) -> int:
        """The most passes that this detection can take. Safe on any thread."""

    def detect(self, picture: Picture, bank: Any, options: Options) -> Job[Detections]:
        """Find the classes of a prepared `bank`."""

    def box_at(self, picture: Picture, point: tuple[float, float]) -> Job[Box]:
        """The box of the object under a click."""

    def device_memory(self) -> int:
        """Bytes in use on the accelerator; 0 on a CPU."""


def run(engine: Engine, job: Job[T]) -> T:
    try:
        windows = next(job)
        while True:
            windows = job.send(list(engine.encode(windows)) if windows else [])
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
