"""What the server's replies say. The server builds them from these same classes."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field


class ProblemDocument(BaseModel):
    type: str
    title: str
    status: int
    detail: str


class LabelInfo(BaseModel):
    id: int
    name: str
    threshold: float | None
    examples: int
    negatives: int
    checked_boxes: int = Field(default=0, description="Its objects in checked images")


class Prompt(BaseModel):
    id: str
    label: str | None
    label_id: int | None
    negative: bool
    kind: Literal["box", "crop", "text"]
    box: tuple[float, float, float, float] | None
    text: str | None
    source: str | None
    odd: bool | None = Field(default=None, description="Looks unlike the rest of its class; null while that is unknown")


class BankSummary(BaseModel):
    name: str
    revision: str
    example_count: int
    label_count: int
    checked_count: int = 0
    bytes: int


class BankInfo(BankSummary):
    labels: list[LabelInfo]


class BankPage(BankInfo):
    examples: list[Prompt]
    next_cursor: str | None


class BankList(BaseModel):
    banks: list[BankSummary]
    next_cursor: str | None


class CheckedBox(BaseModel):
    label: str
    label_id: int
    box: tuple[float, float, float, float]


class CheckedImage(BaseModel):
    id: str
    width: int
    height: int
    region: tuple[float, float, float, float]
    boxes: list[CheckedBox]
    source: str | None
    unchecked_labels: list[str] = Field(default=[], description="Labels that the bank gained after this check")


class CheckedList(BaseModel):
    checked: list[CheckedImage]
    next_cursor: str | None


class Added(BaseModel):
    prompts: list[Prompt]
    checked: CheckedImage | None = Field(default=None, description="With complete=true, in place of prompts")
    bank: BankInfo


class RunLengths(BaseModel):
    size: list[int]
    counts: str

    def array(self) -> NDArray[np.bool_]:
        """Height x width, true on the object."""
        from pycocotools.mask import decode

        mask: NDArray[np.bool_] = decode(self.model_dump()).astype(bool)
        return mask


class Detection(BaseModel):
    label: str
    label_id: int
    score: float
    box: list[float]
    mask: RunLengths | None = None
    area: int | None = Field(default=None, description="With masks: the mask's pixels")
    length: float | None = Field(default=None, description="With masks: of the tightest rotated rectangle, in pixels")
    width: float | None = Field(default=None, description="With masks: that rectangle's shorter side")
    angle: float | None = Field(
        default=None, description="With masks: of the length, in degrees anticlockwise from the horizontal, -90 to 90"
    )
    outline: list[tuple[float, float]] | None = Field(
        default=None, description="In place of mask, where the client has read an image in windows"
    )


class Result(BaseModel):
    name: str
    width: int
    height: int
    counts: dict[str, int]
    truncated: bool
    doubt: float = Field(default=0, description="The expected number of mistakes")
    detections: list[Detection]


class Failure(BaseModel):
    name: str
    error: str


class Point(BaseModel):
    x: float
    y: float


class Prediction(Point):
    width: float
    height: float
    confidence: float
    label: str = Field(serialization_alias="class")
    class_id: int
    points: list[Point] | None = None


class RoboflowResult(BaseModel):
    """What supervision's `Detections.from_inference` reads."""

    name: str
    image: dict[str, int]
    counts: dict[str, int]
    truncated: bool
    doubt: float = Field(default=0, description="The expected number of mistakes")
    predictions: list[Prediction]


class Found(BaseModel):
    model: str
    revision: str | None
    threshold: float
    provisional: bool = Field(default=False, description="The fit of this revision was not ready, and was not used")
    label_thresholds: dict[str, float] = Field(
        default={}, description="Labels' own thresholds, where they were applied"
    )
    results: list[Result | RoboflowResult | Failure]
    image: dict[str, int] | None = Field(
        default=None, description="With format=roboflow and one image, as in its result"
    )
    predictions: list[Prediction] | None = Field(default=None, description="With format=roboflow and one image")


class Accuracy(BaseModel):
    """At IoU 0.5 and the default threshold, on checked images that were left out of the fit. Null with too few."""

    objects: int = Field(description="How many true objects the figures rest on")
    f1: float | None
    precision: float | None
    recall: float | None
    miscount: float | None = Field(
        description="The sum of |found - true| over images and labels, as a share of the objects"
    )
    intervals: dict[str, tuple[float, float]] = Field(description="Where each figure lies, with 90% confidence")


class LabelAccuracy(Accuracy):
    id: int
    name: str


class Disagreement(BaseModel):
    """A place in a checked image where the bank, left to itself, says otherwise."""

    checked_id: str
    source: str | None
    box: tuple[float, float, float, float]
    label: str | None = Field(description="As it was checked; null where nothing was marked")
    found: str | None = Field(description="What the bank finds there; null for nothing")
    confidence: float = Field(description="How sure the bank is, 0..1")


class Report(Accuracy):
    revision: str
    checked_images: int
    measured_images: int = Field(description="The sample of them that the figures rest on")
    labels: list[LabelAccuracy]
    disagreements: list[Disagreement]
