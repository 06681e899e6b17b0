"""Telling which kind of labelled set a path holds."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from vino_core.data.formats.coco import read_coco
from vino_core.data.formats.labelled import ImageIndex, LabelledImage, files_in
from vino_core.data.formats.voc import XML, read_voc
from vino_core.data.formats.yolo import names_file, read_yolo
from vino_core.data.images import image_size
from vino_core.errors import InputError


def read_set(path: Path, images: Path | None = None) -> list[LabelledImage] | None:
    """A COCO file, a YOLO names file or folder, or a VOC folder. None for a folder that has no label files."""
    if path.suffix.lower() == ".json":
        index = cache(lambda: ImageIndex(images or path.parent))
        return [
            i if i.path.is_file() or not i.annotations else replace(i, path=index().find(i.path))
            for i in read_coco(path, images)
        ]
    if path.is_file():
        return read_yolo(path, path.parent, images)
    if any(files_in(path, XML)):
        return read_voc(path, images)
    if names := names_file(path):
        return read_yolo(names, path, images)
    # Taking such a folder's scenes for crops would quietly build a useless bank.
    if coco := next(files_in(path, frozenset({".json"})), None):
        raise InputError(f"{path} holds {coco.name}; if that is a COCO file, name the file itself")
    if any(map(ImageIndex(path).has, files_in(path, frozenset({".txt"})))):
        raise InputError(f"{path} holds YOLO labels but no class names; add a data.yaml or classes.txt")
    return None


def checked_size(image: LabelledImage) -> tuple[int, int]:
    """The upright size, unless the boxes were drawn on an image of another."""
    size = image_size(image.path)
    if image.size not in (None, size):
        raise InputError(
            f"the image is {size} upright, but its labels are for {image.size}; use the one that was labelled"
        )
    return size
