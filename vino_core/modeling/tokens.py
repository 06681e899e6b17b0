"""What the decoder is told of each selected query, and of how it stands to the others."""

from dataclasses import dataclass

import torch
from torch import Tensor

from vino_core.data.tensors import Tensors, areas, intersection, offsets, pick
from vino_core.modeling.fusion.evidence import DETAIL_EVIDENCE, EVIDENCE
from vino_core.modeling.fusion.queries import Queries
from vino_core.modeling.fusion.spaces import Regions
from vino_core.modeling.heads.region import Refined

OVERLAPPING, LOOK_ALIKES = 9, 7
"""The neighbours of a query."""
PAIR_INPUTS = EVIDENCE + DETAIL_EVIDENCE + 5
QUERY_INPUTS = 16
RELATIONS = 15


@dataclass(frozen=True, eq=False)
class Tokens(Tensors):
    boxes: Tensor  # B, K, 4; the region head's
    starts: Tensor  # B, K, 4; the queries'
    rivals: Tensor  # B, K, R
    prior: Tensor  # B, K, R; a logit of presence, from the selector and the region head
    pairs: Tensor  # B, K, R, PAIR_INPUTS
    inputs: Tensor  # B, K, QUERY_INPUTS
    neighbours: Tensor  # B, K, N; indices of queries
    relations: Tensor  # B, K, N, RELATIONS; the first is the IoU


def make_tokens(queries: Queries, wanted: Tensor, refined: Refined, regions: Regions, evidence: Tensor) -> Tokens:
    """`regions` and `evidence` are read at the refined boxes."""
    boxes, quality = regions.boxes, refined.quality.sigmoid()[..., None]
    scores = queries.scores * quality * wanted[..., None]
    confidence = scores.amax(2)
    area, shared = areas(boxes), intersection(boxes[:, :, None], boxes[:, None])
    overlap = shared / (area[..., None] + area[:, None] - shared)
    nested = shared / torch.minimum(area[..., None], area[:, None])
    cosines = regions.vectors.cosines(regions.vectors)

    # Objects of a kind look more alike within a window than across images. Boxes on one object count as one.
    copies = ((overlap > 0.55) & wanted[:, None]).sum(2).clamp(min=1)
    support = (8 * (cosines[..., :2].mean(3) - 1)).exp() * (nested < 0.3) * (wanted / copies)[:, None]
    ours, theirs = queries.rivals, queries.classes
    agreeing = ((support * confidence[:, None])[:, :, None] * (ours[..., None] == theirs[:, None, None])).sum(3)
    mass = support.sum(2, keepdim=True) + 1e-3
    votes = [(agreeing + 1e-4).log(), agreeing / mass]
    selected = [queries.presence, queries.competition.clamp(min=-6), scores]

    barred = 10 * (torch.eye(boxes.shape[1], device=boxes.device) + ~wanted[:, None])
    closeness = (overlap + 0.3 * nested + 1e-3) * (0.5 + confidence[:, None])
    neighbours = torch.cat(
        [
            (closeness - barred).topk(OVERLAPPING, 2).indices,
            ((support.sqrt() + 1e-4) * confidence[:, None] - barred).topk(LOOK_ALIKES, 2).indices,
        ],
        2,
    )
    near, rank = pick(boxes, neighbours), confidence.logit(1e-5)
    relations = [
        overlap.gather(2, neighbours),
        shared.gather(2, neighbours) / area[..., None],
        shared.gather(2, neighbours) / areas(near),
        *(pick(regions.shapes, neighbours) - regions.shapes[:, :, None])[..., :2].clamp(-2, 2).unbind(3),
        *offsets(near, boxes[:, :, None]).clamp(-1, 1).unbind(3),
        *cosines.take_along_dim(neighbours[..., None], 2).unbind(3),
        (pick(theirs, neighbours) == theirs[..., None]).float(),
        (pick(rank, neighbours) - rank[..., None]).tanh(),
        2 * pick(confidence, neighbours),
    ]
    inputs = [
        refined.quality[..., None] / 2,
        -(refined.edges.exp() * refined.edges).sum(3) - 1.5,
        offsets(boxes, queries.boxes).clamp(-1, 1) * 4,
        ((boxes < 0.004) | (boxes > 0.996)).sum(2, keepdim=True).float(),
        (refined.masks > 0).float().mean((2, 3))[..., None] * 4,
        torch.stack([rank / 2, copies.log(), mass[..., 0].log() / 2 + 1], 2),
        torch.stack([wanted.sum(1).log() - 4, confidence.amax(1)], 1)[:, None].expand(-1, boxes.shape[1], -1),
    ]
    return Tokens(
        boxes,
        queries.boxes,
        queries.rivals,
        (queries.presence.sigmoid() * quality).logit(1e-5),
        torch.cat([evidence, torch.stack([*selected, *votes], 3)], 3),
        torch.cat(inputs, 2),
        neighbours,
        torch.stack(relations, 3),
    )
