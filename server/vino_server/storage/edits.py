"""The changes that can be made to a bank, as pure functions. Each gives the same bank if it is applied twice."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from vino_server.messages.problems import Problem
from vino_server.storage.records import Bank, CheckedDraft, CheckedRecord, Draft, Label, Record


def with_examples(bank: Bank, drafts: Sequence[Draft], picture_bytes: Mapping[str, int]) -> tuple[Bank, list[Record]]:
    """Also returns each draft's record. The drafts replace earlier marks on their objects, but not each other."""
    bank = _with_labels(bank, [draft.label for draft in drafts if draft.label is not None])
    records, position, ids = dict(bank.records), bank.head.next_position, []
    checked_at = {record.image.scene: record.position for record in bank.checked.values()}
    in_scene = defaultdict(list)
    for draft in drafts:
        record = Record(
            position=position,
            label_id=None if draft.label is None else bank.label_ids[draft.label],
            negative=draft.negative,
            example=draft.example,
            picture_bytes=tuple(picture_bytes[view.picture] for view in draft.example.views),
            box=draft.box,
            source=draft.source,
        )
        ids.append(record.id)
        in_scene[record.entry.scene].append(record.entry)
        old = records.get(record.id)
        if not old or old.negative != record.negative or old.position < checked_at.get(record.entry.scene, 0):
            records.pop(record.id, None)
            records[record.id] = record
            position += 1
    bank, sent = replace(bank, head=bank.head.model_copy(update={"next_position": position}), records=records), set(ids)

    def is_replaced(old: Record) -> bool:
        return old.id not in sent and any(new.replaces(old.entry) for new in in_scene.get(old.entry.scene, ()))

    return replace(bank, records={id: r for id, r in records.items() if not is_replaced(r)}), [
        records[id] for id in ids
    ]


def with_checked(bank: Bank, draft: CheckedDraft, picture_bytes: Mapping[str, int]) -> tuple[Bank, CheckedRecord]:
    """It replaces its owner's earlier checks of the same part of the same picture."""
    bank = _with_labels(bank, draft.labels)
    unknown = [id for id, label in bank.labels.items() if draft.known is not None and label.name not in draft.known]
    label_ids = tuple(bank.label_ids[name] for name in draft.labels)
    image = replace(draft.image, label_ids=label_ids, labels_known=min(unknown, default=bank.head.next_label_id))
    record = CheckedRecord(
        position=bank.head.next_position,
        image=image,
        picture_bytes=picture_bytes[image.picture],
        source=draft.source,
        owner=draft.owner,
    )
    if (old := bank.checked.get(record.id)) and old.image == image:
        later = [r.entry if isinstance(r, Record) else r.image for r in bank.arrivals if r.position > old.position]
        if all(item.scene != image.scene for item in later):
            return bank, old
    checked = {id: r for id, r in bank.checked.items() if not (r.owner == draft.owner and image.replaces(r.image))}
    head = bank.head.model_copy(update={"next_position": record.position + 1})
    return replace(bank, head=head, checked=checked | {record.id: record}), record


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
    return _relabelled(bank, bank.labels | {label_id: label})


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
    result = _with_labels(bank, list(names.values()))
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
    return without_unused_labels(_relabelled(result, result.labels | new))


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


def _with_labels(bank: Bank, names: Sequence[str]) -> Bank:
    new = dict(
        enumerate((name for name in dict.fromkeys(names) if name not in bank.label_ids), bank.head.next_label_id)
    )
    labels = bank.labels | {label_id: Label(name=name) for label_id, name in new.items()}
    head = bank.head.model_copy(update={"labels": labels, "next_label_id": bank.head.next_label_id + len(new)})
    return replace(bank, head=head) if new else bank


def without_unused_labels(bank: Bank) -> Bank:
    """A label goes with its last example or checked box. The bank does not give its id out again."""
    used = {record.label_id for record in bank.records.values()} | bank.checked_boxes.keys()
    return _relabelled(bank, {label_id: label for label_id, label in bank.labels.items() if label_id in used})


def _relabelled(bank: Bank, labels: dict[int, Label]) -> Bank:
    return replace(bank, head=bank.head.model_copy(update={"labels": labels}))
