"""COCO, YOLO and CSV, written an image at a time."""

import csv
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import yaml
from pycocotools.mask import area

from vino_cli.labelling.photos import YOLO_MARK
from vino_client import Detection, Failure, Result
from vino_client.replies import LabelInfo
from vino_core.data.images import load_picture
from vino_core.data.masks import outline

YOLO_SUFFIXES = {".jfif": ".jpg", ".gif": ".png"}
"""For the files that Ultralytics would pass over."""


@dataclass(frozen=True)
class Labelled:
    folder: Path
    labels: list[LabelInfo]
    masks: bool
    outcomes: Callable[[], Iterator[tuple[Path, Result | Failure]]]

    def results(self) -> Iterator[tuple[Path, Result]]:
        """With paths relative to the folder, and without the files that failed."""
        return ((path.relative_to(self.folder), item) for path, item in self.outcomes() if isinstance(item, Result))


def write(kind: str, out: Path, labelled: Labelled) -> None:
    """`out` appears whole or not at all."""
    with TemporaryDirectory(prefix=".vino-", dir=out.parent) as scratch:
        draft = Path(scratch, "draft")
        {"coco": _write_coco, "yolo": _write_yolo, "csv": _write_csv}[kind](draft, labelled)
        draft.replace(out)


def _write_coco(path: Path, labelled: Labelled) -> None:
    def annotation(id: int, image_id: int, found: Detection) -> dict[str, Any]:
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

    ids = count(1)
    with path.open("w", encoding="ascii") as file:
        file.write('{"info": {"description": "Model-labelled by VINO"}, "licenses": []')
        _write_list(file, "categories", ({"id": label.id, "name": label.name} for label in labelled.labels))
        images = enumerate(labelled.results(), 1)
        _write_list(
            file,
            "images",
            ({"id": i, "file_name": p.as_posix(), "width": r.width, "height": r.height} for i, (p, r) in images),
        )
        images = enumerate(labelled.results(), 1)
        _write_list(
            file, "annotations", (annotation(next(ids), i, found) for i, (_, r) in images for found in r.detections)
        )
        file.write("}\n")


def _write_list(file: IO[str], name: str, rows: Iterable[dict[str, Any]]) -> None:
    file.write(f',\n"{name}": [')
    file.writelines(f"{',' if index else ''}\n{json.dumps(row)}" for index, row in enumerate(rows))
    file.write("\n]")


def _write_yolo(root: Path, labelled: Labelled) -> None:
    """Class numbers are the bank's label ids, so they never move. A deleted label leaves a placeholder."""
    root.mkdir()
    for path, result in labelled.results():
        # Ultralytics finds a label by replacing the last `images` folder in its image's path.
        name = Path(*("images_" if part == "images" else part for part in path.parts))
        name = name.with_suffix(YOLO_SUFFIXES.get(path.suffix.lower(), path.suffix))
        while (root / "labels" / name.with_suffix(".txt")).exists():  # a.jpg and a.png would share a.txt.
            name = name.with_stem(f"{name.stem}_{path.suffix[1:]}")
        image, lines = root / "images" / name, root / "labels" / name.with_suffix(".txt")
        for file in (image, lines):
            file.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".gif":
            load_picture(labelled.folder / path).pixels.save(image)
        else:
            (shutil.copyfile if os.name == "nt" else os.symlink)((labelled.folder / path).resolve(), image)
        lines.write_text("".join(_yolo_line(found, result) for found in result.detections))
    known = {label.id: label.name for label in labelled.labels}
    names = [known.get(id, f"unused-{id}") for id in range(max(known, default=-1) + 1)]
    text = yaml.safe_dump({"train": "images", "val": "images", "nc": len(names), "names": names}, sort_keys=False)
    (root / "data.yaml").write_text(f"{YOLO_MARK} Hold some images back as val before training.\n{text}")


def _yolo_line(found: Detection, result: Result) -> str:
    x1, y1, x2, y2 = found.box
    points = [((x1 + x2) / 2, (y1 + y2) / 2), (x2 - x1, y2 - y1)]
    if found.mask:
        left, top = int(x1), int(y1)
        points = outline(found.mask.array()[top : int(y2) + 1, left : int(x2) + 1], left, top, (x1, y1, x2, y2))
    return f"{found.label_id} {' '.join(f'{x / result.width:.6f} {y / result.height:.6f}' for x, y in points)}\n"


def _write_csv(path: Path, labelled: Labelled) -> None:
    names = [label.name for label in labelled.labels]
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:  # Excel needs the mark.
        rows = csv.writer(file)
        rows.writerow(["file", *map(_inert, names), "total", "truncated", "error"])
        for image, outcome in labelled.outcomes():
            name = _inert(image.relative_to(labelled.folder).as_posix())
            if isinstance(outcome, Failure):
                rows.writerow([name, *[""] * (len(names) + 2), _inert(outcome.error)])
            else:
                counts = [outcome.counts.get(label, 0) for label in names]
                rows.writerow([name, *counts, sum(counts), str(outcome.truncated).lower(), ""])


def _inert(text: str) -> str:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
