"""`bank.json`: all of an export but its pictures."""

import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, PositiveInt, StringConstraints, model_validator

from vino_core.data.boxes import share_inside, sides
from vino_core.stored.records import Format

# macOS spells accents in file names as two characters; both spellings are one label.
LabelName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=256),
    AfterValidator(lambda name: unicodedata.normalize("NFC", name)),
]
Source = Annotated[str, StringConstraints(max_length=1024)]
Description = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Threshold = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Digest = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
Pixels = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
LabelId = Annotated[int, Field(ge=0, lt=1_000_000)]


class ArchivedView(BaseModel):
    picture: Digest
    box: tuple[Share, Share, Share, Share]

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        if min(self.box[2] - self.box[0], self.box[3] - self.box[1]) < 1e-8:
            raise ValueError("the box is empty")
        return self


class ArchivedExample(BaseModel):
    label_id: LabelId | None
    negative: bool
    kind: Literal["box", "crop", "text"]
    views: list[ArchivedView]
    text: Description | None
    box: Pixels | None
    source: Source | None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.views) not in {"box": (1, 2), "crop": (1,), "text": (0,)}[self.kind]:
            raise ValueError("the views do not fit the kind")
        if (self.kind == "text") != (self.text is not None) or (self.kind == "text" and self.negative):
            raise ValueError("the text does not fit the kind")
        if self.label_id is None and not self.negative:
            raise ValueError("only a negative may go without a label")
        return self


class ArchivedChecked(BaseModel):
    after_examples: int = Field(ge=0, description="How many of the examples arrived before it")
    picture: Digest
    scene: Digest
    width: Annotated[PositiveInt, Field(lt=2**31)]
    height: Annotated[PositiveInt, Field(lt=2**31)]
    region: Pixels
    boxes: tuple[Pixels, ...]
    label_ids: tuple[LabelId, ...]
    labels_known: LabelId
    source: Source | None
    owner: Source | None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.boxes) != len(self.label_ids):
            raise ValueError("each box needs one label id")
        whole = 0, 0, self.width, self.height
        if any(min(sides(box)) < 1 or share_inside(box, whole) < 0.999 for box in (self.region, *self.boxes)):
            raise ValueError("a box is empty, or lies outside the image")
        return self


class ArchivedLabel(BaseModel):
    id: LabelId
    name: LabelName
    threshold: Threshold | None


class Manifest(BaseModel):
    format: Format
    next_label_id: LabelId
    labels: list[ArchivedLabel]
    examples: list[ArchivedExample]
    checked: list[ArchivedChecked] = []

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        ids, names = {label.id for label in self.labels}, {label.name for label in self.labels}
        if not len(ids) == len(names) == len(self.labels) or max(ids, default=-1) >= self.next_label_id:
            raise ValueError("two labels share an id or a name, or an id is not below next_label_id")
        used = {example.label_id for example in self.examples}.union(*(image.label_ids for image in self.checked))
        if ids != used - {None}:
            raise ValueError("the labels are not those that the examples use")
        return self
