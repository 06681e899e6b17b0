import statistics
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field

from vino_client.replies import Result
from vino_server.api.dependencies import BankPlace, Parts
from vino_server.label_studio.images import check_access, fetched
from vino_server.label_studio.layout import Layout
from vino_server.messages.fields import DetectFields
from vino_server.messages.forms import request_body
from vino_server.messages.problems import Problem
from vino_server.services.wiring import Services
from vino_server.storage import edits
from vino_server.storage.backend import Place
from vino_server.storage.records import Bank


async def _allowed(request: Request, parts: Parts) -> None:
    check_access(parts.settings, request.user)


router = APIRouter(prefix="/label-studio/{name}", tags=["Label Studio"], dependencies=[Depends(_allowed)])


class Task(BaseModel):
    data: dict[str, Any]


class Annotation(BaseModel):
    id: int
    result: list[dict[str, Any]] = []
    was_cancelled: bool = False

    @property
    def source(self) -> str:
        return f"label-studio:annotation:{self.id}"


class Project(BaseModel):
    label_config: str = ""


class Setup(BaseModel):
    label_config: str = Field(alias="schema")


class Predict(BaseModel):
    tasks: Annotated[list[Task], Field(max_length=1000)]
    label_config: str


class Event(BaseModel):
    action: str
    project: Project = Project()
    task: Task | None = None
    annotation: Annotation | None = None
    annotations: list[Annotation] = []


def _version(parts: Services, revision: str | None) -> str:
    """Label Studio skips tasks that it has predicted with the same version, so the revision is part of it."""
    return f"{parts.engine.weights_id}-{revision or 'empty'}"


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
    async with parts.forms.read(request, Predict) as fields:
        layout = Layout.read(fields.label_config)
    bank = await parts.banks.call(parts.store.read, place)
    return {"results": [await _prediction(parts, place, bank, layout, task) for task in fields.tasks]}


async def _prediction(parts: Services, place: Place, bank: Bank, layout: Layout, task: Task) -> dict[str, Any]:
    if not bank.revision:
        return {"result": [], "score": 0, "model_version": _version(parts, None)}
    async with fetched(parts.settings, task.data.get(layout.field)) as upload:
        found = await parts.detecting.detect(place.user, DetectFields(image=[upload], bank=place.bank), cached=True)
    regions = [region for result in found.results if isinstance(result, Result) for region in layout.regions(result)]
    score = statistics.fmean([region["score"] for region in regions] or [0])
    return {"result": regions, "score": score, "model_version": _version(parts, found.revision)}


@router.post("/webhook", status_code=201, openapi_extra=request_body(Event, False))
async def webhook(request: Request, place: BankPlace, parts: Parts) -> dict[str, str]:
    """An annotation's boxes become examples, and follow it when it is changed or deleted."""
    async with parts.forms.read(request, Event) as event:
        annotations = [event.annotation] if event.annotation else event.annotations
    # Label Studio hangs up after a second, and never sends an event again.
    with anyio.CancelScope(shield=True):
        if event.action in ("ANNOTATION_DELETED", "ANNOTATIONS_DELETED"):
            await _forget(parts, place, {annotation.source for annotation in annotations})
        elif event.action in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED"):
            if not event.annotation or not event.task:
                raise Problem(422, "the event lacks its annotation or task; turn on Send payload for the webhook")
            await _learn(parts, place, Layout.read(event.project.label_config), event.task, event.annotation)
    return {"status": "ok"}


async def _learn(parts: Services, place: Place, layout: Layout, task: Task, annotation: Annotation) -> None:
    async with fetched(parts.settings, task.data.get(layout.field)) as upload:
        marks = (
            []
            if annotation.was_cancelled
            else layout.marks(annotation.result, *await parts.intake.size(place.user, upload))
        )
        if not marks:
            return await _forget(parts, place, {annotation.source})
        lesson = await parts.teaching.from_marks(place.user, upload, marks, annotation.source)
    await parts.teaching.teach(place, lesson, replacing=annotation.source)
    return None


async def _forget(parts: Services, place: Place, sources: set[str]) -> None:
    await parts.banks.update(place, lambda bank: edits.without_examples(bank, lambda record: record.source in sources))
