"""The DETR decoder: queries attend to those that they overlap, so duplicates, parts and groups give way."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vino_core.data.tensors import Tensors, areas, intersection, offsets, shifted
from vino_core.modeling.fusion.evidence import SCALARS
from vino_core.modeling.fusion.fit import FITS
from vino_core.modeling.fusion.kinship import KINSHIPS

NEIGHBOURS = 10
INPUTS = SCALARS + FITS + KINSHIPS + 20
RELATIONS = 11
SAME_OBJECT = 0.55
RESIDUAL_TRUST = 0.5
"""Part of what the decoder learns holds only in the training domains. Half of its correction does best on others."""


@dataclass(frozen=True, eq=False)
class Tokens(Tensors):
    """K pairs of a class and a refined query."""

    inputs: Tensor  # K, INPUTS
    boxes: Tensor  # K, 4
    starts: Tensor  # K, 4; the unrefined queries
    classes: Tensor  # K
    queries: Tensor  # K
    prior: Tensor  # K; a logit of presence, from the two heads
    competition: Tensor  # K; the log probability of the class
    neighbours: Tensor  # K, NEIGHBOURS; indices of tokens
    relations: Tensor  # K, NEIGHBOURS, RELATIONS


def relate(boxes: Tensor, classes: Tensor, queries: Tensor, rank: Tensor) -> tuple[Tensor, Tensor]:
    """Each token's most overlapping other tokens, and how it stands to them. The first four relations are offsets."""
    area, shared = areas(boxes), intersection(boxes[:, None], boxes)
    overlap = shared / (area[:, None] + area - shared)
    closeness = (overlap + 0.3 * shared / torch.minimum(area[:, None], area)) * (0.5 + rank.sigmoid())
    neighbours = (closeness + 1e-4 * rank).fill_diagonal_(-1).topk(NEIGHBOURS, 1).indices
    shared = shared.gather(1, neighbours)
    columns = [
        overlap.gather(1, neighbours),
        shared / area[:, None],
        shared / area[neighbours],
        (area[neighbours] / area[:, None]).log().clamp(-4, 4) / 2,
        (classes[neighbours] == classes[:, None]).float(),
        (queries[neighbours] == queries[:, None]).float(),
        (rank[neighbours] - rank[:, None]).tanh(),
    ]
    moves = offsets(boxes[neighbours], boxes[:, None]).clamp(-1, 1)
    return neighbours, torch.cat([moves, torch.stack(columns, -1)], -1)


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, relation_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.bias = nn.Linear(relation_width, heads)
        self.output = nn.Linear(width + heads * RELATIONS, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor, tokens: Tokens, related: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm(x)).chunk(3, -1)
        shape = (len(x), NEIGHBOURS, self.heads, -1)
        key, value = (part.index_select(0, tokens.neighbours.flatten()).view(shape) for part in (key, value))
        logits = (query.view(len(x), 1, self.heads, -1) * key).sum(-1) * key.shape[-1] ** -0.5 + self.bias(related)
        # One more logit, fixed at zero, lets a token attend to nothing.
        weights = nn.functional.pad(logits, (0, 0, 0, 1)).softmax(1)[:, :-1]  # K, NEIGHBOURS, heads
        gathered = [(weights[..., None] * value).sum(1).flatten(1), (weights.mT @ tokens.relations).flatten(1)]
        x = x + self.output(torch.cat(gathered, 1))
        result: Tensor = x + self.mlp(x)
        return result


class Decoder(nn.Module):
    def __init__(self, width: int = 96, depth: int = 2, heads: int = 4) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(INPUTS, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.relate = nn.Sequential(nn.Linear(RELATIONS, 24), nn.ReLU())
        self.layers = nn.ModuleList(Layer(width, heads, 24) for _ in range(depth))
        self.norm, self.output, self.vote = nn.LayerNorm(width), nn.Linear(width, 10), nn.Linear(24, 1)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """Scores, which are presence times competition; and boxes, on which neighbours have voted."""
        x, related = self.embed(tokens.inputs), self.relate(tokens.relations)
        for layer in self.layers:
            x = layer(x, tokens, related)
        presence, trust, doubt, residual = self.output(self.norm(x)).split([1, 1, 4, 4], 1)
        # Each edge may go back towards its query's, since the proposer often had it right.
        own = tokens.boxes.lerp(tokens.starts, (doubt - 1.5).sigmoid())
        overlap = tokens.relations[..., 4]
        votes = trust[tokens.neighbours, 0] + self.vote(related)[..., 0] + 4 * (overlap - 1)
        weights = torch.cat([trust, votes.masked_fill(overlap < SAME_OBJECT, -1e4)], 1).softmax(1)
        voted = (weights[..., None] * torch.cat([own[:, None], own[tokens.neighbours]], 1)).sum(1)
        logits = tokens.prior + presence[:, 0] * (1 if self.training else RESIDUAL_TRUST)
        return logits.sigmoid() * (tokens.competition / 3).exp(), shifted(voted, 0.05 * residual).clamp(0, 1)
