"""Choosing the objects whose class is in most doubt, and scoring them again after a close look."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import nms

from vino_core.data.tensors import iou
from vino_core.inference.candidates import Candidates
from vino_core.modeling.close_look import CloseLook
from vino_core.modeling.encoders.matcher import PATCH
from vino_core.modeling.encoders.regions import pooling_weights
from vino_core.runtime.jobs import Job

CROPS_A_WINDOW, MOST_CROPS = 5, 100
"""A crop costs about a thirtieth of a window."""
SAME_OBJECT = 0.6
FAINT = 0.03
CLASSES_KEPT = 4
BATCH = 16

Matcher = Callable[[Tensor], Tensor]
"""B x H x W x 3 bytes to B x layers x patches x D."""


def read_crops(matcher: Matcher, crops: Sequence[Image.Image]) -> Job[Tensor]:
    """N x layers x D, from square crops of one size."""
    vectors, side = [], crops[0].width // PATCH
    for start in range(0, len(crops), BATCH):
        patches = matcher(torch.from_numpy(np.stack([np.asarray(crop) for crop in crops[start : start + BATCH]])))
        vectors.append(pooling_weights(patches.new_tensor([[0, 0, 1, 1]]), side, side)[0] @ patches)
        yield []
    return torch.cat(vectors)


@dataclass(frozen=True, eq=False)
class Doubtful:
    objects: Candidates
    """Each one's best candidate."""
    scores: Tensor  # objects, labels
    others: Candidates

    @classmethod
    def among(cls, found: Candidates, labels: Tensor, windows: int) -> Self:
        most = min(CROPS_A_WINDOW * windows, MOST_CROPS)
        leaders = nms(found.boxes, found.scores, SAME_OBJECT)
        leaders = leaders[(found.scores[leaders] > FAINT) & torch.isin(found.classes[leaders], labels)][
            : 5 * MOST_CROPS
        ]
        claims = (iou(found.boxes[leaders, None], found.boxes) > SAME_OBJECT) & torch.isin(found.classes, labels)
        columns = torch.searchsorted(labels, found.classes).clamp(max=len(labels) - 1).expand_as(claims)
        scores = found.scores.new_zeros(len(leaders), len(labels)).scatter_reduce(
            1, columns, claims * found.scores, "amax"
        )
        first, second = scores.topk(2, 1).values.T
        chosen = (first.clamp(max=0.3) * (0.1 + second / first)).topk(min(most, len(leaders))).indices
        return cls(found[leaders[chosen]], scores[chosen], found[~claims[chosen].any(0)])

    def settled(self, look: CloseLook, crops: Tensor) -> Candidates:
        chances, classes = look(crops, self.scores).topk(min(CLASSES_KEPT, len(look.labels)), 1)
        # As in the decoder, a score falls only with a root of the class's probability.
        scores = self.objects.scores[:, None] * (chances / chances[:, :1]).sqrt() * chances[:, :1] ** (1 / 3)
        repeated = self.objects.map(lambda value: value.repeat_interleave(classes.shape[1], 0))
        return Candidates.join(
            [self.others, replace(repeated, scores=scores.flatten(), classes=look.labels[classes].flatten())]
        )
