"""The library's face: teach a bank, then detect with it, with no server."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from vino_core.bank.examples import Entry, Example, Pictures, cut_boxes, cut_crop
from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import Box
from vino_core.data.images import ImageSource, load_picture
from vino_core.detections import Detections, Options, Quality
from vino_core.engine import Engine
from vino_core.errors import InputError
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
        self._entries: dict[str, Entry] = {}
        self._pictures: Pictures = {}
        self._bank: PreparedBank | None = None
        self._changed = True
        self._derived: dict[str, bytes] = {}

    def add(self, image: ImageSource, label: str, boxes: Iterable[Sequence[float]], negative: bool = False) -> None:
        """Examples as `[x1, y1, x2, y2]` boxes in a scene."""
        self._add(*cut_boxes(load_picture(image), list(boxes)), label, negative)

    def add_crop(self, image: ImageSource, label: str, negative: bool = False) -> None:
        """An example as a picture of the object alone."""
        example, pictures = cut_crop(load_picture(image))
        self._add([example], pictures, label, negative)

    def add_click(self, image: ImageSource, label: str, point: tuple[float, float]) -> Box:
        """The object under a point as an example. Returns its box."""
        picture = load_picture(image)
        box = self.engine.run(self.engine.box_at(picture, point))
        self._add(*cut_boxes(picture, [box]), label, False)
        return box

    def describe(self, label: str, text: str) -> None:
        """A few English words, used until the class has an example."""
        example = Example("text", text=text)
        self._derived |= self.engine.run(self.engine.embed([example], {}))  # Now, so that a refused text is not kept.
        self._add([example], {}, label, False)

    def detect(
        self,
        image: ImageSource,
        quality: Quality = "auto",
        threshold: float | None = None,
        masks: bool = False,
        max_detections: int = 1000,
        region: Box | None = None,
    ) -> Detections:
        bank, options = self.prepare(), Options(quality, threshold, {}, masks, max_detections, None, region)
        picture = load_picture(image, detail=lambda width, height: self.engine.detail(width, height, bank, options))
        return self.engine.run(self.engine.detect(picture, bank, options))

    def prepare(self) -> PreparedBank:
        """Embed what was added. `detect` does this when it has to."""
        if not self._entries:
            raise InputError("the bank is empty; add an example first")
        if self._changed or self._bank is None:
            entries = list(self._entries.values())
            needed = self.engine.needs(entries)
            missing = list(dict.fromkeys(example for key, example in needed.items() if key not in self._derived))
            derived = self._derived | self.engine.run(self.engine.embed(missing, self._pictures))
            self._derived = {key: derived[key] for key in needed}
            self._bank, self._changed = self.engine.run(self.engine.prepare(entries, self._derived, self._bank)), False
        return self._bank

    def _add(self, examples: list[Example], pictures: Pictures, label: str, negative: bool) -> None:
        if label not in self.labels:
            self.labels.append(label)
        label_id = self.labels.index(label)
        self._pictures |= pictures
        for example in examples:
            self._entries[f"{example.key}{label_id}"] = Entry(f"{example.key}{label_id}", example, label_id, negative)
        self._changed = True
