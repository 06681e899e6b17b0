"""Reading COCO JSON."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from vino_core.data.formats.labelled import Annotation, LabelledImage, each_usable, stated_size
from vino_core.errors import InputError


class NotCocoError(InputError):
    """JSON of another kind."""


def read_coco(file: Path, images: Path | None = None) -> list[LabelledImage]:
    """All of it or nothing. File names are taken relative to `images`, or else to the JSON file."""
    found = parse_coco(file, images or file.parent)
    if fault := next((fault for image in found for fault in image.faults), None):
        raise InputError(fault)
    return found


def parse_coco(file: Path, images: Path) -> list[LabelledImage]:
    """An annotation that cannot be read is a fault of its image."""
    try:
        data = json.loads(file.read_bytes())
        if not isinstance(data, dict) or not {"images", "annotations", "categories"} <= data.keys():
            raise NotCocoError(f"{file} is not COCO JSON: it lacks images, annotations or categories")
        names = {category["id"]: category.get("name") for category in data["categories"]}
        items = defaultdict(list)
        for number, item in enumerate(data["annotations"], 1):
            items[item["image_id"]].append((f"{file}, annotation {number}", item))
        found = []
        for id, image in {image["id"]: image for image in data["images"]}.items():
            annotations, faults = each_usable(items.pop(id, []), partial(_annotation, names))
            size = stated_size(image.get("width"), image.get("height"))
            found.append(LabelledImage(images / image["file_name"].replace("\\", "/"), annotations, size, faults))
    except NotCocoError:
        raise
    except KeyError as error:
        raise InputError(f"{file} is not whole COCO JSON: an entry lacks the key {error}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is not COCO JSON: {error}") from error
    return found + [
        LabelledImage(file, faults=(f"{file} has annotations of image {id!r}, which it lacks",)) for id in items
    ]


def _annotation(names: dict[Any, Any], item: dict[str, Any]) -> Annotation:
    if (name := names.get(item.get("category_id"))) in (None, ""):
        raise ValueError(f"category {item.get('category_id')!r} has no name")
    with suppress(ValueError, TypeError, KeyError):
        x, y, width, height = box = [float(value) for value in item["bbox"]]
        if all(map(math.isfinite, box)):
            corners = x, y, x + width, y + height
            return Annotation(str(name), corners, bool(item.get("iscrowd")), item.get("segmentation") or None)
    raise ValueError(f"the bbox {item.get('bbox')} is not four finite numbers")


def run_lengths(segmentation: Any, width: int, height: int) -> Any:
    """Any form of COCO segmentation as compressed run lengths."""
    if isinstance(segmentation, list):
        return coco_mask.merge(coco_mask.frPyObjects(segmentation, height, width))
    packed = not isinstance(segmentation["counts"], list)
    return segmentation if packed else coco_mask.frPyObjects(segmentation, height, width)


def decode_mask(segmentation: Any, width: int, height: int) -> NDArray[np.uint8]:
    return np.ascontiguousarray(coco_mask.decode(run_lengths(segmentation, width, height)))
