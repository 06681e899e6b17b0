"""Reading COCO JSON."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from vino_core.data.formats.labelled import Annotation, LabelledImage, stated_size
from vino_core.errors import InputError


def read_coco(file: Path, images: Path | None = None) -> list[LabelledImage]:
    """File names are taken relative to `images`, or else to the JSON file."""
    try:
        data = json.loads(file.read_bytes())
        names = {category["id"]: _name_of(category) for category in data["categories"]}
        found = {
            image["id"]: LabelledImage(
                (images or file.parent) / image["file_name"].replace("\\", "/"),
                size=stated_size(image.get("width"), image.get("height")),
            )
            for image in data["images"]
        }
        for item in data["annotations"]:
            x, y, width, height = _box_of(item)
            box, crowd = (x, y, x + width, y + height), bool(item.get("iscrowd"))
            annotation = Annotation(names[item["category_id"]], box, crowd, item.get("segmentation") or None)
            found[item["image_id"]].annotations.append(annotation)
    except KeyError as error:
        raise InputError(f"{file} is not whole COCO JSON: it lacks the key or id {error}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is not COCO JSON: {error}") from error
    return list(found.values())


def _name_of(category: dict[str, Any]) -> str:
    if category["name"] in (None, ""):
        raise ValueError(f"category {category['id']} has no name")
    return str(category["name"])


def _box_of(item: dict[str, Any]) -> list[float]:
    with suppress(ValueError, TypeError):
        if len(box := [float(value) for value in item["bbox"]]) == 4 and all(map(math.isfinite, box)):
            return box
    raise ValueError(f"the bbox {item['bbox']} of image {item['image_id']} is not four finite numbers")


def run_lengths(segmentation: Any, width: int, height: int) -> Any:
    """Any form of COCO segmentation as compressed run lengths."""
    if isinstance(segmentation, list):
        return coco_mask.merge(coco_mask.frPyObjects(segmentation, height, width))
    packed = not isinstance(segmentation["counts"], list)
    return segmentation if packed else coco_mask.frPyObjects(segmentation, height, width)


def decode_mask(segmentation: Any, width: int, height: int) -> NDArray[np.uint8]:
    return np.ascontiguousarray(coco_mask.decode(run_lengths(segmentation, width, height)))
