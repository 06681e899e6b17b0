"""The DETR decoder.

Each query attends to those that it overlaps, so that duplicates, parts and groups give way; and to those that look
like it, so that the window's objects vouch for each other.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vino_core.data.tensors import Tensors, pick, shifted
from vino_core.modeling.config import NetworkConfig
from vino_core.modeling.heads.alignment import AlignmentHead
from vino_core.modeling.tokens import PAIR_INPUTS, QUERY_INPUTS, RELATIONS, Tokens

SAME_OBJECT = 0.55


@dataclass(frozen=True, eq=False)
class Decoded(Tensors):
    boxes: Tensor  # B, K, 4
    scores: Tensor  # B, K, R
    competition: Tensor  # B, K, R; log probabilities


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, relation_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.query, self.key_value = (
            nn.LayerNorm(width),
            nn.Linear(width, width),
            nn.Linear(width, 2 * width),
        )
        self.bias = nn.Linear(relation_width, heads)
        self.output = nn.Linear(width + heads * RELATIONS, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor, tokens: Tokens, related: Tensor) -> Tensor:
        normed = self.norm(x)
        query = self.query(normed).unflatten(2, (1, self.heads, -1))
        key, value = pick(self.key_value(normed), tokens.neighbours).unflatten(3, (2, self.heads, -1)).unbind(3)
        logits = (query * key).sum(-1) * key.shape[-1] ** -0.5 + self.bias(related)
        # One more logit, fixed at zero, lets a query attend to nothing.
        weights = nn.functional.pad(logits, (0, 0, 0, 1)).softmax(2)[:, :, :-1]  # B, K, N, heads
        gathered = [(weights[..., None] * value).sum(2).flatten(2), (weights.mT @ tokens.relations).flatten(2)]
        x = x + self.output(torch.cat(gathered, 2))
        result: Tensor = x + self.mlp(x)
        return result


class Decoder(nn.Module):
    def __init__(self, width: int = 96, depth: int = 2, heads: int = 4, relation_width: int = 24) -> None:
        super().__init__()
        self.alignment, self.embed = AlignmentHead(PAIR_INPUTS, width), nn.Linear(width + QUERY_INPUTS, width)
        self.relate = nn.Sequential(nn.Linear(RELATIONS, relation_width), nn.ReLU())
        self.layers = nn.ModuleList(Layer(width, heads, relation_width) for _ in range(depth))
        self.norm, self.vote = nn.LayerNorm(width), nn.Linear(relation_width, 1)
        self.output = nn.Linear(width, 9 + width)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, tokens: Tokens, config: NetworkConfig) -> Decoded:
        pairs, presence, competition = self.alignment(tokens.pairs, config.alignment)
        x = self.embed(torch.cat([(competition.exp()[..., None] * pairs).sum(2), tokens.inputs], 2))
        related = self.relate(tokens.relations)
        for layer in self.layers:
            x = layer(x, tokens, related)
        weight, doubt, residual, reading = self.output(self.norm(x)).split([1, 4, 4, x.shape[2]], 2)
        # Each edge may go back towards its query's, since the proposer often had it right. Then duplicates vote.
        own, overlap = tokens.boxes.lerp(tokens.starts, (doubt - 1.5).sigmoid()), tokens.relations[..., 0]
        votes = pick(weight[..., 0], tokens.neighbours) + self.vote(related)[..., 0] + 4 * (overlap - 1)
        shares = torch.cat([weight, votes.masked_fill(overlap < SAME_OBJECT, -1e4)], 2).softmax(2)
        voted = (shares[..., None] * torch.cat([own[:, :, None], pick(own, tokens.neighbours)], 2)).sum(2)
        correction = presence + 4 + reading[..., :1] + (pairs * reading[:, :, None]).mean(3)
        gain, power = (1, 1 / 3) if self.training else (config.decoder_gain * config.decoder, config.class_power)
        scores = (tokens.prior + gain * correction).sigmoid() * (power * competition).exp()
        return Decoded(
            shifted(voted, 0.05 * residual).clamp(0, 1) if config.decoder else tokens.boxes, scores, competition
        )
