"""The whitened spaces in which prompts and an image are compared."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.tensors import Tensors, iou
from vino_core.modeling.encoders.regions import colour_histograms, pooling_weights
from vino_core.modeling.features import Features
from vino_core.modeling.prompt_encoder import Prompts, unit_embeddings
from vino_core.modeling.whitening import Whitening


@dataclass(frozen=True, eq=False)
class Vectors(Tensors):
    """Unit vectors of N regions."""

    layers: Tensor  # N, layers, D
    embedding: Tensor  # N, E
    colour: Tensor  # N, 64

    @classmethod
    def unit(cls, layers: Tensor, embedding: Tensor, colour: Tensor) -> Self:
        """`layers` comes layer first, as whitening gives it."""
        return cls(normalize(layers, dim=-1).transpose(0, 1), normalize(embedding, dim=-1), colour.clamp(min=0).sqrt())

    @classmethod
    def of(cls, prompts: Prompts, whitening: Whitening) -> Self:
        layers = whitening.patches(prompts.inside.transpose(0, 1))
        return cls.unit(layers, whitening.embeddings(prompts.embeddings.mean(1)), prompts.colour)

    def flat(self) -> Tensor:
        """N x all values, with each space weighed by how much it tells."""
        return torch.cat(
            [self.layers.flatten(1) / self.layers.shape[1] ** 0.5, 0.7 * self.embedding, 0.3 * self.colour], 1
        )

    def by_layer(self, other: Self) -> Tensor:
        """Layers x N x other's N cosines."""
        return self.layers.transpose(0, 1) @ other.layers.permute(1, 2, 0)

    def cosines(self, other: Self) -> Tensor:
        """3 x N x other's N: in the matcher's layers together, the proposer's embeddings, and colour."""
        return torch.stack(
            [blend(self.by_layer(other)), self.embedding @ other.embedding.T, self.colour @ other.colour.T]
        )


def blend(by_layer: Tensor) -> Tensor:
    """A mean over the first axis in which each layer counts twice as much as the one before."""
    weights = 2.0 ** torch.arange(len(by_layer), device=by_layer.device)
    return torch.einsum("l,l...->...", weights / weights.sum(), by_layer)


def similarity(cosines: Tensor) -> Tensor:
    """The frozen similarity on which the trained parts build."""
    return 1.75 * cosines[0] + 0.5 * cosines[1]


class Whitened:
    """A window's features in a bank's whitened spaces."""

    def __init__(self, features: Features, whitening: Whitening) -> None:
        self.features, self.whitening = features, whitening
        _, self.rows, self.columns, _ = features.patches.shape
        self.patches = whitening.patches(features.patches.flatten(1, 2))  # layers, patches, D
        self.embeddings = whitening.embeddings(unit_embeddings(features))
        self.colours = colour_histograms(features)
        self.proposals = self._pool(features.boxes, self.embeddings)

    def regions(self, boxes: Tensor) -> tuple[Vectors, Tensor, Tensor]:
        """Vectors for any boxes; and the proposal that lends each its embedding, with their overlap."""
        overlap, nearest = iou(boxes[:, None], self.features.boxes).max(1)
        return self._pool(boxes, self.embeddings[nearest]), nearest, overlap

    def _pool(self, boxes: Tensor, embeddings: Tensor) -> Vectors:
        weights = pooling_weights(boxes, self.rows, self.columns)
        return Vectors.unit(weights @ self.patches, embeddings, weights @ self.colours)
