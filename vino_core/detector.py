"""The library's face: teach a bank, then detect with it, with no server."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vino_core.bank.checked import Checked, cut_checked
from vino_core.bank.contents import Contents
from vino_core.bank.examples import Entry, Example, Pictures, cut_boxes, cut_crop
from vino_core.bank.fit import UNFITTED
from vino_core.bank.prepared import PreparedBank
from vino_core.bank.report import Report
from vino_core.data.boxes import Box, checked_box
from vino_core.data.images import ImageSource, Picture, load_picture
from vino_core.detections import Detections, Options, Quality
from vino_core.engine import Engine
from vino_core.errors import InputError
from vino_core.fitting.study import Progress
from vino_core.runtime.device import Precision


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
        self.labels: list[str] = []
        """Indexed by the label ids of detections."""
        self._statements: dict[str, Entry | Checked] = {}
        self._pictures: Pictures = {}
        self._derived: dict[str, bytes] = {}
        self._bank: PreparedBank | None = None
        self._fit, self._changed = UNFITTED, True

    def add(self, image: ImageSource, label: str, boxes: Iterable[Sequence[float]], negative: bool = False) -> None:
        """Examples as `[x1, y1, x2, y2]` boxes in a scene."""
        self._add_boxes(load_picture(image), boxes, label, negative)

    def add_checked(
        self, image: ImageSource, boxes: Mapping[str, Iterable[Sequence[float]]], region: Box | None = None
    ) -> None:
        """All the objects in an image, or in its `region`, as boxes by label. `{}` says that there are none."""
        marks = [(label, box) for label, own in boxes.items() for box in own]
        checked, pictures = cut_checked(load_picture(image), [box for _, box in marks], region)
        label_ids = tuple(self._label_id(label) for label, _ in marks)
        self._state([replace(checked, label_ids=label_ids, labels_known=len(self.labels))], pictures)

    def add_crop(self, image: ImageSource, label: str, negative: bool = False) -> None:
        """An example as a picture of the object alone."""
        example, pictures = cut_crop(load_picture(image))
        self._add([(example, None)], pictures, label, negative)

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
        self._add([(example, None)], {}, label, False)

    def detect(
        self,
        image: ImageSource,
        quality: Quality = "auto",
        threshold: float | None = None,
        masks: bool = False,
        max_detections: int = 1000,
        region: Box | None = None,
        object_size: float | None = None,
    ) -> Detections:
        bank, options = (
            self.prepare(),
            Options(quality, threshold, {}, masks, max_detections, None, region, object_size),
        )
        picture = load_picture(image, detail=lambda width, height: self.engine.detail(width, height, bank, options))
        return self.engine.run(self.engine.detect(picture, bank, options, self._fit))

    def report(self) -> Report:
        """How good the bank is, going by its checked images. Its label ids index `labels`."""
        self.prepare()
        return self._fit.report

    def prepare(self) -> PreparedBank:
        """Embed what was added, and fit the bank to it. `detect` does this when it has to."""
        if not self._statements:
            raise InputError("the bank is empty; add an example first")
        if self._changed or self._bank is None:
            engine, contents = self.engine, Contents.of(list(self._statements.values()))
            needed = engine.needs(contents.entries)
            missing = list(dict.fromkeys(example for key, example in needed.items() if key not in self._derived))
            derived = self._derived | engine.run(engine.embed(missing, self._pictures))
            self._derived = {key: derived[key] for key in needed}
            self._bank = engine.run(engine.prepare(contents.entries, self._derived, self._bank))
            if contents.key != self._fit.key:
                self._fit = engine.run(
                    engine.read_fit(engine.run(engine.fit(contents, self._bank, self._pictures, Progress())))
                )
            self._changed = False
        return self._bank

    def _add_boxes(self, picture: Picture, boxes: Iterable[Sequence[float]], label: str, negative: bool) -> None:
        drawn = [checked_box(box, picture.width, picture.height) for box in boxes]
        examples, pictures = cut_boxes(picture, drawn)
        self._add(zip(examples, drawn, strict=True), pictures, label, negative)

    def _add(
        self, examples: Iterable[tuple[Example, Box | None]], pictures: Pictures, label: str, negative: bool
    ) -> None:
        label_id = self._label_id(label)
        entries = [Entry(f"{example.key}{label_id}", example, label_id, negative, box) for example, box in examples]
        self._statements = {
            id: old
            for id, old in self._statements.items()
            if isinstance(old, Checked) or not any(new.replaces(old) for new in entries)
        }
        self._state(entries, pictures)

    def _state(self, statements: Sequence[Entry | Checked], pictures: Pictures) -> None:
        for statement in statements:
            self._statements.pop(statement.id, None)
            self._statements[statement.id] = statement
        self._pictures |= pictures
        self._changed = True

    def _label_id(self, label: str) -> int:
        if label not in self.labels:
            self.labels.append(label)
        return self.labels.index(label)
