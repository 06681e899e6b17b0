"""Reading YOLO sets: a text file for each image, and the class names in a YAML file or `classes.txt`."""

import math
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import yaml

from vino_core.data.formats.finding import ImageIndex, files_in
from vino_core.data.formats.labelled import Annotation, LabelledImage, each_usable
from vino_core.data.images import image_size
from vino_core.errors import InputError

NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")
YAML = frozenset({".yaml", ".yml"})
TEXT = frozenset({".txt"})
NAMES_KEY = re.compile(rb"(^|[\r\n{,])[^\w #]*names\W*:")
"""Tells a set's YAML file from others, even a broken one, whose fault should be named."""


@dataclass(frozen=True)
class Classes:
    names: dict[int, str]
    pose_values: int = 0
    """How many follow the box on each line of a pose set."""

    @classmethod
    def read(cls, file: Path) -> Self:
        text = _text(file)
        if file.suffix.lower() not in YAML:
            return cls(dict(enumerate(filter(None, map(str.strip, text.splitlines())))))
        try:
            # Every value stays text, so a class called `no` or `007` keeps its name.
            values = yaml.load(text, yaml.BaseLoader)
            names = enumerate(values["names"]) if isinstance(values["names"], list) else values["names"].items()
            return cls({int(key): name for key, name in names}, math.prod(map(int, values.get("kpt_shape") or [0])))
        except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{file} is not YAML with a list of `names`: {error}") from error


def names_file(folder: Path) -> Path | None:
    """A YAML file, whatever it is called, comes before a plain list, since only it can tell of poses."""
    files = list(files_in(folder, YAML | TEXT | {".names"}))
    usual = [file for file in files if file.name.lower() in NAME_FILES or file.suffix == ".names"]
    if found := next((file for file in usual if file.suffix.lower() in YAML), None):
        return found
    others = {f: Classes.read(f) for f in files if f.suffix.lower() in YAML and NAMES_KEY.search(f.read_bytes())}
    first = next(iter([*others, *usual]), None)
    if rival := next((file for file in others if first and others[file] != others[first]), None):
        raise InputError(f"{first} and {rival} name different classes; give the one that you mean")
    return first


def read_yolo(names: Path, folder: Path, index: ImageIndex) -> list[LabelledImage]:
    classes, found = Classes.read(names), []
    for file in files_in(folder, TEXT):
        # Lists of images and read-me files are text too, but lie outside `labels` and have no image.
        if file.name.lower() not in NAME_FILES and (index.has(file) or "labels" in file.relative_to(folder).parts):
            try:
                found.append(_labelled(file, classes, index.find(file)))
            except (InputError, OSError) as error:
                found.append(LabelledImage(file, faults=(str(error),)))
    return found


def _labelled(file: Path, classes: Classes, image: Path) -> LabelledImage:
    lines = {number: line.partition("#")[0].split() for number, line in enumerate(_text(file).splitlines(), 1)}
    try:
        size = image_size(image)
    except InputError as error:
        return LabelledImage(image, faults=(f"{image}: {error}",))
    places = {f"{file}, line {number}": words for number, words in lines.items() if words}
    annotations, faults = each_usable(places.items(), partial(_annotation, classes, size))
    return LabelledImage(image, annotations, faults=faults)


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from error


def _annotation(classes: Classes, size: tuple[int, int], words: list[str]) -> Annotation:
    rest = f"and {classes.pose_values} values of keypoints" if classes.pose_values else "or a polygon"
    expected = f"expected a class number, then centre x, centre y, width and height, {rest}, all 0..1"
    try:
        number, *values = map(float, words)
    except ValueError:
        raise InputError(f"{expected}, with spaces between and a point for decimals") from None
    if len(values) - classes.pose_values in (4, 5) or len(values) == 4:  # One more is a score.
        x, y, width, height = values = values[:4]
        xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
    elif len(values) > 4 and len(values) % 2 == 0 and not classes.pose_values:
        xs, ys = values[0::2], values[1::2]
    else:
        raise InputError(expected)
    if not all(-0.5 <= value <= 1.5 for value in values):
        raise InputError(expected)
    if number not in classes.names:
        raise InputError(f"class {words[0]} has no name; the names file has {len(classes.names)}")
    box = min(xs) * size[0], min(ys) * size[1], max(xs) * size[0], max(ys) * size[1]
    return Annotation(classes.names[int(number)], box)
