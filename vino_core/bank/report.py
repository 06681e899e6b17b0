"""How good a bank is, going by checked images that its fit had not seen. All at IoU 0.5 and the default threshold."""

from dataclasses import dataclass, field
from typing import Any, Self

from vino_core.data.boxes import Box


@dataclass(frozen=True)
class Accuracy:
    """A figure is None where there is too little to go by."""

    objects: int = 0
    f1: float | None = None
    precision: float | None = None
    recall: float | None = None
    miscount: float | None = None
    """The sum of |found - true| over images and labels, as a share of the objects."""
    intervals: dict[str, list[float]] = field(default_factory=dict)
    """Where each figure lies, with 90% confidence."""


@dataclass(frozen=True)
class Disagreement:
    """A place in a checked image where the bank, left to itself, says otherwise."""

    checked_id: str
    box: Box
    label_id: int | None
    """As it was checked; None where nothing was marked."""
    found_id: int | None
    confidence: float


@dataclass(frozen=True)
class Report:
    measured_images: int = 0
    overall: Accuracy = field(default_factory=Accuracy)
    labels: dict[int, Accuracy] = field(default_factory=dict)
    disagreements: list[Disagreement] = field(default_factory=list)
    """Surest first."""

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        labels = {int(label): Accuracy(**figures) for label, figures in values["labels"].items()}
        disagreements = [Disagreement(**item | {"box": tuple(item["box"])}) for item in values["disagreements"]]
        return cls(values["measured_images"], Accuracy(**values["overall"]), labels, disagreements)
