"""A YOLO folder that grows with its photos, and keeps what a person has done to it."""

import os
import shutil
from itertools import islice
from pathlib import Path
from typing import Any

import typer
import yaml

from vino_cli.common import shown
from vino_cli.labelling.ledger import Labelled, Ledger
from vino_cli.labelling.photos import LEDGER, MARK
from vino_cli.labelling.split import extended, line_of, read_split, write_split
from vino_cli.labelling.target import Outcomes, Target
from vino_cli.spreadsheets import spreadsheet
from vino_client import Detection, Result
from vino_core.data.digests import digest_of
from vino_core.data.drafts import drafted
from vino_core.data.formats.finding import files_in
from vino_core.data.formats.yolo import Classes
from vino_core.data.images import load_picture
from vino_core.data.masks import outline
from vino_core.errors import InputError

SUFFIXES = {".jfif": ".jpg", ".gif": ".png"}
"""For the files that Ultralytics would pass over."""
VAL_SHARE = 0.2
MOST_TO_REVIEW = 100


class TrainingSet(Target):
    """Options that are None stay as in the earlier run. `in_order` is for frames, whose neighbours look alike."""

    def __init__(
        self,
        path: Path,
        folder: Path,
        masks: bool | None,
        copy: bool,
        val: float | None,
        relabel: bool,
        in_order: bool,
    ) -> None:
        self.begun = (path / LEDGER).exists()
        self.ledger = Ledger(path / LEDGER if self.begun else ":memory:")
        earlier = self.ledger.settings()
        if masks is not None and masks != earlier.get("masks", masks):
            raise InputError(
                f"{path} has {'boxes' if masks else 'polygons'}, and cannot mix the two; name another --out"
            )
        super().__init__(path, bool(earlier.get("masks", masks)))
        self.copy = copy or bool(earlier.get("copy")) or os.name == "nt"
        self.val: float = earlier.get("val", VAL_SHARE) if val is None else val
        self.folder, self.relabel, self.in_order = folder, relabel, in_order
        if (path / "data.yaml").exists():
            names = Classes.read(path / "data.yaml").names
            self.names = {id: name for id, name in names.items() if name != f"unused-{id}"}

    def has(self, photo: Path) -> bool:
        known = self.begun and os.access(photo, os.R_OK) and self.ledger.of_photo(photo)
        return bool(known and not (self.relabel and self._is_unedited(known)))

    def write(self, outcomes: Outcomes) -> None:
        """The ledger is committed last. After a kill, the next run takes over the files that it finds."""
        if not self.begun:
            self.path.mkdir(parents=True, exist_ok=True)
            self.ledger = Ledger(self.path / LEDGER)
        new = [
            item for photo, result in outcomes() if isinstance(result, Result) and (item := self._put(photo, result))
        ]
        for link in filter(Path.is_symlink, files_in(self.path / "images")) if self.copy else ():
            self._place(link, link)
        new.sort(key=lambda item: item.name if self.in_order else item.digest)
        split = extended(read_split(self.path), list(self.ledger.by_doubt()), new, self.val)
        write_split(self.path, split)
        self._describe("val" in split.values())
        with spreadsheet(self.path / "review.csv", ["image", "split", "doubt", "objects"]) as write:
            unchecked = (item for item in self.ledger.by_doubt() if line_of(item) in split and self._is_unedited(item))
            for item in islice(unchecked, MOST_TO_REVIEW):
                write([f"images/{item.name.as_posix()}", split[line_of(item)], item.doubt, item.objects])
        self.ledger.commit(masks=self.masks, copy=self.copy, val=self.val)

    def _put(self, photo: Path, result: Result) -> Labelled | None:
        """None unless it is new to the ledger."""
        known = self.ledger.of_photo(photo)
        name = known.name if known else self._name_for(photo)
        image, earlier = self.path / "images" / name, self.ledger.named(name)
        text = "".join(_line(found, result) for found in result.detections).encode()
        if self._is_unedited(earlier) if earlier else not image.exists():
            with drafted(self._labels(name)) as draft:
                draft.write_bytes(text)
        elif earlier and not known:
            typer.echo(shown(f"{photo} has changed since {self._labels(name)} was edited; check it"), err=True)
        if not (earlier or image.exists()):
            self._place(photo, image)
        item = Labelled(name, self.ledger.digest(photo), digest_of(text), result.doubt, len(result.detections))
        self.ledger.put(photo, item)
        return None if earlier else item

    def _name_for(self, photo: Path) -> Path:
        """A free one, or that of an image that is this photo already."""
        # Ultralytics finds a label by replacing the last `images` folder in its image's path.
        name = Path(*("images_" if part == "images" else part for part in photo.relative_to(self.folder).parts))
        name = name.with_suffix(SUFFIXES.get(photo.suffix.lower(), photo.suffix))
        while True:
            image = self.path / "images" / name
            if image.exists() and self.ledger.digest(image) == self.ledger.digest(photo):
                return name
            if not (os.path.lexists(image) or self._labels(name).exists() or self.ledger.named(name)):
                return name
            name = name.with_stem(f"{name.stem}_{photo.suffix[1:]}")  # a.jpg and a.png would share a.txt.

    def _place(self, photo: Path, image: Path) -> None:
        with drafted(image) as draft:
            if photo.suffix.lower() == ".gif":
                load_picture(photo).pixels.save(draft)
            else:
                (shutil.copyfile if self.copy else os.symlink)(photo.resolve(), draft)

    def _describe(self, has_val: bool) -> None:
        """A deleted label leaves a placeholder. What a person has added to the file stays."""
        file = self.path / "data.yaml"
        earlier: dict[str, Any] = yaml.safe_load(file.read_text("utf-8-sig")) if file.exists() else {}
        names = [self.names.get(id, f"unused-{id}") for id in range(max(self.names, default=-1) + 1)]
        values = earlier | {"nc": len(names), "names": names}
        if {str(earlier.get(side, "images")) for side in ("train", "val")} <= {"images", "train.txt", "val.txt"}:
            values |= {"train": "train.txt", "val": "val.txt" if has_val else "train.txt"}
        if values != earlier:
            with drafted(file) as draft:
                draft.write_text(f"# {MARK}.\n{yaml.safe_dump(values, sort_keys=False)}")

    def _labels(self, name: Path) -> Path:
        return self.path / "labels" / name.with_suffix(".txt")

    def _is_unedited(self, item: Labelled) -> bool:
        file = self._labels(item.name)
        return file.exists() and digest_of(file.read_bytes()) == item.labels


def _line(found: Detection, result: Result) -> str:
    x1, y1, x2, y2 = found.box
    points = [((x1 + x2) / 2, (y1 + y2) / 2), (x2 - x1, y2 - y1)]
    if found.mask:
        left, top = int(x1), int(y1)
        points = outline(found.mask.array()[top : int(y2) + 1, left : int(x2) + 1], left, top, (x1, y1, x2, y2))
    return f"{found.label_id} {' '.join(f'{x / result.width:.6f} {y / result.height:.6f}' for x, y in points)}\n"
