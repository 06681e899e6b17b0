"""K-shot average precision and counts on a COCO-format set."""

import contextlib
import io
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from vino_core.data.boxes import Box, sides
from vino_core.data.formats.coco import read_coco
from vino_core.data.formats.labelled import LabelledImage, spread_sample
from vino_core.data.images import load_picture
from vino_core.detections import Quality
from vino_core.detector import Detector
from vino_core.engine import Engine
from vino_core.errors import InputError

PromptKind = Literal["box", "crop", "click", "text"]
Guess = tuple[str, float, Sequence[float]]
"""A label, a score, and a box."""
MAX_DETECTIONS = 300
LOWEST_SCORE = 0.001


@dataclass(frozen=True)
class Task:
    name: str
    examples: list[LabelledImage]
    targets: list[LabelledImage]
    checked: Sequence[LabelledImage] = ()

    @property
    def labels(self) -> list[str]:
        return sorted(
            {annotation.label for image in (*self.examples, *self.checked) for annotation in image.annotations}
        )


@dataclass(frozen=True)
class Score:
    ap: float
    ap50: float
    f1: float
    miscount: float
    """Both at the default threshold, as percentages."""
    milliseconds: float


def read_task(
    file: Path, shots: int, images: int | None = None, examples: Path | None = None, seed: int = 0, checked: int = 0
) -> Task:
    """Examples come from the file `examples`, or else from a random half of the images, which are then not targets.

    The first `checked` of the other images are taught whole, and are not targets either.
    """
    targets = read_coco(file)
    if examples:
        pool = read_coco(examples)
    else:
        random.Random(seed).shuffle(targets)
        pool, targets = targets[: len(targets) // 2], targets[len(targets) // 2 :]

    def usable(some: list[LabelledImage]) -> list[LabelledImage]:
        return [
            LabelledImage(i.path, [a for a in i.annotations if min(sides(a.box)) >= 2 and not a.crowd]) for i in some
        ]

    task = Task(
        file.resolve().parent.name,
        spread_sample(usable(pool), shots),
        targets[checked:][:images],
        usable(targets[:checked]),
    )
    if not task.examples or not any(a.label in task.labels for image in task.targets for a in image.annotations):
        raise InputError(f"{file} has too few labelled images to give both examples and targets")
    return task


def taught(engine: Engine, task: Task, kind: PromptKind = "box") -> Detector:
    """A click is the middle of the true box, and a text is the class's name."""
    detector = Detector(engine=engine)
    for label in task.labels if kind == "text" else []:
        detector.describe(label, f"a photo of a {label.replace('_', ' ').lower()}")
    for image in task.examples if kind != "text" else []:
        pixels = load_picture(image.path).pixels
        for label in dict.fromkeys(annotation.label for annotation in image.annotations):
            boxes = [annotation.box for annotation in image.annotations if annotation.label == label]
            if kind == "box":
                detector.add(pixels, label, boxes)
            for box in boxes if kind == "crop" else []:
                detector.add_crop(pixels.crop(box), label)
            for x1, y1, x2, y2 in boxes if kind == "click" else []:
                detector.add_click(pixels, label, ((x1 + x2) / 2, (y1 + y2) / 2))
    for image in task.checked:
        labels = dict.fromkeys(annotation.label for annotation in image.annotations)
        detector.add_checked(
            image.path, {label: [a.box for a in image.annotations if a.label == label] for label in labels}
        )
    detector.prepare()
    return detector


def evaluate(detector: Detector, task: Task, quality: Quality) -> Score:
    def detect(path: Path) -> list[Guess]:
        found = detector.detect(path, quality, LOWEST_SCORE, max_detections=MAX_DETECTIONS)
        return [(detector.labels[label_id], score, box) for label_id, score, box in found]

    return score_guesses(task, detect, detector.engine.threshold)


def score_guesses(task: Task, detect: Callable[[Path], list[Guess]], threshold: float = 0) -> Score:
    started = time.perf_counter()
    guesses = [detect(image.path) for image in task.targets]
    milliseconds = 1000 * (time.perf_counter() - started) / len(task.targets)
    classes = {label: number for number, label in enumerate(task.labels)}

    def row(image: int, label: str, box: Box | Sequence[float], **more: Any) -> dict[str, Any]:
        width, height = box[2] - box[0], box[3] - box[1]
        return {
            "image_id": image,
            "category_id": classes[label],
            "bbox": [*box[:2], width, height],
            "area": width * height,
            **more,
        }

    def as_coco(rows: list[dict[str, Any]]) -> Any:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": index} for index in range(len(task.targets))],
            "categories": [{"id": number} for number in classes.values()],
            "annotations": [item | {"id": number} for number, item in enumerate(rows, 1)],
        }
        coco.createIndex()
        return coco

    truth = [
        row(index, item.label, item.box, iscrowd=item.crowd)
        for index, image in enumerate(task.targets)
        for item in image.annotations
        if item.label in classes
    ]
    found = [row(index, label, box, score=score) for index, rows in enumerate(guesses) for label, score, box in rows]
    with contextlib.redirect_stdout(io.StringIO()):
        run = COCOeval(as_coco(truth), as_coco(found), "bbox")
        run.params.areaRng, run.params.maxDets = run.params.areaRng[:1], [MAX_DETECTIONS]
        run.evaluate()
        run.accumulate()
    precision = run.eval["precision"]
    ap, ap50 = (100 * float(part[part > -1].mean()) for part in (precision, precision[0]))
    cells = [cell for cell in run.evalImgs if cell]
    shown = [(np.array(cell["dtScores"]) >= threshold) & ~cell["dtIgnore"][0].astype(bool) for cell in cells]
    hits = sum(np.count_nonzero(cell["dtMatches"][0][own]) for cell, own in zip(cells, shown, strict=True))
    counts, true = np.array([own.sum() for own in shown]), np.array([np.sum(cell["gtIgnore"] == 0) for cell in cells])
    f1, miscount = 200 * hits / (counts + true).sum(), 100 * np.abs(counts - true).sum() / true.sum()
    return Score(ap, ap50, float(f1), float(miscount), milliseconds)
