"""A bank of drawn trays on one engine, whose steps can be run, compared and timed one by one."""

from dataclasses import replace

from vino_core.bank.checked import cut_checked
from vino_core.bank.contents import Contents
from vino_core.bank.examples import Pictures
from vino_core.data.boxes import Box
from vino_core.data.images import load_picture
from vino_core.data.trays import tray
from vino_core.detections import Detections, Options
from vino_core.engine import Engine
from vino_core.fitting.study import Progress

LABELS = (0, 1)
"""The washers and the nuts. The bars are background."""
UNSEEN = 1000
"""The seed of the first tray that no bank holds."""


def objects(seed: int) -> list[tuple[int, Box]]:
    return [(label, box) for label in LABELS for box in tray(seed)[1][label]]


class TrayBank:
    """Taught, but not yet fitted, from so many checked images."""

    def __init__(self, engine: Engine, images: int) -> None:
        self.engine, checked = engine, []
        self.pictures: Pictures = {}
        for seed in range(images):
            labels, boxes = zip(*objects(seed), strict=True)
            image, pictures = cut_checked(load_picture(tray(seed)[0]), boxes)
            checked.append(replace(image, label_ids=labels, labels_known=len(LABELS)))
            self.pictures |= pictures
        self.contents = Contents.of(checked)
        self.derived = engine.run(engine.embed([entry.example for entry in self.contents.entries], self.pictures))
        self.bank = engine.run(engine.prepare(self.contents.entries, self.derived))

    def fit(self) -> bytes:
        return self.engine.run(self.engine.fit(self.contents, self.bank, self.pictures, Progress()))

    def detect(self, fit: bytes, seed: int, options: Options) -> Detections:
        """`fit` may be another engine's."""
        read = self.engine.run(self.engine.read_fit(fit))
        return self.engine.run(self.engine.detect(load_picture(tray(seed)[0]), self.bank, options, read))
