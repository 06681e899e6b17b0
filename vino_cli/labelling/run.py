"""Labelling one batch of files, and two ways to do that for many."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from vino_cli.common import FILE_FAULTS, shown
from vino_cli.labelling.journal import Pin
from vino_client import Client, Failure, Result, VinoError
from vino_core.errors import InputError

Outcome = Result | Failure
BATCH = 4
IN_FLIGHT = 3
MAX_DETECTIONS = 100_000
_client = cache(Client)


@dataclass(frozen=True)
class Labeller:
    url: str
    api_key: str | None
    pin: Pin

    def __call__(self, paths: Sequence[Path]) -> list[Outcome]:
        """What fails in a batch is sent again alone, since only then does the status tell whose fault it is."""
        results: list[Result | None] = [None] * len(paths)
        try:
            results = self._detect(paths)
        except (VinoError, OSError) as error:
            if isinstance(error, VinoError) and error.status not in (*FILE_FAULTS, 500):
                raise
        return [result or self._alone(path) for path, result in zip(paths, results, strict=True)]

    def _alone(self, path: Path) -> Outcome:
        try:
            (result,) = self._detect([path])
        except (VinoError, OSError) as error:
            if isinstance(error, VinoError) and error.status not in FILE_FAULTS:
                remedy = "mend that, or move the file away, and the same command carries on"
                raise VinoError(error.status, f"the server failed on {shown(path)} ({error}); {remedy}") from error
            return Failure(name="", error=os.fsencode(str(error)).decode(errors="replace"))
        assert result  # A lone image that fails, fails its request.
        return result

    def _detect(self, paths: Sequence[Path]) -> list[Result | None]:
        pin = self.pin
        try:
            found = _client(self.url, self.api_key).detect_many(
                pin.bank,
                paths,
                revision=pin.revision,
                quality=pin.quality,
                threshold=pin.threshold,
                masks=pin.masks,
                max_detections=MAX_DETECTIONS,
            )
        except VinoError as error:
            if error.status == 409:
                raise InputError(f"bank {pin.bank} changed during the run; give --restart to begin again") from error
            raise
        if found.model != pin.model:
            raise InputError("the server's model changed during the run; give --restart to begin again")
        return [result if isinstance(result, Result) else None for result in found.results]


def on_threads(labeller: Labeller, paths: Iterable[Path]) -> Iterator[tuple[Path, Outcome]]:
    """A few requests at a time keep the server busy while files are read."""
    rest = iter(paths)
    running: deque[tuple[list[Path], Future[list[Outcome]]]] = deque()
    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        while (batch := list(islice(rest, BATCH))) or running:
            if batch:
                running.append((batch, threads.submit(labeller, batch)))
            if not batch or len(running) == IN_FLIGHT:
                done, outcomes = running.popleft()
                yield from zip(done, outcomes.result(), strict=True)


def on_ray(labeller: Labeller, paths: Iterable[Path]) -> Iterator[tuple[Path, Outcome]]:
    """Ray's workers must see the same paths and reach the server. `RAY_ADDRESS` names a cluster."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise InputError('--ray needs the ray extra; in the checkout, run: pip install ".[ray]"') from error

    def label_batch(batch: dict[str, Any]) -> dict[str, Any]:
        try:
            outcomes = labeller([Path(path) for path in batch["item"]])
        except (VinoError, InputError) as error:  # Ray would bury the message in tracebacks.
            return {"item": [""], "outcome": [str(error)]}
        return {"item": list(batch["item"]), "outcome": [outcome.model_dump_json() for outcome in outcomes]}

    if not (items := [str(path.absolute()) for path in paths]):
        return
    adapter: TypeAdapter[Outcome] = TypeAdapter(Outcome)
    with ray.init(include_dashboard=False, log_to_driver=False):
        ray.data.DataContext.get_current().enable_progress_bars = False
        files = ray.data.from_items(items, override_num_blocks=max(len(items) // (8 * BATCH), 1))
        for row in files.map_batches(label_batch, batch_size=BATCH).iter_rows():
            if not row["item"]:
                raise InputError(row["outcome"])
            yield Path(row["item"]), adapter.validate_json(row["outcome"])
