"""From stored banks to replies."""

from collections import Counter

from pydantic import BaseModel
from starlette.responses import Response

from vino_client.replies import BankInfo, LabelInfo, Prompt
from vino_server.storage.records import Bank, Record


def respond(reply: BaseModel) -> Response:
    """Fields that were never set are left out."""
    return Response(reply.model_dump_json(exclude_unset=True, by_alias=True), media_type="application/json")


def prompt_of(record: Record, bank: Bank, odd: set[str] | None = None) -> Prompt:
    return Prompt(
        id=record.id,
        label=None if record.label_id is None else bank.labels[record.label_id].name,
        label_id=record.label_id,
        negative=record.negative,
        kind=record.example.kind,
        box=record.box,
        text=record.example.text or None,
        source=record.source,
        odd=None if odd is None else record.id in odd,
    )


def info_of(bank: Bank) -> BankInfo:
    counts = Counter((record.label_id, record.negative) for record in bank.records.values())
    labels = [
        LabelInfo(
            id=id, name=label.name, threshold=label.threshold, examples=counts[id, False], negatives=counts[id, True]
        )
        for id, label in bank.labels.items()
    ]
    return BankInfo(name=bank.name, labels=labels, **bank.summary().model_dump())
