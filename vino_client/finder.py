"""The one path of every long job: photos, frames and windows go through a `Finder`, a few batches at a time."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from vino_client.client import Client, DetectOptions
from vino_client.errors import FILE_FAULTS, VinoError
from vino_client.images import ImageLike
from vino_client.replies import Failure, Result

T = TypeVar("T")
Outcome = Result | Failure
BATCH, IN_FLIGHT = 4, 3
MAX_DETECTIONS = 100_000


class Finder(ABC):
    """One revision of a bank on one model, so that all of a job's results agree."""

    def __init__(self, bank: str, revision: str, model: str, labels: dict[int, str]) -> None:
        self.pin: dict[str, Any] = {"bank": bank, "revision": revision, "model": model}
        self.labels = labels

    @abstractmethod
    def detect(self, images: Sequence[ImageLike], options: DetectOptions) -> Sequence[object]:
        """Each image's `Result`, or anything else for one that failed. A lone image that fails raises."""

    @abstractmethod
    def boxes(self) -> Iterable[Sequence[float]]:
        """Those that the bank was taught, in the pixels of their images."""

    def each(
        self, items: Iterable[T], image: Callable[[T], ImageLike], options: DetectOptions, batch_size: int = BATCH
    ) -> Iterator[tuple[T, Outcome]]:
        """In order. The model is kept busy while the next items are read and the last are used."""
        rest = iter(items)
        running: deque[tuple[list[T], Future[list[Outcome]]]] = deque()

        def work(batch: list[T]) -> list[Outcome]:
            return self.outcomes([image(item) for item in batch], options)

        with ThreadPoolExecutor(IN_FLIGHT) as threads:
            while (batch := list(islice(rest, batch_size))) or running:
                if batch:
                    running.append((batch, threads.submit(work, batch)))
                if not batch or len(running) == IN_FLIGHT:
                    done, outcomes = running.popleft()
                    yield from zip(done, outcomes.result(), strict=True)

    def outcomes(self, images: Sequence[ImageLike], options: DetectOptions) -> list[Outcome]:
        """What fails in a batch is tried again alone, since only then does the status tell whose fault it is."""
        options = {"max_detections": MAX_DETECTIONS, **options}
        results: Sequence[object] = [None] * len(images)
        try:
            results = self.detect(images, options) if len(images) > 1 else results
        except (VinoError, OSError) as error:
            if isinstance(error, VinoError) and error.status not in (*FILE_FAULTS, 500):
                raise
        return [
            result if isinstance(result, Result) else self._alone(image, options)
            for image, result in zip(images, results, strict=True)
        ]

    def _alone(self, image: ImageLike, options: DetectOptions) -> Outcome:
        try:
            (result,) = self.detect([image], options)
        except (VinoError, OSError) as error:
            if isinstance(error, OSError) or error.status in FILE_FAULTS:
                return Failure(name="", error=os.fsencode(str(error)).decode(errors="replace"))
            if error.status == 500 and isinstance(image, Path):
                detail = f"detection failed on {image} ({error}); mend that, or move the file away, and run it again"
                raise VinoError(500, detail) from error
            raise
        assert isinstance(result, Result)
        return result


class ServerFinder(Finder):
    def __init__(self, client: Client, bank: str) -> None:
        info = client.bank(bank)
        super().__init__(bank, info.revision, client.model(), {label.id: label.name for label in info.labels})
        self.client, self.bank = client, bank

    def detect(self, images: Sequence[ImageLike], options: DetectOptions) -> Sequence[object]:
        pinned: DetectOptions = {"revision": self.pin["revision"], **options}
        try:
            found = self.client.detect_many(self.bank, images, **pinned)
        except VinoError as error:
            if error.status == 409:
                raise VinoError(409, f"bank {self.bank} changed during the run; begin it again") from error
            raise
        if found.model != self.pin["model"]:
            raise VinoError(409, "the server's model changed during the run; begin it again")
        return found.results

    def boxes(self) -> Iterator[Sequence[float]]:
        yield from (item.box for item in self.client.examples(self.bank) if item.box and not item.negative)
        yield from (item.box for image in self.client.checked_images(self.bank) for item in image.boxes)


def succeeded(outcome: Outcome) -> Result:
    """For a part of a whole, such as a frame or a window, which cannot be left out."""
    if isinstance(outcome, Failure):
        raise VinoError(422, outcome.error)
    return outcome
