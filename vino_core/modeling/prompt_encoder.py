"""The prompt encoder: what an example's box looks like in both backbones."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.tensors import Tensors, centres, extents, iou
from vino_core.modeling.encoders.regions import COLOURS, colour_histograms, layout_weights, pooling_weights
from vino_core.modeling.features import Features


@dataclass(frozen=True, eq=False)
class Prompts(Tensors):
    """N examples. Every field can be averaged, so a slot of the bank is a prompt too."""

    inside: Tensor  # N, layers, D
    layout: Tensor  # N, 3, layers, D; the surroundings less the inside, right less left, bottom less top
    embeddings: Tensor  # N, 2, E; the most distinct proposal on the box, and the overlap-weighted mean
    colour: Tensor  # N, 64
    shape: Tensor  # N, 5; log size against the whole scene, log aspect, their squares, and |log aspect|
    bias: Tensor  # N, 5; see `box_bias`. Zero until the region head has looked
    boxed: Tensor  # N, 1; the proposer's best overlap
    cropped: Tensor  # N, 1; 1 for an example without a scene

    def flat(self) -> Tensor:
        return torch.cat([value.flatten(1) for value in vars(self).values()], 1)

    @classmethod
    def from_flat(cls, flat: Tensor, layers: int, width: int, embedding: int) -> Self:
        shapes = [(layers, width), (3, layers, width), (2, embedding), (COLOURS,), (5,), (5,), (1,), (1,)]
        parts = flat.split([math.prod(shape) for shape in shapes], 1)
        return cls(*(part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)))


def log_shapes(boxes: Tensor, aspect: Tensor) -> Tensor:
    """... x 2: the log size and log aspect of boxes in a window whose width over height is `aspect`."""
    width, height = extents(boxes).log().unbind(-1)
    return torch.stack([(width + height) / 2, width - height + aspect.log()], -1)


def unit_embeddings(features: Features) -> Tensor:
    return normalize(features.embeddings, dim=-1)


def encode_prompts(features: Features, boxes: Tensor, aspect: float, scale: float | Tensor) -> Prompts:
    """`boxes` are 0..1 of a window whose side is `scale` of its scene's."""
    _, rows, columns, _ = features.patches.shape
    inside = pooling_weights(boxes, rows, columns)
    weights = torch.cat([inside[:, None], layout_weights(boxes, inside, rows, columns)], 1)
    regions = torch.einsum("nkp,lpd->nkld", weights, features.patches.flatten(1, 2))

    unit = unit_embeddings(features)
    overlap = iou(boxes[:, None], features.boxes) + 1e-4 * _nearness(boxes, features.boxes)
    best = overlap.amax(1, keepdim=True)
    commonness = (unit @ unit.mean(0)).expand_as(overlap)
    distinct = unit[commonness.masked_fill(overlap < 0.8 * best, math.inf).argmin(1)]
    votes = normalize((overlap / best).clamp(min=0.05) ** 8, 1, dim=1)

    shape = log_shapes(boxes, boxes.new_tensor(aspect))
    shape[:, 0] += torch.as_tensor(scale, device=boxes.device).log()
    return Prompts(
        inside=regions[:, 0],
        layout=regions[:, 1:],
        embeddings=torch.stack([distinct, normalize(votes @ unit, dim=-1)], 1),
        colour=inside @ colour_histograms(features.pixels[None], rows, columns)[0],
        shape=torch.cat([shape, shape.square(), shape[:, 1:].abs()], 1),
        bias=torch.zeros_like(best).expand(-1, 5),
        boxed=best,
        cropped=torch.zeros_like(best),
    )


def _nearness(boxes: Tensor, proposals: Tensor) -> Tensor:
    """Decides among proposals when none overlaps the box."""
    return 1 / (1 + 50 * torch.cdist(centres(boxes), centres(proposals)))
