"""What the stages of one fit share."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import size_of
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

    @property
    def factors(self) -> list[float]:
        """See `Fit`."""
        usual = self.bank.class_sizes
        ratios = (
            [
                size_of(box) / usual[label]
                for box, label in zip(sheet.boxes, sheet.labels, strict=True)
                if label in usual
            ]
            for sheet in self.checked
        )
        return [statistics.geometric_mean(own) for own in ratios if own]

    @cached_property
    def window_count(self) -> int:
        return sum(len(sheet.passes) for sheet in self.sheets)
