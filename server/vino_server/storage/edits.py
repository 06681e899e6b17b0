"""The changes that can be made to a bank, as pure functions. Each gives the same bank if it is applied twice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from vino_server.messages.problems import Problem
from vino_server.storage.records import Bank, Draft, Label, Record


def with_examples(bank: Bank, drafts: Sequence[Draft], picture_bytes: Mapping[str, int]) -> tuple[Bank, list[Record]]:
    """Also returns each draft's record. An example sent again with the other polarity is replaced."""
    labels, label_ids, records = dict(bank.labels), dict(bank.label_ids), dict(bank.records)
    next_label_id, position, ids = bank.head.next_label_id, bank.head.next_position, []
    for draft in drafts:
        if draft.label is not None and draft.label not in label_ids:
            label_ids[draft.label], labels[next_label_id] = next_label_id, Label(name=draft.label)
            next_label_id += 1
        record = Record(
            position=position,
            label_id=None if draft.label is None else label_ids[draft.label],
            negative=draft.negative,
            example=draft.example,
            picture_bytes=tuple(picture_bytes[view.picture] for view in draft.example.views),
            box=draft.box,
            source=draft.source,
        )
        ids.append(record.id)
        if record.id not in records or records[record.id].negative != record.negative:
            records.pop(record.id, None)
            records[record.id] = record
            position += 1
    head = bank.head.model_copy(update={"labels": labels, "next_label_id": next_label_id, "next_position": position})
    return replace(bank, head=head, records=records), [records[id] for id in ids]


def without_examples(bank: Bank, unwanted: Callable[[Record], bool]) -> Bank:
    """A label goes with its last example. Its id is never used again."""
    records = {id: record for id, record in bank.records.items() if not unwanted(record)}
    used = {record.label_id for record in records.values()}
    labels = {label_id: label for label_id, label in bank.labels.items() if label_id in used}
    return replace(bank, head=bank.head.model_copy(update={"labels": labels}), records=records)


def with_label(bank: Bank, label_id: int, changes: Mapping[str, object]) -> Bank:
    label = label_of(bank, label_id).model_copy(update=changes)
    if bank.label_ids.get(label.name, label_id) != label_id:
        raise Problem(409, f"label {bank.label_ids[label.name]} of this bank has that name; choose another")
    return replace(bank, head=bank.head.model_copy(update={"labels": bank.labels | {label_id: label}}))


def merged(bank: Bank, other: Bank) -> Bank:
    """Labels are matched by name, and the bank's own thresholds win."""
    names: dict[int | None, str] = {label_id: label.name for label_id, label in other.labels.items()}
    drafts = [Draft(r.example, names.get(r.label_id), r.negative, r.box, r.source) for r in other.records.values()]
    result, _ = with_examples(bank, drafts, other.picture_bytes)
    new = {result.label_ids[label.name]: label for label in other.labels.values() if label.name not in bank.label_ids}
    return replace(result, head=result.head.model_copy(update={"labels": result.labels | new}))


def label_of(bank: Bank, label_id: int) -> Label:
    if label_id not in bank.labels:
        raise Problem(404, f"bank {bank.name} has no label with that id; GET /banks/{bank.name} lists them")
    return bank.labels[label_id]


def record_of(bank: Bank, id: str) -> Record:
    if id not in bank.records:
        raise Problem(404, f"bank {bank.name} has no example with that id; GET /banks/{bank.name} lists them")
    return bank.records[id]
