"""Detections in a checked image that the fit had not seen, beside what is truly there."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from vino_core.bank.calibration import Calibration
from vino_core.bank.checked import Checked
from vino_core.data.boxes import Box
from vino_core.data.tensors import centres, iou
from vino_core.inference.candidates import Candidates
from vino_core.inference.merging import one_class_each

MOST_DETECTIONS = 3000
OVERLAPS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True, eq=False)
class Trial:
    """On the CPU. Detections come best first."""

    image: Checked
    boxes: Tensor  # N, 4; pixels
    scores: Tensor  # N
    labels: Tensor  # N
    lesser: Tensor  # N; whether another class has a better claim on the object
    matches: Tensor  # N, OVERLAPS; the object that each finds at that IoU, or -1
    true_boxes: Tensor  # M, 4
    true_labels: Tensor  # M

    @classmethod
    def of(cls, found: Candidates, image: Checked, area: Box, unfair: set[int]) -> Self:
        """Only what lies in `area`, and is of a label that the image speaks of and that is not `unfair` to try."""
        found, lesser = one_class_each(found)
        best = found.scores.argsort(descending=True, stable=True)[:MOST_DETECTIONS]
        found, lesser = found[best].to(torch.device("cpu")), lesser[best].cpu()
        boxes = torch.tensor(image.boxes, dtype=torch.float32, device="cpu").view(-1, 4)
        labels = found.classes.new_tensor(image.label_ids)

        def counted(boxes: Tensor, labels: Tensor) -> Tensor:
            inside = (centres(boxes) >= boxes.new_tensor(area[:2])) & (centres(boxes) <= boxes.new_tensor(area[2:]))
            return inside.all(1) & (labels < image.labels_known) & ~torch.isin(labels, labels.new_tensor(list(unfair)))

        kept, true = counted(found.boxes, found.classes), counted(boxes, labels)
        found, lesser = found[kept], lesser[kept]
        overlap = iou(found.boxes[:, None], boxes[true]) * (found.classes[:, None] == labels[true])
        return cls(
            image, found.boxes, found.scores, found.classes, lesser, _matches(overlap), boxes[true], labels[true]
        )

    def calibrated(self, calibration: Calibration, threshold: float) -> Tensor:
        return calibration.scores(self.scores, self.labels, self.lesser, threshold)

    @property
    def hits(self) -> Tensor:
        return self.matches[:, 0] >= 0


def mean_precision(trials: list[Trial]) -> float:
    """COCO's AP, without its interpolation. Labels weigh by the root of their objects, which steadies it."""
    scores, labels, matches, true = (
        torch.cat([getattr(t, name) for t in trials]) for name in ("scores", "labels", "matches", "true_labels")
    )
    total = weights = 0.0
    for label, objects in zip(*(part.tolist() for part in true.unique(return_counts=True)), strict=True):
        hits = (matches[labels == label] >= 0)[scores[labels == label].argsort(descending=True, stable=True)]
        precisions = hits.cumsum(0) / torch.ones_like(hits).cumsum(0)
        total, weights = total + float((precisions * hits).sum()) / len(OVERLAPS) / objects**0.5, weights + objects**0.5
    return total / max(weights, 1)


def _matches(overlap: Tensor) -> Tensor:
    """As COCO does it: in order of score, each detection takes the free object that it overlaps most."""
    matches, free = np.full((len(overlap), len(OVERLAPS)), -1), np.ones((len(OVERLAPS), overlap.shape[1]), bool)
    for row in (overlap >= OVERLAPS[0]).any(1).nonzero()[:, 0].tolist():
        offered = overlap[row].numpy() * free
        best, taken = offered.argmax(1), offered.max(1) >= OVERLAPS
        matches[row, taken], free[taken, best[taken]] = best[taken], False
    return torch.from_numpy(matches)
