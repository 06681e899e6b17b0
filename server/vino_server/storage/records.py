"""A bank at one revision, and the stored form of its parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from vino_core.bank.examples import Entry, Example
from vino_core.data.boxes import Box
from vino_core.data.digests import digest_of

FORMAT = 1
# The quota counts vectors at these rates, so that it does not depend on the model.
EXAMPLE_BYTES = 32_000
SCENE_BYTES, SCENES_COUNTED = 720_000, 32


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Label(Stored):
    name: str
    threshold: float | None = None


class Head(Stored):
    format: int = FORMAT
    labels: dict[int, Label] = {}
    next_label_id: int = 0
    next_position: int = 0


class Record(Stored):
    format: int = FORMAT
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
        return Entry(self.id, self.example, self.label_id, self.negative)


class Summary(Stored):
    revision: str
    example_count: int
    label_count: int
    bytes: int


@dataclass(frozen=True)
class Draft:
    """An example on its way into a bank."""

    example: Example
    label: str | None
    negative: bool = False
    box: Box | None = None
    source: str | None = None


@dataclass(frozen=True, eq=False)
class Bank:
    name: str
    revision: str = ""
    """A random token; empty for a bank that does not exist."""
    head: Head = field(default_factory=Head)
    records: Mapping[str, Record] = field(default_factory=dict)
    """By id, in order of arrival."""

    @property
    def labels(self) -> dict[int, Label]:
        return self.head.labels

    @cached_property
    def label_ids(self) -> dict[str, int]:
        return {label.name: label_id for label_id, label in self.labels.items()}

    @cached_property
    def entries(self) -> list[Entry]:
        return [record.entry for record in self.records.values()]

    @cached_property
    def picture_bytes(self) -> dict[str, int]:
        records = self.records.values()
        return {
            view.picture: size for r in records for view, size in zip(r.example.views, r.picture_bytes, strict=True)
        }

    def summary(self) -> Summary:
        vectors = len(self.records) * EXAMPLE_BYTES + min(len(self.picture_bytes), SCENES_COUNTED) * SCENE_BYTES
        size = sum(self.picture_bytes.values()) + vectors
        return Summary(
            revision=self.revision, example_count=len(self.records), label_count=len(self.labels), bytes=size
        )
