"""What a detection asks for, and what it returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vino_core.data.boxes import Box
from vino_core.data.masks import Mask

Quality = Literal["fast", "auto", "best"]


@dataclass(frozen=True)
class Options:
    quality: Quality = "auto"
    threshold: float | None = None
    """None means each label's own threshold, or else the model's."""
    label_thresholds: Mapping[int, float] = field(default_factory=dict)
    masks: bool = False
    max_detections: int = 1000
    label_ids: frozenset[int] | None = None
    """Keep only these, after all the bank's classes have competed."""
    region: Box | None = None


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, best first."""

    boxes: NDArray[np.float32]
    """N x 4, `[x1, y1, x2, y2]` in pixels."""
    scores: NDArray[np.float32]
    label_ids: NDArray[np.int64]
    masks: list[Mask] | None
    counts: dict[int, int]
    """Objects by label id, before `max_detections` cut the list."""
    truncated: bool

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[tuple[int, float, list[float]]]:
        return zip(self.label_ids.tolist(), self.scores.tolist(), self.boxes.tolist(), strict=True)
