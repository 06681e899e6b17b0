"""What every label format is read into."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TypeVar

from vino_core.data.boxes import Box

T = TypeVar("T")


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
    size: tuple[int, int] | None = None
    """What the label file takes the image's size to be."""
    faults: tuple[str, ...] = ()
    """Why annotations are missing, each naming its file. If the image is unknown, `path` is the label file."""


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """None where the file does not know it. It serves only as a check."""
    with suppress(ValueError, TypeError, OverflowError):
        if all(size := (int(float(width)), int(float(height)))):
            return size
    return None


def each_usable(
    items: Iterable[tuple[str, T]], read: Callable[[T], Annotation]
) -> tuple[list[Annotation], tuple[str, ...]]:
    """The annotations that can be read, and why the others cannot. Each item comes with its place, for the message."""
    annotations, faults = [], []
    for place, item in items:
        try:
            annotations.append(read(item))
        except ValueError as error:
            faults.append(f"{place}: {error}")
    return annotations, tuple(faults)


def spread_sample(images: Sequence[LabelledImage], per_class: int) -> list[LabelledImage]:
    """At most `per_class` boxes of each class, from as many different images as possible. Crowds are left out."""
    places: dict[str, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for index, image in enumerate(images):
        for number, annotation in enumerate(image.annotations):
            if not annotation.crowd:
                places[annotation.label][index].append((index, number))
    chosen: set[tuple[int, int]] = set()
    for by_image in places.values():
        chosen.update(islice((place for turn in zip_longest(*by_image.values()) for place in turn if place), per_class))
    sampled = [
        replace(image, annotations=[item for number, item in enumerate(image.annotations) if (index, number) in chosen])
        for index, image in enumerate(images)
    ]
    return [image for image in sampled if image.annotations]


def whole_sample(images: Sequence[LabelledImage], per_class: int) -> list[LabelledImage]:
    """Whole images, until each class has `per_class` boxes in them, and as many again that have no object."""
    counts: Counter[str | None] = Counter()
    chosen = []
    for image in images:
        labels: list[str | None] = [item.label for item in image.annotations] or [None]
        if any(counts[label] < per_class for label in labels):
            counts.update(labels)
            chosen.append(image)
    return chosen
