from dataclasses import asdict

from fastapi import APIRouter, Response

from vino_client.replies import Disagreement, LabelAccuracy, Report
from vino_core.bank.report import Accuracy
from vino_server.api.dependencies import BankPlace, Parts
from vino_server.api.replies import respond

router = APIRouter(prefix="/banks", tags=["checked images"])
WAIT_SECONDS = 4
"""Enough for a light fit."""


@router.get("/{name}/report", response_model=Report)
async def report(place: BankPlace, parts: Parts) -> Response:
    """How good the bank is. Until this revision is fitted, the answer is 503 with the fit's progress."""
    ready = await parts.fitting.fitted(place, WAIT_SECONDS)
    bank, measured = ready.bank, ready.fit.report
    names: dict[int | None, str] = {id: label.name for id, label in bank.labels.items()}
    records = {record.image.id: record for record in bank.checked.values()}
    labels = [
        LabelAccuracy(id=id, name=label.name, **asdict(measured.labels.get(id, Accuracy())))
        for id, label in bank.labels.items()
    ]
    disagreements = [
        Disagreement(
            checked_id=records[item.checked_id].id,
            source=records[item.checked_id].source,
            box=item.box,
            label=names.get(item.label_id),
            found=names.get(item.found_id),
            confidence=item.confidence,
        )
        for item in measured.disagreements
    ]
    return respond(
        Report(
            revision=bank.revision,
            checked_images=len(bank.contents.checked),
            measured_images=measured.measured_images,
            **asdict(measured.overall),
            labels=labels,
            disagreements=disagreements,
        )
    )
