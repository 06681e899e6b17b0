"""Adding to a bank, as pure functions. Each gives the same bank if it is applied twice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vino_core.stored.records import Bank, CheckedDraft, CheckedRecord, Draft, Label, Record


def with_examples(bank: Bank, drafts: Sequence[Draft], picture_bytes: Mapping[str, int]) -> tuple[Bank, list[Record]]:
    """Also returns each draft's record. The drafts replace earlier marks on their objects, but not each other."""
    bank = with_labels(bank, [draft.label for draft in drafts if draft.label is not None])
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
    bank = with_labels(bank, draft.labels)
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


def with_labels(bank: Bank, names: Sequence[str]) -> Bank:
    new = dict(
        enumerate((name for name in dict.fromkeys(names) if name not in bank.label_ids), bank.head.next_label_id)
    )
    labels = bank.labels | {label_id: Label(name=name) for label_id, name in new.items()}
    head = bank.head.model_copy(update={"labels": labels, "next_label_id": bank.head.next_label_id + len(new)})
    return replace(bank, head=head) if new else bank


def without_unused_labels(bank: Bank) -> Bank:
    """A label goes with its last example or checked box. The bank does not give its id out again."""
    used = {record.label_id for record in bank.records.values()} | bank.checked_boxes.keys()
    return relabelled(bank, {label_id: label for label_id, label in bank.labels.items() if label_id in used})


def relabelled(bank: Bank, labels: dict[int, Label]) -> Bank:
    return replace(bank, head=bank.head.model_copy(update={"labels": labels}))
