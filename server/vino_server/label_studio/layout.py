"""Label Studio's side of the ML backend: its labelling config and its regions."""

import math
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, Self
from xml.etree.ElementTree import ParseError

from defusedxml import ElementTree
from pydantic import BaseModel, TypeAdapter, ValidationError

from vino_client.replies import Result
from vino_core.stored.manifest import LabelName
from vino_server.messages.fields import Mark
from vino_server.messages.problems import Problem, invalid_fields

_name = TypeAdapter[str](LabelName).validate_python


@dataclass(frozen=True)
class Layout:
    control: str
    image: str
    field: str
    labels: dict[str, str]
    """Each label's name, by the word for it in regions, which is its alias if it has one."""

    @classmethod
    def read(cls, config: str) -> Self:
        try:
            root = ElementTree.fromstring(config)
            control = next(root.iter("RectangleLabels"))
            image = next(item for item in root.iter("Image") if item.get("name") == control.get("toName"))
            labels = {
                tag.get("alias") or tag.attrib["value"]: _name(tag.attrib["value"]) for tag in control.iter("Label")
            }
            return cls(control.attrib["name"], image.attrib["name"], image.attrib["value"].lstrip("$"), labels)
        except (ParseError, StopIteration, KeyError, ValueError):
            raise Problem(422, "the labelling config needs a RectangleLabels tag that points at an Image tag") from None

    def names_in(self, bank: Container[str]) -> dict[str, str]:
        """As `labels`, but where a bank knows a label only by its alias, it keeps that name."""
        aliases = {word: alias for word in self.labels if (alias := _name(word)) not in self.labels.values()}
        kept = {word: alias for word, alias in aliases.items() if alias in bank and self.labels[word] not in bank}
        return self.labels | kept

    def regions(self, result: Result) -> list[dict[str, Any]]:
        words = {_name(word): word for word in self.labels} | {name: word for word, name in self.labels.items()}
        x, y = 100 / result.width, 100 / result.height
        return [
            {
                "id": f"vino{index}",
                "from_name": self.control,
                "to_name": self.image,
                "type": "rectanglelabels",
                "original_width": result.width,
                "original_height": result.height,
                "score": found.score,
                "value": {
                    "x": found.box[0] * x,
                    "y": found.box[1] * y,
                    "width": (found.box[2] - found.box[0]) * x,
                    "height": (found.box[3] - found.box[1]) * y,
                    "rotation": 0,
                    "rectanglelabels": [words[found.label]],
                },
            }
            for index, found in enumerate(result.detections)
            if found.label in words
        ]

    def marks(self, regions: list[dict[str, Any]], names: dict[str, str], width: int, height: int) -> list[Mark]:
        try:
            drawn = [_Rectangle.model_validate(r.get("value")) for r in regions if r.get("from_name") == self.control]
            marks = [
                Mark(label=names.get(word, word), box=item.box(width, height))
                for item in drawn
                for word in item.rectanglelabels
            ]
        except ValidationError as error:
            raise invalid_fields(error.errors(), "annotation.result.value") from None
        # A slip of the mouse leaves a speck, which must not cost the annotation its other boxes.
        return [mark for mark in marks if mark.box and min(mark.box[2] - mark.box[0], mark.box[3] - mark.box[1]) >= 2]


class _Rectangle(BaseModel, allow_inf_nan=False):
    x: float
    y: float
    width: float
    height: float
    rotation: float = 0
    rectanglelabels: list[str] = []

    def box(self, width: int, height: int) -> list[float]:
        """In pixels. Label Studio turns a rectangle about its top left corner."""
        turn = complex(math.cos(math.radians(self.rotation)), math.sin(math.radians(self.rotation)))
        origin, across, down = complex(self.x * width, self.y * height), self.width * width, self.height * height * 1j
        corners = [(origin + corner * turn) / 100 for corner in (0, across, down, across + down)]
        xs, ys = [corner.real for corner in corners], [corner.imag for corner in corners]
        return [min(xs), min(ys), max(xs), max(ys)]
