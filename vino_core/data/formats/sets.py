"""A labelled set as people have it: telling its kind, finding its images, and setting aside what cannot be used."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from vino_core.data.boxes import checked_box
from vino_core.data.formats.coco import NotCocoError, parse_coco
from vino_core.data.formats.finding import ImageIndex, files_in
from vino_core.data.formats.labelled import LabelledImage, each_usable
from vino_core.data.formats.voc import XML, read_voc
from vino_core.data.formats.yolo import TEXT, YAML, names_file, read_yolo
from vino_core.data.images import image_size
from vino_core.errors import InputError

JSON = frozenset({".json"})
SET_SUFFIXES = JSON | YAML | TEXT | {".names"}


def read_set(path: Path, images: Path | None = None) -> list[LabelledImage] | None:
    """A COCO file, a YOLO names file, or a folder of COCO, YOLO or VOC. None for a folder that has no label files.

    Every annotation that is returned fits its image. What was wrong with the others is in `faults`.
    """
    index_for = cache(lambda folder: ImageIndex(images or _image_folder(folder)))
    if path.is_file():
        index = index_for(path.parent)
        found = _coco(path, index) if path.suffix.lower() in JSON else read_yolo(path, path.parent, index)
        return _checked(found)
    found = read_voc(path, index_for(path))
    if _is_of_no_use(found) and (names := names_file(path)):
        return _checked(read_yolo(names, path, index_for(path)))
    if _is_of_no_use(found):
        for file in files_in(path, JSON):
            try:
                found += _coco(file, index_for(file.parent if any(files_in(file.parent)) else path))
            except NotCocoError:
                continue
            except InputError as error:
                found.append(LabelledImage(file, faults=(str(error),)))
    if found:
        return _checked(found)
    # Taking such a folder's scenes for crops would quietly build a useless bank.
    if other := next(files_in(path, JSON | XML), None):
        raise InputError(f"{other} is neither COCO nor Pascal VOC; export one of those or YOLO, or move it away")
    if any(map(index_for(path).has, files_in(path, TEXT))):
        raise InputError(f"{path} holds YOLO labels but no class names; add a data.yaml or classes.txt")
    return None


def _is_of_no_use(found: list[LabelledImage]) -> bool:
    return all(image.faults and not image.annotations for image in found)


def _image_folder(labels: Path) -> Path:
    """A folder that is named for labels has its images beside it."""
    beside = labels.resolve().name.lower() in ("annotations", "labels") and not any(files_in(labels))
    return labels.resolve().parent if beside else labels


def _coco(file: Path, index: ImageIndex) -> list[LabelledImage]:
    def located(image: LabelledImage) -> LabelledImage:
        try:
            # `instances_val.json` speaks of the images in `val`.
            return image if image.path.is_file() else replace(image, path=index.find(image.path, hints))
        except InputError as error:
            return LabelledImage(image.path, faults=(str(error),))

    hints = re.split(r"[\W_]+", file.stem)
    return [image if image.path == file else located(image) for image in parse_coco(file, index.folder)]


def _checked(found: list[LabelledImage]) -> list[LabelledImage]:
    """Each image once, though several files may speak of it."""
    merged: dict[Path, LabelledImage] = {}
    for image in map(_fitting, found):
        if (old := merged.setdefault(image.path, image)) is not image:
            both = {(item.label, item.box): item for item in old.annotations + image.annotations}
            merged[image.path] = replace(old, annotations=list(both.values()), faults=old.faults + image.faults)
    return list(merged.values())


def _fitting(image: LabelledImage) -> LabelledImage:
    if _is_of_no_use([image]):
        return image
    try:
        size = image_size(image.path)
        if image.size not in (None, size):
            raise InputError(
                f"it is {size} upright, but its labels are for {image.size}; use the one that was labelled"
            )
    except (InputError, OSError) as error:
        return LabelledImage(image.path, faults=(*image.faults, f"{image.path}: {error}"))
    annotations, faults = each_usable(
        ((str(image.path), item) for item in image.annotations),
        lambda item: item if item.crowd else replace(item, box=checked_box(item.box, *size)),
    )
    return replace(image, annotations=annotations, faults=image.faults + faults)
