"""Reading YOLO sets: a text file for each image, and the class names in `data.yaml` or `classes.txt`."""

from pathlib import Path

import yaml

from vino_core.data.formats.labelled import Annotation, ImageIndex, LabelledImage, files_in
from vino_core.data.images import image_size
from vino_core.errors import InputError

NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")


def names_file(folder: Path) -> Path | None:
    found = files_in(folder, frozenset(Path(name).suffix for name in NAME_FILES))
    return next((path for path in found if path.name.lower() in NAME_FILES), None)


def read_yolo(names: Path, folder: Path, images: Path | None = None) -> list[LabelledImage]:
    classes, index, found = _read_names(names), ImageIndex(images or folder), []
    for file in files_in(folder, frozenset({".txt"})):
        # Lists of images and read-me files are text too, but lie outside `labels` and have no image.
        if file.name.lower() in NAME_FILES or not (index.has(file) or "labels" in file.relative_to(folder).parts):
            continue
        lines = [(number, line.partition("#")[0].split()) for number, line in enumerate(_text(file).splitlines(), 1)]
        if any(words for _, words in lines):
            size = image_size(path := index.find(file))
            boxes = [_annotation(words, classes, size, f"{file}, line {number}") for number, words in lines if words]
            found.append(LabelledImage(path, boxes))
    return found


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from error


def _read_names(file: Path) -> dict[int, str]:
    if file.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(filter(None, map(str.strip, _text(file).splitlines()))))
    text = _text(file)
    try:
        # Every value stays text, so a class called `no` or `007` keeps its name.
        names = yaml.load(text, yaml.BaseLoader)["names"]
        return dict(enumerate(names)) if isinstance(names, list) else {int(key): name for key, name in names.items()}
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{file} is not YAML with a list of `names`: {error}") from error


def _annotation(words: list[str], classes: dict[int, str], size: tuple[int, int], place: str) -> Annotation:
    expected = f"{place}: expected a class number, then centre x, centre y, width and height, or a polygon, all 0..1"
    try:
        number, *values = map(float, words)
    except ValueError:
        raise InputError(f"{expected}, with spaces between and a point for decimals") from None
    if len(values) < 4 or (len(values) > 5 and len(values) % 2) or not all(-0.5 <= value <= 1.5 for value in values):
        raise InputError(expected)
    if number not in classes:
        raise InputError(f"{place}: class {words[0]} has no name; the names file has {len(classes)}")
    if len(values) <= 5:  # A fifth is a score.
        x, y, width, height = values[:4]
        values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    xs, ys = [value * size[0] for value in values[0::2]], [value * size[1] for value in values[1::2]]
    return Annotation(classes[int(number)], (min(xs), min(ys), max(xs), max(ys)))
