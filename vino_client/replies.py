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
    bytes: int


class BankInfo(BankSummary):
    labels: list[LabelInfo]


class BankPage(BankInfo):
    examples: list[Prompt]
    next_cursor: str | None


class BankList(BaseModel):
    banks: list[BankSummary]
    next_cursor: str | None


class Added(BaseModel):
    prompts: list[Prompt]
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


class Result(BaseModel):
    name: str
    width: int
    height: int
    counts: dict[str, int]
    truncated: bool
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
    predictions: list[Prediction]


class Found(BaseModel):
    model: str
    revision: str | None
    threshold: float
    label_thresholds: dict[str, float] = Field(
        default={}, description="Labels' own thresholds, where they were applied"
    )
    results: list[Result | RoboflowResult | Failure]
    image: dict[str, int] | None = Field(
        default=None, description="With format=roboflow and one image, as in its result"
    )
    predictions: list[Prediction] | None = Field(default=None, description="With format=roboflow and one image")
