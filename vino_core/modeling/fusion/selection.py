"""Top-k query selection."""

from torch import Tensor
from torchvision.ops import nms

from vino_core.data.tensors import iou

MAX_QUERIES = 256
MIN_QUERIES = 12
FLOOR = 0.015
OUTSHONE = 0.15
"""A box with less than this share of the score of one that it overlaps is not worth a look."""


def select_queries(boxes: Tensor, scores: Tensor) -> Tensor:
    """Indices of the likeliest distinct boxes, best first. A crowded window gets more of them than an empty one."""
    order: Tensor = nms(boxes, scores, 0.7)
    order = order[: max(int((scores[order] > FLOOR).sum()), MIN_QUERIES)]
    rivals = ((iou(boxes[order, None], boxes[order]) > 0.3) * scores[order]).amax(1)
    kept = scores[order] >= OUTSHONE * rivals
    kept[:MIN_QUERIES] = True
    return order[kept][:MAX_QUERIES]
