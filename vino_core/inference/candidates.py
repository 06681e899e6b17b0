"""What a search has found so far: an object may be there several times, and as several classes."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from vino_core.data.tensors import Tensors
from vino_core.modeling.vino import Predictions

NEGLIGIBLE = 0.002
"""A query's lesser classes are left out below this score."""


@dataclass(frozen=True, eq=False)
class Candidates(Tensors):
    boxes: Tensor  # N, 4
    scores: Tensor  # N
    classes: Tensor  # N; label ids
    masks: Tensor  # N, 48, 48; logits. With no rows if they are not wanted
    frames: Tensor  # N, 4; what the masks cover

    @classmethod
    def of(cls, window: Predictions, masks: bool) -> Self:
        scores = window.scores
        pairs = torch.where((scores > NEGLIGIBLE) | (scores > 0) & (scores == scores.amax(1, keepdim=True)))
        kept = window.masks if masks else window.masks[:, :0]
        return cls(window.boxes[pairs], scores[pairs], window.labels[pairs], kept[pairs[0]], window.frames[pairs[0]])
