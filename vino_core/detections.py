"""What a detection asks for, and what it returns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from shapely import Polygon

from vino_core.data.boxes import Box
from vino_core.data.masks import Mask, Measures
from vino_core.errors import InputError

if TYPE_CHECKING:
    import supervision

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
    object_size: float | None = None
    """The side of the bank's usual object in this image, in pixels. None lets the search find it."""
    polygon: Polygon | None = None
    """Keep only the objects in this part of `region`."""

    def __post_init__(self) -> None:
        if self.quality not in get_args(Quality):
            raise InputError(f"quality {self.quality!r} is unknown; expected 'fast', 'auto' or 'best'")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold {self.threshold} is not a score; expected 0 to 1")
        if self.object_size is not None and not 1 <= self.object_size < math.inf:
            raise InputError(f"object_size {self.object_size} is not a size; expected an object's side in pixels")
        if self.max_detections < 0:
            raise InputError(f"max_detections {self.max_detections} is negative; expected a count")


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
    doubt: float
    """The expected number of false and missed objects."""
    names: Sequence[str] = ()
    """Indexed by label id."""

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[tuple[int, float, list[float]]]:
        return zip(self.label_ids.tolist(), self.scores.tolist(), self.boxes.tolist(), strict=True)

    def to_supervision(self) -> "supervision.Detections":
        """Its `data` has `class_name` and, with masks, their measures."""
        import supervision

        found = supervision.Detections(self.boxes, confidence=self.scores, class_id=self.label_ids)
        found["class_name"] = np.array([self.names[id] for id in self.label_ids], str)
        if self.masks:
            size = self.masks[0].height, self.masks[0].width
            rles = [dict(mask.rle()) for mask in self.masks]
            edges = np.array([mask.pixel_box for mask in self.masks]) - [0, 0, 1, 1]
            found.mask = supervision.CompactMask.from_coco_rle(rles, edges, size)
            for name, values in zip(Measures._fields, np.transpose([m.measures() for m in self.masks]), strict=True):
                found[name] = values
        return found
