"""From uploads and a bank to results."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter

import anyio

from vino_client.replies import Failure, Found, Result, RoboflowResult
from vino_core.data.boxes import checked_box
from vino_core.data.regions import box_and_polygon
from vino_core.detections import Options
from vino_core.errors import WeightsError
from vino_core.searching import search
from vino_core.stored.records import Bank
from vino_server.messages.fields import DetectFields
from vino_server.messages.problems import Problem, over_limit, printable
from vino_server.messages.results import result_of, roboflow_result_of
from vino_server.messages.uploads import Upload
from vino_server.services.fitting import Fitting
from vino_server.services.intake import Intake
from vino_server.services.preparation import Ready
from vino_server.services.teaching import Teaching
from vino_server.services.worker import Worker
from vino_server.storage.backend import Place

Outcome = Result | RoboflowResult | Problem
log = logging.getLogger(__name__)


class Detecting:
    def __init__(self, fitting: Fitting, teaching: Teaching, intake: Intake, worker: Worker) -> None:
        self.fitting, self.teaching, self.intake = fitting, teaching, intake
        self.worker, self.engine = worker, worker.engine

    async def detect(self, user: str, fields: DetectFields, cached: bool) -> Found:
        ready = await self._bank(user, fields)
        bank, options = ready.bank, _options(fields, ready.bank)
        await self._check_tiles(user, fields, ready, options)
        outcomes = await _in_order(
            [partial(self._one, user, upload, ready, options, fields, cached) for upload in fields.image],
            self.engine.batch_size,
        )
        if all(isinstance(outcome, Problem) for outcome in outcomes):
            raise next(outcome for outcome in outcomes if isinstance(outcome, Problem))
        found = Found(
            model=self.engine.weights_id,
            revision=bank.revision or None,
            threshold=self.engine.threshold if fields.threshold is None else fields.threshold,
            results=[
                Failure(name=_name(upload), error=outcome.detail) if isinstance(outcome, Problem) else outcome
                for upload, outcome in zip(fields.image, outcomes, strict=True)
            ],
        )
        if fields.provisional:
            found.provisional = ready.provisional
        if fields.threshold is None and options.label_thresholds:
            found.label_thresholds = {bank.labels[id].name: value for id, value in options.label_thresholds.items()}
        if len(outcomes) == 1 and isinstance(only := outcomes[0], RoboflowResult):
            found.image, found.predictions = only.image, only.predictions
        return found

    async def _bank(self, user: str, fields: DetectFields) -> Ready:
        if fields.bank is None:
            lesson = await self.teaching.from_marks(user, fields.image[0], fields.boxes or [])
            bank, _ = lesson.given_to(Bank(""))
            derived = await self.teaching.embed(user, lesson)
            return Ready(bank, await self.worker.run(user, self.engine.prepare(bank.contents.entries, derived)))
        place, wait = Place(user, fields.bank), self.intake.settings.embed_wait
        ready = await (self.fitting.provisional(place) if fields.provisional else self.fitting.fitted(place, wait))
        if fields.revision not in (None, ready.bank.revision):
            detail = f"bank {fields.bank} has changed since that revision; leave revision out, or use the current one"
            raise Problem(409, detail, revision=ready.bank.revision)
        return ready

    async def _check_tiles(self, user: str, fields: DetectFields, ready: Ready, options: Options) -> None:
        tiles, limit = 0, self.intake.settings.max_tiles
        for upload in fields.image:
            with suppress(Problem), upload.blamed():  # A bad image is reported in its own result.
                tiles += self.engine.tile_count(*await self.intake.size(user, upload), ready.prepared, options)
        if tiles > limit:
            raise over_limit("tiles a request", limit, "max_tiles", "send fewer images, a region, or quality=fast")

    async def _one(
        self, user: str, upload: Upload, ready: Ready, options: Options, fields: DetectFields, cached: bool
    ) -> Outcome:
        def detail(width: int, height: int) -> int | None:
            if options.region:
                checked_box(options.region, width, height)
            return self.engine.detail(width, height, ready.prepared, options)

        try:
            async with self.intake.picture(user, upload, detail) as picture:
                if cached:
                    await self.intake.threads.run(user, attrgetter("digest"), picture)
                found = await self.worker.run(
                    user, search(self.engine, picture, ready.prepared, options, ready.fit), cached
                )
            size = picture.width, picture.height
            del picture  # It has left the pixel budget, and the reply may have to wait for a thread.
        except Problem as problem:
            if problem.status == 503:
                raise
            return problem
        except WeightsError:
            raise
        except Exception:
            log.exception("the model failed on an image")
            return Problem(
                500, f"{printable(upload.name)}: the model failed on this image; the server's log has the cause"
            )
        present = roboflow_result_of if fields.format == "roboflow" else result_of
        with self.intake.metrics.stages.labels("masks" if options.masks else "reply").time():
            return await self.intake.threads.run(user, present, _name(upload), size, found, ready.bank)


async def _in_order(calls: Sequence[Callable[[], Awaitable[Outcome]]], at_once: int) -> list[Outcome]:
    """Enough at a time to fill a batch, and no more, since each holds a decoded image."""
    outcomes: dict[int, Outcome] = {}
    turns = asyncio.Semaphore(at_once)

    async def call(index: int) -> None:
        async with turns:
            outcomes[index] = await calls[index]()

    try:
        async with anyio.create_task_group() as tasks:
            for index in range(len(calls)):
                tasks.start_soon(call, index)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [outcomes[index] for index in range(len(calls))]


def _options(fields: DetectFields, bank: Bank) -> Options:
    if unknown := [name for name in fields.labels or [] if name not in bank.label_ids]:
        raise Problem(422, f"labels: the bank has no label {printable(unknown[0])!r}; repeat the field for each name")
    region, polygon = box_and_polygon(fields.region)
    return Options(
        quality=fields.quality,
        threshold=fields.threshold,
        label_thresholds=bank.thresholds,
        masks=fields.masks,
        max_detections=fields.max_detections,
        label_ids=frozenset(bank.label_ids[name] for name in fields.labels) if fields.labels else None,
        region=region,
        polygon=polygon,
        object_size=fields.object_size,
    )


def _name(upload: Upload) -> str:
    return printable(upload.name, 1024)
