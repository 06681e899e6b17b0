"""What every label format is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vino_core.boxes import Box


@dataclass(frozen=True)
class Annotation:
    label: str
    box: Box
    crowd: bool = False
    segmentation: Any = None
    """COCO polygons or run lengths, where the file has them."""


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    annotations: list[Annotation] = field(default_factory=list)
