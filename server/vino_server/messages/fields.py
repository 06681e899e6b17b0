"""What requests may say."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)

from vino_core.detections import Quality
from vino_core.stored.manifest import Description, LabelName, Source, Threshold
from vino_server.messages.uploads import Upload
from vino_server.settings import NAME_PATTERN


def _upload(value: object) -> Upload:
    if not isinstance(value, Upload):
        raise ValueError("expected a file; with curl, write -F image=@photo.jpg")
    return value


def _routable(name: str) -> str:
    if name in (".", ".."):
        raise ValueError("an address cannot hold this name; choose another")
    return name


File = Annotated[Upload, PlainValidator(_upload), WithJsonSchema({"type": "string", "contentEncoding": "base64"})]
BankName = Annotated[str, StringConstraints(pattern=NAME_PATTERN), AfterValidator(_routable)]
Coordinates = Annotated[list[float], Field(max_length=8)]
ImportMode = Literal["create", "merge", "replace"]

BOXES = 'A JSON list such as [{"label": "washer", "box": [120, 80, 160, 118]}], in pixels of the upright image'


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Mark(Fields):
    label: LabelName | None = None
    box: Coordinates | None = Field(default=None, description="[x1, y1, x2, y2]")
    point: tuple[float, float] | None = Field(default=None, description="[x, y]: a click, in place of a box")
    negative: bool = False

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.box is None) == (self.point is None):
            raise ValueError('give "box": [x1, y1, x2, y2] in pixels, or else "point": [x, y]')
        if self.label is None and not self.negative:
            raise ValueError('give a "label"; only a negative may go without')
        return self


class PromptFields(Fields):
    image: list[File] = Field(default=[], description="One scene for `boxes`, or crops that each show one example")
    boxes: list[Mark] | None = Field(default=None, description=BOXES)
    complete: bool = Field(
        default=False, description="A checked image: `boxes` are all its objects. `[]` says there are none"
    )
    region: Coordinates | None = Field(default=None, description="[x1, y1, x2, y2]: only this part was checked")
    label: LabelName | None = Field(default=None, description="The class of the crops, or of the text")
    negative: bool = Field(default=False, description="The crops show what not to find")
    text: Description | None = Field(
        default=None, description="A few English words, used until the class has an example"
    )
    source: Source | None = Field(default=None, description="Your own reference, kept with each example")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.complete and (self.boxes is None or any(mark.negative for mark in self.boxes)):
            raise ValueError("complete goes with the boxes of all objects, or [] for none; leave negatives out")
        if not self.complete and (self.boxes == [] or self.region is not None):
            raise ValueError("an empty list of boxes, or a region, goes with complete=true")
        if self.text is not None:
            if self.image or self.boxes is not None or self.negative or self.label is None:
                raise ValueError("text goes with a label, and nothing else")
        elif self.boxes is not None:
            if len(self.image) != 1 or self.label is not None or self.negative:
                raise ValueError("boxes go with exactly one image; give label and negative inside each box")
        elif not self.image or (self.label is None and not self.negative):
            raise ValueError("give an image with boxes, or crops as images with a label, or a text with a label")
        return self


class DetectFields(Fields):
    image: list[File] = Field(min_length=1)
    bank: BankName | None = Field(default=None, description="The bank of examples to look for")
    boxes: Annotated[list[Mark], Field(min_length=1)] | None = Field(
        default=None, description=f"In place of a bank, to find more of the same. {BOXES}"
    )
    threshold: Threshold | None = Field(default=None, description="By default each label's own, or else the model's")
    quality: Quality = "auto"
    masks: bool = False
    max_detections: int = Field(default=1000, ge=1, le=100_000)
    labels: list[LabelName] | None = Field(default=None, description="Keep only these, after all classes have competed")
    region: Annotated[list[float | tuple[float, float]], Field(max_length=10_000)] | None = Field(
        default=None, description="[x1, y1, x2, y2], or a polygon as [[x, y], ...]: look only there"
    )
    object_size: float | None = Field(
        default=None,
        ge=1,
        le=1e6,
        description="The side of the bank's usual object in this image, in pixels, if you know it",
    )
    revision: str | None = Field(default=None, description="Answer 409 if the bank has changed since")
    provisional: bool = Field(default=False, description="Do not wait for the bank's fit; use the last finished one")
    format: Literal["vino", "roboflow"] = "vino"

    @model_validator(mode="after")
    def _has_examples(self) -> Self:
        if (self.bank is None) == (self.boxes is None):
            raise ValueError("give either bank or boxes")
        if self.boxes and (len(self.image) != 1 or self.revision):
            raise ValueError("boxes go with exactly one image and no revision; use a bank for several")
        return self


class LabelFields(Fields):
    name: LabelName | None = None
    threshold: Threshold | None = Field(
        default=None, description="This label's own default; null returns it to the model's"
    )


class ImportFields(Fields):
    file: File
    mode: ImportMode | None = None
