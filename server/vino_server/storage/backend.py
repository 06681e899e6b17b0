"""What a back end must do: keep three tables of bytes for each bank, and change them all or not at all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from vino_server.messages.problems import Problem

Table = Literal["records", "pictures", "derived"]
TABLES: tuple[Table, ...] = ("records", "pictures", "derived")
REVISION = "revision"
"""The field of `records` that commits compare and set."""


@dataclass(frozen=True)
class Place:
    user: str
    bank: str


@dataclass(frozen=True)
class Commit:
    expected: str
    """The revision that the change was made from; empty if there was no bank."""
    revision: str
    """Empty to delete the bank."""
    summary: bytes = b""
    puts: Callable[[], Iterable[tuple[Table, str, bytes]]] = tuple
    deletes: Sequence[tuple[Table, str]] = ()
    frees: bool = False
    """It makes the bank smaller and brings no picture, so it must go through in a full store."""


class Backend(Protocol):
    """Failures are raised as `unavailable()` or `full()`."""

    def ping(self) -> None: ...

    def summaries(self, user: str) -> dict[str, bytes]: ...

    def records(self, place: Place) -> dict[str, bytes]:
        """The whole table, at one moment."""

    def fields(self, place: Place, table: Table) -> list[str]: ...

    def get(self, place: Place, table: Table, fields: Sequence[str]) -> dict[str, bytes]:
        """Missing fields are left out."""

    def commit(self, place: Place, commit: Commit) -> bool:
        """Durable once it returns true. False if the bank is not at the expected revision.

        One that fails may leave pictures and vectors that no record names, for the next to delete.
        """

    def keep_derived(self, place: Place, values: dict[str, bytes]) -> None:
        """Add to `derived` without a new revision, unless the bank is gone."""

    def lease(self, place: Place, name: str, holder: str, seconds: float) -> bool:
        """Take or renew a lock that lapses by itself. Zero seconds gives it up."""

    def close(self) -> None: ...


def unavailable() -> Problem:
    return Problem(503, "the store does not answer; try again, which is safe for writes too", retry_after=2)


def full() -> Problem:
    return Problem(507, "the store is full; delete examples or banks, or give it more room")
