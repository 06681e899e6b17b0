"""How fast the engine is, with no server."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from vino_cli.checking.timing import Figure, median_seconds
from vino_core.data.images import load_picture
from vino_core.data.trays import tray
from vino_core.detections import Detections, Options
from vino_core.engine import Engine
from vino_core.evaluation.tray_bank import UNSEEN, TrayBank
from vino_core.runtime.jobs import Job

FIT_IMAGES = 12


def engine_figures(engine: Engine, duration: float) -> Iterator[Figure]:
    taught = TrayBank(engine, FIT_IMAGES)
    started = time.perf_counter()
    fit = engine.run(engine.read_fit(taught.fit()))
    yield f"engine: a fit to {FIT_IMAGES} checked images", time.perf_counter() - started, "s"
    pictures = [load_picture(tray(UNSEEN + number)[0]) for number in range(engine.batch_size)]

    def detect(count: int) -> None:
        _together(engine, [engine.detect(picture, taught.bank, Options("fast"), fit) for picture in pictures[:count]])

    yield "engine: one image", 1000 * median_seconds(lambda: detect(1), duration), "ms"
    batch = len(pictures)
    yield f"engine: batches of {batch}", batch / median_seconds(lambda: detect(batch), duration), "images/s"


def _together(engine: Engine, jobs: Sequence[Job[Detections]]) -> None:
    """Run jobs to their ends, with the windows of each round in one batch."""
    asked = {job: next(job) for job in jobs}
    while asked:
        windows = [window for own in asked.values() for window in own]
        features, answered, asked = iter(engine.encode(windows) if windows else []), asked, {}
        for job, own in answered.items():
            with suppress(StopIteration):
                asked[job] = job.send(list(islice(features, len(own))))
