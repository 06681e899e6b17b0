"""What every label format is read into."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from vino_core.data.boxes import Box
from vino_core.errors import InputError

IMAGE_SUFFIXES = frozenset(".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .mpo .png .tif .tiff .webp".split())  # noqa: SIM905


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


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    size = int(float(width or 0)), int(float(height or 0))
    return size if all(size) else None


def files_in(folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> Iterator[Path]:
    """In a fixed order, through all subfolders, without hidden files such as the `._` twins that macOS leaves."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in suffixes)


class ImageIndex:
    """Finds the image that a label file means, whatever its extension, case or spelling of accents."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in files_in(folder):
            self._by_stem[_plain(path.stem)].append(path)

    def has(self, named: Path) -> bool:
        return _plain(named.stem) in self._by_stem

    def find(self, named: Path) -> Path:
        """Among images of the same stem, the one that shares the most folder names and the extension with `named`."""

        def likeness(path: Path) -> int:
            return len({*map(_plain, (*path.parts, path.suffix))} & {*map(_plain, (*named.parts, named.suffix))})

        found = sorted(self._by_stem.get(_plain(named.stem), []), key=likeness, reverse=True)
        if not found:
            raise InputError(f"{named}: there is no such image under {self.folder}; name the folder with --images")
        if len(found) > 1 and likeness(found[0]) == likeness(found[1]):
            raise InputError(f"{named} could mean {found[0]} or {found[1]}; rename one, or narrow it with --images")
        return found[0]


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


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
