"""A COCO file, written an image at a time."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

from pycocotools.mask import area

from vino_cli.labelling.photos import MARK
from vino_cli.labelling.target import Outcomes, Target
from vino_client import Detection, Result
from vino_core.data.drafts import drafted
from vino_core.errors import InputError


class CocoFile(Target):
    def __init__(self, path: Path, folder: Path, masks: bool, append: bool) -> None:
        super().__init__(path, masks)
        self.folder, self.append = folder, append
        self._read()

    def has(self, photo: Path) -> bool:
        return photo.relative_to(self.folder).as_posix() in self.files

    def write(self, outcomes: Outcomes) -> None:
        names = self.names
        self._read()  # It may have been edited during the run.
        categories = [{"id": id, "name": name} for id, name in names.items() if id not in self.names]

        def results() -> Iterator[tuple[int, tuple[Path, Result]]]:
            found = ((photo, item) for photo, item in outcomes() if isinstance(item, Result))
            return enumerate(found, self.next_image)

        ids = count(self.next_annotation)
        new: dict[str, Iterable[dict[str, Any]]] = {
            "categories": categories,
            "images": (_image(id, photo.relative_to(self.folder), result) for id, (photo, result) in results()),
            "annotations": (_annotation(next(ids), id, found) for id, (_, r) in results() for found in r.detections),
        }
        rest = {key: value for key, value in self.earlier.items() if key not in new}
        with drafted(self.path) as draft, draft.open("w", encoding="ascii") as file:
            file.write(json.dumps({"info": {"description": MARK}, "licenses": []} | rest).removesuffix("}"))
            for key, rows in new.items():
                file.write(f',\n"{key}": [')
                both = enumerate(chain(self.earlier[key], rows))
                file.writelines(f"{',' if index else ''}\n{json.dumps(row)}" for index, row in both)
                file.write("\n]")
            file.write("}\n")

    def _read(self) -> None:
        self.earlier: dict[str, Any] = {"categories": [], "images": [], "annotations": []}
        try:
            if self.append and self.path.exists():
                self.earlier = json.loads(self.path.read_bytes())
            self.names = {row["id"]: row["name"] for row in self.earlier["categories"]}
            self.files = {row["file_name"] for row in self.earlier["images"]}
            self.next_image, self.next_annotation = (
                max((row["id"] for row in self.earlier[key]), default=0) + 1 for key in ("images", "annotations")
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path} is not a COCO file with numbered images and annotations") from error


def _image(id: int, name: Path, result: Result) -> dict[str, Any]:
    return {"id": id, "file_name": name.as_posix(), **result.model_dump(include={"width", "height", "doubt"})}


def _annotation(id: int, image_id: int, found: Detection) -> dict[str, Any]:
    x1, y1, x2, y2 = found.box
    box = [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]
    row = {
        "id": id,
        "image_id": image_id,
        "category_id": found.label_id,
        "bbox": box,
        "score": found.score,
        "iscrowd": 0,
    }
    if found.mask is None:
        return row | {"area": round(box[2] * box[3], 2)}
    return row | {"area": int(area(found.mask.model_dump())), "segmentation": found.mask.model_dump()}
