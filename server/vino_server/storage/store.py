"""Every rule of storage: revisions, limits, and which pictures and vectors a bank keeps."""

import random
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from cachetools import LRUCache

from vino_core.data.digests import DIGEST_LENGTH
from vino_core.engine import Engine
from vino_core.stored.archive import FIT
from vino_core.stored.records import Bank, CheckedRecord, Head, LaterFormatError, Record, Summary
from vino_server.messages.problems import Problem, over_limit
from vino_server.settings import Settings
from vino_server.storage.backend import REVISION, Backend, Commit, Place, Table, unavailable

HEAD = "head"
CACHED_RECORDS = 50_000
FIT_KEY = "fit-key"
CHECKED = "checked:"
"""What the fields of checked images begin with."""
NOTHING: Mapping[str, bytes] = {}


class Store:
    """Its calls block, and are safe on any thread."""

    def __init__(self, backend: Backend, engine: Engine, settings: Settings) -> None:
        self.backend, self.engine, self.settings = backend, engine, settings
        self._prefix = f"{engine.fingerprint}:"
        self._banks: LRUCache[Place, Bank] = LRUCache(
            CACHED_RECORDS,
            lambda bank: min(
                len(bank.records) + len(bank.checked) + bank.checked_boxes.total() // 8 + 10, CACHED_RECORDS
            ),
        )
        self._lock = threading.Lock()

    def summaries(self, user: str) -> dict[str, Summary]:
        return {name: Summary.model_validate_json(data) for name, data in sorted(self.backend.summaries(user).items())}

    def read(self, place: Place) -> Bank:
        """The bank as it is now, which may be one that does not exist. An unchanged bank costs one small read."""
        revision = self.backend.get(place, "records", [REVISION]).get(REVISION, b"").decode()
        with self._lock:
            known = self._banks.get(place)
        if known and known.revision == revision:
            return known
        if not (fields := self.backend.records(place)):
            return Bank(place.bank)
        try:
            return self._remember(place, _parsed(place.bank, fields))
        except LaterFormatError as error:
            raise Problem(409, f"bank {place.bank} {error}") from None

    def existing(self, place: Place) -> Bank:
        bank = self.read(place)
        if not bank.revision:
            raise Problem(404, f"there is no bank {place.bank}; POST /banks/{place.bank}/prompts creates it")
        return bank

    def pictures(self, place: Place, digests: Sequence[str]) -> dict[str, bytes]:
        return self.backend.get(place, "pictures", digests)

    def derived(self, place: Place, keys: Sequence[str]) -> dict[str, bytes]:
        found = self.backend.get(place, "derived", [self._prefix + key for key in keys])
        return {field.removeprefix(self._prefix): value for field, value in found.items()}

    def keep_derived(self, place: Place, values: Mapping[str, bytes]) -> None:
        self.backend.keep_derived(place, {self._prefix + key: value for key, value in values.items()})

    def fit_other_than(self, place: Place, key: str) -> bytes | None:
        """The last finished fit, unless it is the one with that key. Then the call costs one small read."""
        stored = self.derived(place, [FIT_KEY]).get(FIT_KEY, key.encode())
        return None if stored.decode() == key else self.derived(place, [FIT]).get(FIT)

    def keep_fit(self, place: Place, key: str, fit: bytes) -> None:
        self.keep_derived(place, {FIT_KEY: key.encode(), FIT: fit})

    def update(
        self,
        place: Place,
        edit: Callable[[Bank], Bank],
        pictures: Callable[[str], bytes] = NOTHING.__getitem__,
        derived: Mapping[str, bytes] = NOTHING,
        even_if_empty: bool = False,
    ) -> Bank:
        """Apply `edit` by compare-and-set, again if another writer got there first. `pictures` gives the new ones.

        A bank that does not exist is created only if the edit puts something in it, or `even_if_empty`.
        """
        for _ in self._attempts():
            old = self.read(place)
            new = edit(old)
            if (new.head, new.records, new.checked) == (old.head, old.records, old.checked) and (
                old.revision or not even_if_empty
            ):
                return old
            head = new.head.model_copy(update={"format": new.format})
            new = replace(new, name=place.bank, revision=secrets.token_hex(8), head=head)
            self.check_limits(place, old, new)
            if self.backend.commit(place, self._commit(place, old, new, pictures, derived)):
                return self._remember(place, new)
        raise unavailable()

    def delete(self, place: Place) -> None:
        bank = self.existing(place)
        for _ in self._attempts():
            if not bank.revision or self.backend.commit(place, Commit(bank.revision, "", frees=True)):
                with self._lock:
                    self._banks.pop(place, None)
                return
            bank = self.read(place)
        raise unavailable()

    def check_limits(self, place: Place, old: Bank, new: Bank) -> None:
        """Only growth is refused, so a bank over a lowered limit can still be cut down."""
        limits, before, after = self.settings, old.summary(), new.summary()
        if after.example_count > max(limits.max_examples, before.example_count):
            raise over_limit("examples a bank", limits.max_examples, "max_examples", "delete some, or use another bank")
        if after.label_count > max(limits.max_labels, before.label_count):
            raise over_limit("labels a bank", limits.max_labels, "max_labels", "delete some, or use another bank")
        if after.checked_count > max(limits.max_checked_images, before.checked_count):
            raise over_limit("checked images a bank", limits.max_checked_images, "max_checked_images", "delete some")
        if new.checked_boxes.total() > max(limits.max_checked_boxes, old.checked_boxes.total()):
            raise over_limit(
                "checked boxes a bank", limits.max_checked_boxes, "max_checked_boxes", "delete some images"
            )
        if after.bytes > before.bytes or not old.revision:
            others = [summary for name, summary in self.summaries(place.user).items() if name != place.bank]
            if not old.revision and len(others) >= limits.max_banks:
                raise over_limit("banks a user", limits.max_banks, "max_banks", "delete one")
            if after.bytes + sum(summary.bytes for summary in others) > limits.max_user_bytes:
                raise over_limit("bytes a user", limits.max_user_bytes, "max_user_bytes", "delete examples or banks")

    def _commit(
        self, place: Place, old: Bank, new: Bank, pictures: Callable[[str], bytes], derived: Mapping[str, bytes]
    ) -> Commit:
        needed, kept = self.engine.needs(new.contents.entries), set(self.backend.fields(place, "derived"))
        wanted = {*needed, FIT, FIT_KEY}
        before, after = _fields(old), _fields(new)
        live = new.picture_bytes.keys() | {entry.example.key for entry in new.contents.entries}

        def is_stale(field: str) -> bool:
            """Another model's vectors stay for its replicas, but never outlive their example."""
            own = field.startswith(self._prefix)
            return field.removeprefix(self._prefix) not in wanted if own else field[-DIGEST_LENGTH:] not in live

        def puts() -> Iterator[tuple[Table, str, bytes]]:
            yield "records", HEAD, new.head.model_dump_json().encode()
            for field, record in after.items():
                if before.get(field) is not record:
                    yield "records", field, record.to_bytes()
            for digest in new.picture_bytes.keys() - old.picture_bytes.keys():
                yield "pictures", digest, pictures(digest)
            for key in derived.keys() & needed.keys():
                if self._prefix + key not in kept:
                    yield "derived", self._prefix + key, derived[key]

        deletes: list[tuple[Table, str]] = [("records", field) for field in before.keys() - after.keys()]
        deletes += [
            ("pictures", digest) for digest in self.backend.fields(place, "pictures") - new.picture_bytes.keys()
        ]
        deletes += [("derived", field) for field in kept if is_stale(field)]
        summary = new.summary()
        frees = summary.bytes < old.summary().bytes and new.picture_bytes.keys() <= old.picture_bytes.keys()
        return Commit(old.revision, new.revision, summary.model_dump_json().encode(), puts, deletes, frees)

    def _attempts(self) -> Iterator[None]:
        deadline = time.monotonic() + 4 * self.settings.store_timeout
        while time.monotonic() < deadline:
            yield
            time.sleep(random.uniform(0, 0.02))

    def _remember(self, place: Place, bank: Bank) -> Bank:
        with self._lock:
            self._banks[place] = bank
        return bank


def _fields(bank: Bank) -> dict[str, Record | CheckedRecord]:
    return {**bank.records, **{CHECKED + id: record for id, record in bank.checked.items()}}


def _parsed(name: str, fields: dict[str, bytes]) -> Bank:
    revision, head = fields.pop(REVISION).decode(), Head.model_validate_json(fields.pop(HEAD))
    parsed = [(CheckedRecord if f.startswith(CHECKED) else Record).model_validate_json(v) for f, v in fields.items()]
    parsed.sort(key=lambda record: record.position)
    records = {record.id: record for record in parsed if isinstance(record, Record)}
    return Bank(name, revision, head, records, {r.id: r for r in parsed if isinstance(r, CheckedRecord)})
