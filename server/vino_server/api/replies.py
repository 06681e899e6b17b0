"""From stored banks to replies."""

from collections import Counter

from pydantic import BaseModel
from starlette.responses import Response

from vino_client.replies import BankInfo, CheckedBox, CheckedImage, LabelInfo, Prompt
from vino_core.stored.records import Bank, CheckedRecord, Record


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


def checked_image_of(record: CheckedRecord, bank: Bank) -> CheckedImage:
    image = record.image
    rows = zip(image.boxes, image.label_ids, strict=True)
    boxes = [CheckedBox(label=bank.labels[id].name, label_id=id, box=box) for box, id in rows]
    return CheckedImage(
        id=record.id,
        width=image.width,
        height=image.height,
        region=image.region,
        boxes=boxes,
        source=record.source,
        unchecked_labels=[label.name for id, label in bank.labels.items() if id >= image.labels_known],
    )


def info_of(bank: Bank) -> BankInfo:
    counts = Counter((record.label_id, record.negative) for record in bank.records.values())
    labels = [
        LabelInfo(
            id=id,
            name=label.name,
            threshold=label.threshold,
            examples=counts[id, False],
            negatives=counts[id, True],
            checked_boxes=bank.checked_boxes[id],
        )
        for id, label in bank.labels.items()
    ]
    return BankInfo(name=bank.name, labels=labels, **bank.summary().model_dump())
