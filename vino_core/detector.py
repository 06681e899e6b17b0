"""The library's face: teach a bank, then detect with it, with no server."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Self

from vino_core.bank.checked import cut_checked
from vino_core.bank.examples import Example, Pictures, cut_boxes, cut_crop
from vino_core.bank.fit import UNFITTED
from vino_core.bank.prepared import PreparedBank
from vino_core.bank.report import Report
from vino_core.data.boxes import Box, checked_box
from vino_core.data.drafts import drafted
from vino_core.data.images import ImageSource, Picture, load_picture
from vino_core.data.regions import Region, box_and_polygon
from vino_core.detections import Detections, Options, Quality
from vino_core.engine import Engine
from vino_core.errors import InputError
from vino_core.fitting.study import Progress
from vino_core.runtime.device import Precision
from vino_core.runtime.jobs import together
from vino_core.searching import search
from vino_core.stored.additions import with_checked, with_examples, without_unused_labels
from vino_core.stored.archive import FIT, Archive, write_archive
from vino_core.stored.records import Bank, CheckedDraft, Draft


class Detector:
    """One bank, in memory. Detectors that are given the same `engine` share the model."""

    def __init__(
        self,
        weights: Path | None = None,
        device: str = "auto",
        precision: Precision = "auto",
        *,
        engine: Engine | None = None,
    ) -> None:
        self.engine: Engine = engine or Engine.load(weights, device, precision)
        self.bank = Bank("")
        """All that it was taught, as a server would store it."""
        self._pictures: Pictures = {}
        self._derived: dict[str, bytes] = {}
        self._prepared: PreparedBank | None = None
        self._fit, self._changed = UNFITTED, True

    @classmethod
    def load(
        cls,
        file: str | os.PathLike[str] | bytes,
        weights: Path | None = None,
        device: str = "auto",
        precision: Precision = "auto",
        *,
        engine: Engine | None = None,
    ) -> Self:
        """A bank that a server exported, or `save` wrote. Its vectors and fit are used if this model made them."""
        with io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb") as stream:
            archive = Archive(stream)
            archive.check_pictures()
            detector = cls(weights, device, precision, engine=engine)
            detector._take(archive.bank, {digest: archive.picture(digest) for digest in archive.bank.picture_bytes})
            detector._derived = archive.learned(detector.engine.fingerprint)
        if fit := detector._derived.pop(FIT, None):
            detector._fit = detector.engine.run(detector.engine.read_fit(fit))
        return detector

    def save(self, file: str | os.PathLike[str], fit: bool = False) -> None:
        """As an export, which a server can import. `fit` adds the vectors and the fit, so that `load` is quick."""
        learned = {}
        if fit:
            self.prepare()
            learned[self.engine.fingerprint] = self._derived | {FIT: self._fit.to_bytes()}
        with drafted(Path(file)) as draft, draft.open("wb") as stream:
            write_archive(stream, self.bank, lambda digests: {key: self._pictures[key] for key in digests}, learned)

    @property
    def labels(self) -> list[str]:
        """Indexed by the label ids of detections."""
        return self.bank.names

    def add(self, image: ImageSource, label: str, boxes: Iterable[Sequence[float]], negative: bool = False) -> None:
        """Examples as `[x1, y1, x2, y2]` boxes in a scene."""
        self._add_boxes(load_picture(image), boxes, label, negative)

    def add_checked(
        self, image: ImageSource, boxes: Mapping[str, Iterable[Sequence[float]]], region: Box | None = None
    ) -> None:
        """All the objects in an image, or in its `region`, as boxes by label. `{}` says that there are none."""
        marks = [(label, box) for label, own in boxes.items() for box in own]
        checked, pictures = cut_checked(load_picture(image), [box for _, box in marks], region)
        bank, _ = with_checked(self.bank, CheckedDraft(checked, [label for label, _ in marks]), _sizes(pictures))
        self._take(bank, pictures)

    def add_crop(self, image: ImageSource, label: str, negative: bool = False) -> None:
        """An example as a picture of the object alone."""
        example, pictures = cut_crop(load_picture(image))
        self._add([Draft(example, label, negative)], pictures)

    def add_click(self, image: ImageSource, label: str, point: tuple[float, float]) -> Box:
        """The object under a point as an example. Returns its box."""
        picture = load_picture(image)
        box = self.engine.run(self.engine.box_at(picture, point))
        self._add_boxes(picture, [box], label, False)
        return box

    def describe(self, label: str, text: str) -> None:
        """A few English words, used until the class has an example."""
        example = Example("text", text=text)
        self._derived |= self.engine.run(self.engine.embed([example], {}))  # Now, so that a refused text is not kept.
        self._add([Draft(example, label)], {})

    def detect(
        self,
        image: ImageSource,
        quality: Quality = "auto",
        threshold: float | None = None,
        masks: bool = False,
        max_detections: int = 1000,
        region: Region | None = None,
        object_size: float | None = None,
    ) -> Detections:
        """`region` is a box, or a polygon as a list of points."""
        return self.detect_many([image], quality, threshold, masks, max_detections, region, object_size)[0]

    def detect_many(
        self,
        images: Iterable[ImageSource],
        quality: Quality = "auto",
        threshold: float | None = None,
        masks: bool = False,
        max_detections: int = 1000,
        region: Region | None = None,
        object_size: float | None = None,
    ) -> list[Detections]:
        """The images share batches on the device, while threads decode the next ones."""
        box, polygon = box_and_polygon(region)
        options = Options(
            quality, threshold, self.bank.thresholds, masks, max_detections, None, box, object_size, polygon
        )
        engine, bank, results = self.engine, self.prepare(), []

        def load(image: ImageSource) -> Picture:
            try:
                return load_picture(image, detail=lambda width, height: engine.detail(width, height, bank, options))
            except InputError as error:
                raise type(error)(f"{image}: {error}" if isinstance(image, str | os.PathLike) else error) from error

        with ThreadPoolExecutor() as threads:
            rest = iter(images)
            loading = (threads.map(load, batch) for batch in iter(lambda: list(islice(rest, engine.batch_size)), []))
            for pictures, _ in pairwise(chain(loading, [iter(())])):
                jobs = [search(engine, picture, bank, options, self._fit) for picture in pictures]
                results += engine.run(together(jobs, engine.batch_size))
        return [replace(found, names=self.labels) for found in results]

    def report(self) -> Report:
        """How good the bank is, going by its checked images. Its label ids index `labels`."""
        self.prepare()
        return self._fit.report

    def prepare(self) -> PreparedBank:
        """Embed what was added, and fit the bank to it. `detect` does this when it has to."""
        if not (self.bank.records or self.bank.checked):
            raise InputError("the bank is empty; add an example first")
        if self._changed or self._prepared is None:
            engine, contents = self.engine, self.bank.contents
            needed = engine.needs(contents.entries)
            missing = list(dict.fromkeys(example for key, example in needed.items() if key not in self._derived))
            derived = self._derived | engine.run(engine.embed(missing, self._pictures))
            self._derived = {key: derived[key] for key in needed}
            self._prepared = engine.run(engine.prepare(contents.entries, self._derived, self._prepared))
            if contents.key != self._fit.key:
                fit = engine.run(engine.fit(contents, self._prepared, self._pictures, Progress()))
                self._fit = engine.run(engine.read_fit(fit))
            self._changed = False
        return self._prepared

    def _add_boxes(self, picture: Picture, boxes: Iterable[Sequence[float]], label: str, negative: bool) -> None:
        drawn = [checked_box(box, picture.width, picture.height) for box in boxes]
        examples, pictures = cut_boxes(picture, drawn)
        self._add(
            [Draft(example, label, negative, box) for example, box in zip(examples, drawn, strict=True)], pictures
        )

    def _add(self, drafts: Sequence[Draft], pictures: Pictures) -> None:
        bank, _ = with_examples(self.bank, drafts, _sizes(pictures))
        self._take(bank, pictures)

    def _take(self, bank: Bank, pictures: Pictures) -> None:
        self.bank, self._changed = without_unused_labels(bank), True
        self._pictures |= pictures


def _sizes(pictures: Pictures) -> dict[str, int]:
    return {digest: len(data) for digest, data in pictures.items()}
