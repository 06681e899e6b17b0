"""Top-k query selection."""

from torch import Tensor
from torchvision.ops import nms

MAX_QUERIES = 256
MIN_QUERIES = 12
FLOOR = 0.015


def select_queries(boxes: Tensor, scores: Tensor) -> Tensor:
    """Indices of the likeliest distinct boxes, best first. A crowded window gets more of them than an empty one."""
    order: Tensor = nms(boxes, scores, 0.75)[:MAX_QUERIES]
    return order[: max(int((scores[order] > FLOOR).sum()), MIN_QUERIES)]
