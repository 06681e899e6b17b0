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

from vino_cli.labelling.journal import Pin
from vino_client import Client, Failure, Result, VinoError
from vino_core.errors import InputError

Outcome = Result | Failure
BATCH = 4
IN_FLIGHT = 3
FILE_FAULTS = (413, 422, 500)
MAX_DETECTIONS = 100_000
_client = cache(Client)


@dataclass(frozen=True)
class Labeller:
    url: str
    api_key: str | None
    pin: Pin

    def __call__(self, paths: Sequence[Path]) -> list[Outcome]:
        """A batch that fails as a whole is tried file by file, so that only the bad files are lost."""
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
        except (VinoError, OSError) as error:
            if isinstance(error, VinoError) and error.status == 409:
                raise InputError(f"bank {pin.bank} changed during the run; give --restart to begin again") from error
            if isinstance(error, VinoError) and error.status not in FILE_FAULTS:
                raise
            if len(paths) == 1:
                return [Failure(name="", error=os.fsencode(str(error)).decode(errors="replace"))]
            return [outcome for path in paths for outcome in self([path])]
        if found.model != pin.model:
            raise InputError("the server's model changed during the run; give --restart to begin again")
        return [result for result in found.results if isinstance(result, Outcome)]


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
        outcomes = labeller([Path(path) for path in batch["item"]])
        return {"item": batch["item"], "outcome": [outcome.model_dump_json() for outcome in outcomes]}

    if not (items := [str(path.absolute()) for path in paths]):
        return
    adapter: TypeAdapter[Outcome] = TypeAdapter(Outcome)
    with ray.init(include_dashboard=False, log_to_driver=False):
        ray.data.DataContext.get_current().enable_progress_bars = False
        files = ray.data.from_items(items, override_num_blocks=max(len(items) // (8 * BATCH), 1))
        for row in files.map_batches(label_batch, batch_size=BATCH).iter_rows():
            yield Path(row["item"]), adapter.validate_json(row["outcome"])
