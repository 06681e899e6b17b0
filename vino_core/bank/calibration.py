"""Scores on one scale for every bank and label, so that one threshold gives the best counts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

FAINT = 0.01
"""Below this score, candidates are too many and too unlikely to be told apart. They count as not seen at all."""
CROWD_GAIN = 0.28
"""On a logit, of the log of an image's sure detections."""


@dataclass(frozen=True)
class Calibration:
    """The defaults are the means over fitted banks, in domains that the model was not trained on."""

    shifts: Mapping[int, float] = field(default_factory=dict)
    """By label id, what is added to a score's logit."""
    slope: float = 1.2
    offset: float = -0.5
    """A detection's log odds of being right are `offset` at the threshold, and rise by `slope` with its logit."""
    unseen: float = 0.3
    """Objects that get no candidate, for each one that does."""
    sure: float = 1
    """An image's raw scores above this raise all its others, since in a crowd a faint detection is more often right.
    1 where checked images have shown how crowded a bank's images are."""

    def scores(self, raw: Tensor, labels: Tensor, lesser: Tensor, threshold: float) -> Tensor:
        """`lesser` claims on an object stay under the model's `threshold`, so that it is counted once."""
        present, which = labels.unique(return_inverse=True)
        shifts = raw.new_tensor([self.shifts.get(label, 0) for label in present.tolist()])[which]
        crowd = ((raw > self.sure) & ~lesser).sum().clamp(min=1)
        scores = (raw.logit(1e-9) + shifts + CROWD_GAIN * crowd.log()).sigmoid()
        return torch.where(lesser, 0.99 * threshold * (scores / threshold).tanh(), scores)

    def chances(self, scores: Tensor, threshold: float) -> Tensor:
        """That each detection is right, from its calibrated score and the model's threshold."""
        above = scores.logit(1e-6) - logit(threshold)
        return (self.slope * above + self.offset).sigmoid() * (scores > FAINT)

    def doubt(self, chances: Tensor, shown: Tensor) -> float:
        """The expected number of false and missed objects."""
        return float((1 - chances).where(shown, chances).sum() + self.unseen * chances.sum())


def logit(score: float) -> float:
    return math.log(score / (1 - score))
