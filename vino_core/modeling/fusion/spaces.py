"""The whitened spaces in which prompts and an image are compared."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.tensors import Tensors, iou_matrix, pick
from vino_core.modeling.encoders.regions import colour_histograms, layout_weights, pooling_weights
from vino_core.modeling.features import Batch
from vino_core.modeling.prompt_encoder import Prompts, log_shapes, unit_embeddings
from vino_core.modeling.whitening import Whitening

DETAILS = 6


@dataclass(frozen=True, eq=False)
class Vectors(Tensors):
    """Unit vectors of ... x N regions."""

    matcher: Tensor  # ..., N, layers x D
    proposer: Tensor  # ..., N, E
    colour: Tensor  # ..., N, 64

    @classmethod
    def unit(cls, layers: Tensor, embeddings: Tensor, histograms: Tensor) -> Self:
        return cls(joined(layers), normalize(embeddings, dim=-1), histograms.clamp(min=0).sqrt())

    @classmethod
    def of(cls, prompts: Prompts, whitening: Whitening) -> Self:
        layers = whitening.patches(prompts.inside.transpose(0, 1)).transpose(0, 1)
        return cls.unit(layers, whitening.embeddings(prompts.embeddings.mean(1)), prompts.colour)

    def cosines(self, other: "Vectors") -> Tensor:
        """... x N x other's N x 3."""
        pairs = (self.matcher, other.matcher), (self.proposer, other.proposer), (self.colour, other.colour)
        return torch.stack([ours @ theirs.mT for ours, theirs in pairs], -1)


@dataclass(frozen=True, eq=False)
class Details(Tensors):
    """What the mean over a box loses, as unit vectors. Only examples and selected queries are read so closely."""

    texture: Tensor  # ..., N, D; the matcher's first layer
    context: Tensor  # ..., N, D; the surroundings less the inside
    slopes: Tensor  # ..., N, 2, D; across and down

    @classmethod
    def unit(cls, texture: Tensor, layout: Tensor) -> Self:
        slopes = normalize(layout[..., 1:, :].flatten(-2), dim=-1).unflatten(-1, (2, -1))
        return cls(normalize(texture, dim=-1), normalize(layout[..., 0, :], dim=-1), slopes)

    @classmethod
    def of(cls, prompts: Prompts, whitening: Whitening) -> Self:
        middle = prompts.inside.shape[1] // 2
        texture = (prompts.inside[:, 0] - whitening.patch_mean[0]) @ whitening.patch_matrix[0]
        return cls.unit(texture, prompts.layout[:, :, middle] @ whitening.patch_matrix[middle])

    def cosines(self, other: Self) -> Tensor:
        """... x N x other's N x DETAILS. Slopes are compared as they are, mirrored, and at the best turn of each."""
        products = self.slopes.flatten(-3, -2) @ other.slopes.flatten(-3, -2).mT
        xx, xy, yx, yy = (products[..., row::2, column::2] for row in range(2) for column in range(2))
        layouts = xx + yy, yy - xx, torch.hypot(xx + yy, xy - yx), torch.hypot(yy - xx, xy + yx)
        return torch.stack([self.texture @ other.texture.mT, self.context @ other.context.mT, *layouts], -1)


@dataclass(frozen=True, eq=False)
class Regions(Tensors):
    """Boxes, and what lies under them. Each takes the embedding of the proposal that it overlaps most."""

    boxes: Tensor  # B, N, 4
    vectors: Vectors
    embeddings: Tensor  # B, N, E; not whitened
    calibration: Tensor  # B, N, 2
    lengths: Tensor  # B, N, 2; the logs of the embedding's, before whitening and after
    overlaps: Tensor  # B, N, 3; with the nearest two proposals, and with all
    shapes: Tensor  # B, N, 3; log size, log aspect, and log size in patches


@dataclass(frozen=True, eq=False)
class Whitened(Tensors):
    """A batch of windows in a bank's whitened spaces."""

    batch: Batch
    patches: Tensor  # B, patches, layers, D
    embeddings: Tensor  # B, P, E
    colours: Tensor  # B, patches, 64

    @classmethod
    def of(cls, batch: Batch, whitening: Whitening) -> Self:
        patches = whitening.patches(batch.patches.flatten(2, 3)).transpose(1, 2).contiguous()
        embeddings = whitening.embeddings(unit_embeddings(batch))
        return cls(batch, patches, embeddings, colour_histograms(batch.pixels, *batch.grid))

    def read(self, boxes: Tensor) -> Regions:
        batch, overlap = self.batch, iou_matrix(boxes, self.batch.boxes)
        (best, nearest), weights = overlap.topk(2, -1), pooling_weights(boxes, *batch.grid)
        raw, whitened = pick(batch.embeddings, nearest[..., 0]), pick(self.embeddings, nearest[..., 0])
        layers = (weights @ self.patches.flatten(2)).unflatten(2, self.patches.shape[2:])
        shapes = log_shapes(boxes, batch.aspect[:, None])
        return Regions(
            boxes,
            Vectors.unit(layers, whitened, weights @ self.colours),
            normalize(raw, dim=-1),
            pick(batch.calibration, nearest[..., 0]),
            torch.stack([raw.norm(dim=-1), whitened.norm(dim=-1)], -1).log(),
            torch.cat([best, (overlap**3).sum(-1, keepdim=True).log1p()], -1),
            torch.cat([shapes, shapes[..., :1] + math.log(math.prod(batch.grid)) / 2], -1),
        )

    def details(self, boxes: Tensor) -> Details:
        inside = pooling_weights(boxes, *self.batch.grid)
        weights = layout_weights(boxes, inside, *self.batch.grid).flatten(1, 2)
        layout = weights @ self.patches[:, :, self.patches.shape[2] // 2]
        return Details.unit(inside @ self.patches[:, :, 0], layout.unflatten(1, (-1, 3)))


def joined(layers: Tensor) -> Tensor:
    """... x layers x D as one unit vector, in whose cosines each layer counts twice as much as the one before."""
    shares = (math.log(2) * torch.arange(layers.shape[-2], device=layers.device)).softmax(0)
    return torch.flatten(layers * (shares.sqrt() / layers.norm(dim=-1).clamp(min=1e-12))[..., None], -2)


def similarity(cosines: Tensor) -> Tensor:
    """The frozen similarity on which the trained parts build."""
    return 1.75 * cosines[..., 0] + 0.5 * cosines[..., 1]
