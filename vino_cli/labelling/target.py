"""What a run's labels are written into."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from vino_client.finder import Outcome
from vino_core.errors import InputError

Outcomes = Callable[[], Iterator[tuple[Path, Outcome]]]


class Target(ABC):
    """It may hold earlier runs' labels, which a person may have edited since."""

    def __init__(self, path: Path, masks: bool) -> None:
        self.path, self.masks = path, masks
        self.names: dict[int, str] = {}
        """Of its classes, by number."""

    @abstractmethod
    def has(self, photo: Path) -> bool: ...

    @abstractmethod
    def write(self, outcomes: Outcomes) -> None:
        """Those of the photos that it does not have."""

    def expect(self, labels: Mapping[int, str]) -> None:
        """Class numbers are the bank's label ids, so old and new labels agree only if the names do."""
        numbers = {name: number for number, name in self.names.items()}
        for id, name in labels.items():
            if self.names.get(id, name) != name or numbers.get(name, id) != id:
                there = f"{self.names[id]!r}" if id in self.names else f"unused, and {name!r} is {numbers[name]}"
                raise InputError(
                    f"class {id} is {name!r} in the bank, but in {self.path} it is {there}; "
                    "rename one of them, or name another --out"
                )
        self.names |= labels
