"""A bank at one revision, and the stored form of its parts."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from vino_core.bank.checked import Checked
from vino_core.bank.contents import MOST_A_CLASS, Contents
from vino_core.bank.examples import Entry, Example
from vino_core.data.boxes import Box
from vino_core.data.digests import digest_of

FORMAT = 2
"""The latest. It adds checked images; a bank that has none is still written in format 1."""
# The quota counts vectors at these rates, so that it does not depend on the model.
EXAMPLE_BYTES, CHECKED_BOX_BYTES = 32_000, 100
LIGHT_FIT_BYTES, FULL_FIT_BYTES = 2_000_000, 4_000_000
SCENE_BYTES, SCENES_COUNTED = 720_000, 32


class LaterFormatError(Exception):
    """Not a ValueError, so that it ends validation before a later format's other fields can fail it."""


def _readable(version: int) -> int:
    if version > FORMAT:
        raise LaterFormatError(
            f"is in format {version}, from a later VINO, and this one reads up to {FORMAT}; upgrade it"
        )
    return version


Format = Annotated[int, AfterValidator(_readable)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Label(Stored):
    name: str
    threshold: float | None = None


class Head(Stored):
    format: Format = 1
    labels: dict[int, Label] = {}
    next_label_id: int = 0
    next_position: int = 0


class Record(Stored):
    format: Format = 1
    position: int
    label_id: int | None
    negative: bool
    example: Example
    picture_bytes: tuple[int, ...]
    """The size of each view's picture."""
    box: Box | None
    """As the user gave it, in the pixels of their image."""
    source: str | None

    @cached_property
    def id(self) -> str:
        """A hash of the content, so that a write sent twice adds nothing."""
        return digest_of(f"{self.example.key} {self.label_id}".encode())[:20]

    @cached_property
    def entry(self) -> Entry:
        return Entry(self.id, self.example, self.label_id, self.negative, self.box)

    def to_bytes(self) -> bytes:
        """A marked example's views are whole pictures, so they have no window to store."""
        return self.model_dump_json(exclude={"example": {"views": {"__all__": {"window"}}}}).encode()


class CheckedRecord(Stored):
    format: Format = 2
    position: int
    image: Checked
    picture_bytes: int
    source: str | None
    owner: str | None = None
    """Checks with different owners are all kept, so that each can be withdrawn alone. The latest is in force."""

    @cached_property
    def id(self) -> str:
        return self.image.id if self.owner is None else digest_of(ascii((self.image.id, self.owner)).encode())[:20]

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()


class Summary(Stored):
    revision: str
    example_count: int
    label_count: int
    checked_count: int = 0
    bytes: int


@dataclass(frozen=True)
class Draft:
    """An example on its way into a bank."""

    example: Example
    label: str | None
    negative: bool = False
    box: Box | None = None
    source: str | None = None


@dataclass(frozen=True)
class CheckedDraft:
    """A checked image on its way into a bank."""

    image: Checked
    labels: Sequence[str]
    """Of each box."""
    source: str | None = None
    owner: str | None = None
    known: Collection[str] | None = None
    """The labels that it speaks of. None is all that the bank has."""


@dataclass(frozen=True, eq=False)
class Bank:
    name: str
    revision: str = ""
    """A random token; empty for a bank that does not exist."""
    head: Head = field(default_factory=Head)
    records: Mapping[str, Record] = field(default_factory=dict)
    checked: Mapping[str, CheckedRecord] = field(default_factory=dict)
    """Both by id, in order of arrival."""

    @property
    def format(self) -> int:
        return 2 if self.checked else 1

    @property
    def arrivals(self) -> list[Record | CheckedRecord]:
        both: list[Record | CheckedRecord] = [*self.records.values(), *self.checked.values()]
        return sorted(both, key=lambda record: record.position)

    @cached_property
    def checked_boxes(self) -> Counter[int]:
        """How many the checked images hold, by label id."""
        return Counter(chain.from_iterable(record.image.label_ids for record in self.checked.values()))

    @property
    def labels(self) -> dict[int, Label]:
        return self.head.labels

    @cached_property
    def label_ids(self) -> dict[str, int]:
        return {label.name: label_id for label_id, label in self.labels.items()}

    @property
    def thresholds(self) -> dict[int, float]:
        """Of the labels that have their own."""
        return {id: label.threshold for id, label in self.labels.items() if label.threshold is not None}

    @cached_property
    def names(self) -> list[str]:
        """Indexed by label id. A deleted label leaves a placeholder."""
        return [self.labels[id].name if id in self.labels else f"unused-{id}" for id in range(self.head.next_label_id)]

    @cached_property
    def contents(self) -> Contents:
        return Contents.of([r.entry if isinstance(r, Record) else r.image for r in self.arrivals])

    @cached_property
    def picture_bytes(self) -> dict[str, int]:
        records = self.records.values()
        views = {v.picture: size for r in records for v, size in zip(r.example.views, r.picture_bytes, strict=True)}
        return views | {record.image.picture: record.picture_bytes for record in self.checked.values()}

    def summary(self) -> Summary:
        examples = len(self.records) + sum(min(count, MOST_A_CLASS) for count in self.checked_boxes.values())
        vectors = examples * EXAMPLE_BYTES + min(len(self.picture_bytes), SCENES_COUNTED) * SCENE_BYTES
        vectors += FULL_FIT_BYTES if self.checked else LIGHT_FIT_BYTES * bool(self.records)
        return Summary(
            revision=self.revision,
            example_count=len(self.records),
            label_count=len(self.labels),
            checked_count=len(self.checked),
            bytes=sum(self.picture_bytes.values()) + vectors + self.checked_boxes.total() * CHECKED_BOX_BYTES,
        )
