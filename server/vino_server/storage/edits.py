"""The changes that only a server makes, as pure functions. Each gives the same bank if it is applied twice."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import groupby

from vino_core.stored.additions import relabelled, with_checked, with_examples, with_labels, without_unused_labels
from vino_core.stored.records import Bank, CheckedDraft, CheckedRecord, Draft, Label, Record
from vino_server.messages.problems import Problem


def without_examples(bank: Bank, unwanted: Callable[[Record], bool]) -> Bank:
    return without_unused_labels(replace(bank, records={id: r for id, r in bank.records.items() if not unwanted(r)}))


def without_checked(bank: Bank, unwanted: Callable[[CheckedRecord], bool]) -> Bank:
    return without_unused_labels(replace(bank, checked={id: r for id, r in bank.checked.items() if not unwanted(r)}))


def without(bank: Bank, unwanted: Callable[[Record | CheckedRecord], bool]) -> Bank:
    return without_checked(without_examples(bank, unwanted), unwanted)


def without_label(bank: Bank, label_id: int) -> Bank:
    """Its boxes in checked images become background."""
    checked = {
        id: record.model_validate(dict(record) | {"image": record.image.keeping(lambda _, label: label != label_id)})
        for id, record in bank.checked.items()
        if label_id in record.image.label_ids
    }
    return without_examples(
        replace(bank, checked={**bank.checked, **checked}), lambda record: record.label_id == label_id
    )


def with_label(bank: Bank, label_id: int, changes: Mapping[str, object]) -> Bank:
    label = label_of(bank, label_id).model_copy(update=changes)
    if bank.label_ids.get(label.name, label_id) != label_id:
        raise Problem(409, f"label {bank.label_ids[label.name]} of this bank has that name; choose another")
    return relabelled(bank, bank.labels | {label_id: label})


def with_labels_joined(bank: Bank, label_id: int, into: int) -> Bank:
    """Negatives of either label that lie on an object of the other go: they only told the two apart."""
    label_of(bank, label_id)
    label_of(bank, into)
    if label_id == into:
        raise Problem(422, "into: a label cannot be merged with itself; give another label's id")

    def moved(record: Record) -> Record:
        return record.model_validate(dict(record) | {"label_id": into}) if record.label_id == label_id else record

    def joined(record: CheckedRecord) -> CheckedRecord:
        """An image that spoke of the label now speaks of `into`, unless it would then speak of a third as well."""
        ids, known = tuple(into if id == label_id else id for id in record.image.label_ids), record.image.labels_known
        if label_id < known <= into and not any(known <= id < into for id in bank.labels):
            known = into + 1
        image = replace(record.image, label_ids=ids, labels_known=known)
        return record.model_validate(dict(record) | {"image": image})

    records = [moved(record) for record in bank.records.values()]
    objects = [record.entry for record in records if record.label_id == into and not record.negative]
    checked = {id: joined(record) for id, record in bank.checked.items()}
    kept = [r for r in records if not (r.negative and r.label_id == into and any(o.replaces(r.entry) for o in objects))]
    latest = sorted({record.id: record for record in kept}.values(), key=lambda record: record.position)
    return without_unused_labels(replace(bank, records={record.id: record for record in latest}, checked=checked))


def merged(bank: Bank, other: Bank) -> Bank:
    """Labels are matched by name, and the bank's own thresholds win."""
    names: dict[int | None, str] = {label_id: label.name for label_id, label in other.labels.items()}
    result = with_labels(bank, list(names.values()))
    new = {result.label_ids[label.name]: label for label in other.labels.values() if label.name not in bank.label_ids}
    for _, run in groupby(other.arrivals, type):
        drafts = []
        for r in run:
            if isinstance(r, Record):
                drafts.append(Draft(r.example, names.get(r.label_id), r.negative, r.box, r.source))
                continue
            known = {label.name for id, label in other.labels.items() if id < r.image.labels_known}
            draft = CheckedDraft(r.image, [names[id] for id in r.image.label_ids], r.source, r.owner, known)
            result, _ = with_checked(result, draft, other.picture_bytes)
        if drafts:
            result, _ = with_examples(result, drafts, other.picture_bytes)
    return without_unused_labels(relabelled(result, result.labels | new))


def label_of(bank: Bank, label_id: int) -> Label:
    if label_id not in bank.labels:
        raise Problem(404, f"bank {bank.name} has no label with that id; GET /banks/{bank.name} lists them")
    return bank.labels[label_id]


def record_of(bank: Bank, id: str) -> Record:
    if id not in bank.records:
        raise Problem(404, f"bank {bank.name} has no example with that id; GET /banks/{bank.name} lists them")
    return bank.records[id]


def checked_of(bank: Bank, id: str) -> CheckedRecord:
    if id not in bank.checked:
        raise Problem(
            404, f"bank {bank.name} has no checked image with that id; GET /banks/{bank.name}/checked lists them"
        )
    return bank.checked[id]
