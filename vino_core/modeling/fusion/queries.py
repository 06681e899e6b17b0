"""Where queries come from, and top-k selection among them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from vino_core.data.tensors import Tensors, around, iou_matrix, pick
from vino_core.modeling.config import NetworkConfig
from vino_core.modeling.encoders.regions import patch_centres
from vino_core.modeling.fusion.attention import Fused

CONSIDERED = 512
"""Of the best boxes, in suppression."""
ROUNDS = 6
QUERY_STEP = 4


@dataclass(frozen=True, eq=False)
class Queries(Tensors):
    boxes: Tensor  # B, Q, 4
    rivals: Tensor  # B, Q, R; indices of classes
    presence: Tensor  # B, Q, R; logits
    competition: Tensor  # B, Q, R; log probabilities

    @property
    def scores(self) -> Tensor:
        return self.presence.sigmoid() * (self.competition / 2).exp()

    @property
    def classes(self) -> Tensor:
        """B x Q: the likeliest."""
        return self.rivals.gather(-1, self.scores.argmax(-1, keepdim=True))[..., 0]


def peak_boxes(fused: Fused, aspect: Tensor, config: NetworkConfig) -> Tensor:
    """Boxes of the examples' shape wherever the image resembles them, for objects that the proposer never boxes."""
    rows, columns = fused.maps.shape[3:]
    size, stretch = fused.shapes[..., 0], (fused.shapes[..., 1] - aspect.log()[:, None]) / 2
    width, height = (size + stretch).exp().clamp(1 / columns, 1), (size - stretch).exp().clamp(1 / rows, 1)
    heat = _blur(rows, height) @ (fused.maps[:, :, 0] + fused.maps[:, :, 1]) @ _blur(columns, width).mT
    best, classes = heat.flatten(2).max(1)
    boxes = around(patch_centres(rows, columns, heat.device), pick(torch.stack([width, height], 2), classes))
    boxes = pick(boxes.clamp(0, 1), best.topk(min(CONSIDERED, rows * columns), 1).indices)
    return pick(boxes, _first(_distinct(iou_matrix(boxes, boxes), config.peak_overlap), config.peaks))


def select(queries: Queries, config: NetworkConfig, k: int | None) -> tuple[Queries, Tensor]:
    """The k likeliest distinct queries, and B x k flags of those that are wanted: a crowded window wants more.

    The others are padding, and change no result. With no `k`, it is what the fullest window wants.
    """
    scores, order = queries.scores.amax(2).topk(min(CONSIDERED, queries.boxes.shape[1]), 1)
    overlap = iou_matrix(*[pick(queries.boxes, order)] * 2)
    distinct = _distinct(overlap, config.query_overlap)
    brightest = ((overlap > 0.3) * (scores * distinct)[:, None]).amax(2)
    likely = distinct & (scores > config.query_floor) & (scores >= config.outshone * brightest)
    priority = likely.int() + distinct
    count = likely.sum(1, keepdim=True).clamp(config.fewest_queries, config.most_queries)
    chosen = _first(priority, k or -(-int(count.max()) // QUERY_STEP) * QUERY_STEP)
    return queries.pick(order.gather(1, chosen)), torch.arange(chosen.shape[1], device=chosen.device) < count


def _distinct(overlap: Tensor, limit: float) -> Tensor:
    """Non-maximum suppression of boxes that come best first, as a fixed number of products (Cluster-NMS)."""
    beats = (overlap > limit).triu(1).float()
    kept = torch.ones_like(beats[:, :1])
    for _ in range(ROUNDS):
        kept = (kept @ beats == 0).float()
    return kept[:, 0] > 0


def _first(priority: Tensor, count: int) -> Tensor:
    return priority.int().argsort(dim=1, descending=True, stable=True)[:, :count]


def _blur(count: int, sides: Tensor) -> Tensor:
    steps = torch.arange(count, device=sides.device) / count
    return (-0.5 * ((steps[:, None] - steps) / (sides[..., None, None] / 4)).square()).clamp(min=-15).softmax(-1)
