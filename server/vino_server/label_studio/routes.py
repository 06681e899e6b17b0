import logging
import statistics
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, BeforeValidator, Field

from vino_client.replies import Result
from vino_server.api.dependencies import BankPlace, Parts
from vino_server.label_studio.annotations import Annotations
from vino_server.label_studio.layout import Layout
from vino_server.label_studio.studio import Annotation, Task, check_access, fetched
from vino_server.messages.fields import DetectFields
from vino_server.messages.forms import request_body
from vino_server.messages.problems import Problem
from vino_server.services.wiring import Services
from vino_server.storage.backend import Place

MOST_TASKS, MOST_SECONDS = 32, 60
"""For one reply, which Label Studio awaits for 100 s."""
ONE_BY_ONE: dict[str, Any] = {"results": [[]]}
"""Given one result for several tasks, Label Studio asks for each by itself. An empty list stores no prediction."""

T = TypeVar("T")
OneOrMore = Annotated[list[T], BeforeValidator(lambda value: [value] if isinstance(value, dict) else value or [])]
log = logging.getLogger(__name__)


async def _allowed(request: Request, parts: Parts) -> None:
    check_access(parts.settings, request.user)


router = APIRouter(prefix="/label-studio/{name}", tags=["Label Studio"], dependencies=[Depends(_allowed)])


class Project(BaseModel):
    label_config: str = ""


class Setup(BaseModel):
    label_config: str = Field(alias="schema")


class Predict(BaseModel):
    tasks: list[Task]
    label_config: str


class Event(BaseModel):
    action: str
    project: Project = Project()
    task: OneOrMore[Task] = []
    tasks: list[Task] = []
    annotation: OneOrMore[Annotation] = []
    annotations: list[Annotation] = []


def _version(parts: Services, revision: str | None, provisional: bool = False) -> str:
    """Label Studio skips tasks that it has predicted with the same version, so the revision is part of it."""
    return f"{parts.engine.weights_id}-{revision or 'empty'}{'-provisional' * provisional}"


@router.get("/health")
async def health(place: BankPlace) -> dict[str, str]:
    return {"status": "UP"}


@router.post("/setup", openapi_extra=request_body(Setup, False))
async def setup(request: Request, place: BankPlace, parts: Parts) -> dict[str, str]:
    async with parts.forms.read(request, Setup) as fields:
        Layout.read(fields.label_config)
    return {"model_version": _version(parts, (await parts.banks.call(parts.store.read, place)).revision)}


@router.post("/predict", openapi_extra=request_body(Predict, False))
async def predict(request: Request, place: BankPlace, parts: Parts) -> dict[str, Any]:
    """Among several tasks, one that fails gets no prediction. Too many are answered so that each is sent alone."""
    try:
        async with parts.forms.read(request, Predict) as fields:
            layout = Layout.read(fields.label_config)
    except Problem as problem:
        if problem.status == 413:
            return ONE_BY_ONE
        raise
    if len(fields.tasks) == 1:
        return {"results": [await _prediction(parts, place, layout, fields.tasks[0])]}
    if len(fields.tasks) <= MOST_TASKS:
        with anyio.move_on_after(MOST_SECONDS):
            results: list[object] = []
            for task in fields.tasks:
                try:
                    results.append(await _prediction(parts, place, layout, task))
                except Problem as problem:
                    log.warning("Label Studio's task %s got no prediction: status %d", task.id, problem.status)
                    results.append([])
            return {"results": results}
    return ONE_BY_ONE


async def _prediction(parts: Services, place: Place, layout: Layout, task: Task) -> dict[str, Any]:
    """Provisional, since each annotation starts a new fit, and whoever made it is waiting for the next task."""
    if not (bank := await parts.banks.call(parts.store.read, place)).labels:
        return {"result": [], "score": 0, "model_version": _version(parts, bank.revision)}
    async with fetched(parts.settings, task.data.get(layout.field)) as upload:
        fields = DetectFields(image=[upload], bank=place.bank, provisional=True)
        found = await parts.detecting.detect(place.user, fields, cached=True)
    regions = [region for result in found.results if isinstance(result, Result) for region in layout.regions(result)]
    score = statistics.fmean([region["score"] for region in regions] or [0])
    return {"result": regions, "score": score, "model_version": _version(parts, found.revision, found.provisional)}


@router.post("/webhook", status_code=201, openapi_extra=request_body(Event, False))
async def webhook(request: Request, place: BankPlace, parts: Parts) -> dict[str, str]:
    """A submitted annotation becomes a checked image, which follows it when it is changed or deleted."""
    annotations = Annotations(parts, place)
    # Label Studio hangs up after a second, and never sends an event again.
    with anyio.CancelScope(shield=True):
        async with parts.forms.read(request, Event) as event:
            match event.action:
                case "ANNOTATION_CREATED" | "ANNOTATIONS_CREATED" | "ANNOTATION_UPDATED":
                    await _learn(annotations, event)
                case "ANNOTATION_DELETED" | "ANNOTATIONS_DELETED":
                    await annotations.forget(item.id for item in event.annotation + event.annotations)
                case "TASKS_DELETED":
                    await annotations.forget_tasks(task.id for task in event.tasks)
    return {"status": "ok"}


async def _learn(annotations: Annotations, event: Event) -> None:
    """One that fails does not cost the others."""
    if not event.annotation or len(event.task) != len(event.annotation):
        raise Problem(422, "the event lacks its annotation or task; turn on Send payload for the webhook")
    layout, failure = Layout.read(event.project.label_config), None
    for annotation, task in zip(event.annotation, event.task, strict=True):
        try:
            await annotations.learn(layout, task, annotation)
        except Problem as problem:
            log.warning("Label Studio's annotation %d was not learned: status %d", annotation.id, problem.status)
            failure = problem
    if failure:
        raise failure
