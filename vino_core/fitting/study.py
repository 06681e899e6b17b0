"""What the stages of one fit share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from vino_core.bank.prepared import PreparedBank
from vino_core.fitting.sample import Sheet
from vino_core.fitting.windows import Seen
from vino_core.modeling.weights import Weights

FOLDS = 3


@dataclass
class Progress:
    done: float = 0
    """0..1. Any thread may read it."""

    def advance(self, share: float) -> None:
        self.done = min(self.done + share, 0.99)


@dataclass(frozen=True, eq=False)
class Study:
    weights: Weights
    bank: PreparedBank
    sheets: Sequence[Sheet]
    pictures: Mapping[str, bytes]
    progress: Progress
    windows: dict[Sheet, list[Seen]] = field(default_factory=dict)
    """Of the sheets that have been looked through."""

    @cached_property
    def checked(self) -> list[Sheet]:
        return [sheet for sheet in self.sheets if sheet.checked]

    @cached_property
    def folds(self) -> dict[str, int]:
        """By scene."""
        return {scene: index % FOLDS for index, scene in enumerate(dict.fromkeys(sheet.scene for sheet in self.sheets))}

    @cached_property
    def window_count(self) -> int:
        return sum(len(sheet.passes) for sheet in self.sheets)
