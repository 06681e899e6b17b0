"""Whitening by a bank's own scenes: it removes what a user's pictures share, and leaves what marks the object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from vino_core.data.tensors import Tensors
from vino_core.modeling.features import Features
from vino_core.modeling.prompt_encoder import unit_embeddings

# Added to a covariance, in units of its mean eigenvalue.
VARIATION, PATCH_RIDGE, EMBEDDING_RIDGE = 1.2, 0.4, 2.0
PRIOR_SCENES = 4


@dataclass(frozen=True, eq=False)
class Moments(Tensors):
    """The means and covariances of a scene's patches and of its proposals' embeddings."""

    patch_mean: Tensor  # layers, 1, D
    patch_covariance: Tensor  # layers, D, D
    embedding_mean: Tensor  # 1, E
    embedding_covariance: Tensor  # E, E; times E, so that it fits half precision

    @classmethod
    def of(cls, features: Features) -> Self:
        embeddings = unit_embeddings(features)
        mean, covariance = _moments(embeddings)
        return cls(*_moments(features.patches.flatten(1, 2)), mean, covariance * embeddings.shape[1])

    @classmethod
    def pooled(cls, scenes: Sequence[Self]) -> Self:
        """By the law of total covariance, with each scene weighing the same."""
        mean = cls.join(scenes, _average)
        _, between_patches = _moments(torch.cat([scene.patch_mean for scene in scenes], 1).float())
        _, between_embeddings = _moments(torch.cat([scene.embedding_mean for scene in scenes]).float())
        return cls(
            mean.patch_mean,
            mean.patch_covariance + between_patches,
            mean.embedding_mean,
            mean.embedding_covariance + between_embeddings * len(between_embeddings),
        )

    def with_scene(self, scene: Self) -> Self:
        """A prior, tilted towards the one scene at hand. Any further, and objects that fill it are whitened away."""
        return self.pooled([scene, *[self] * PRIOR_SCENES])


@dataclass(frozen=True, eq=False)
class Whitening(Tensors):
    patch_mean: Tensor
    patch_matrix: Tensor
    embedding_mean: Tensor
    embedding_matrix: Tensor

    @classmethod
    def of(cls, moments: Moments, variation: Tensor) -> Self:
        """It also plays down `variation`, from `variation_of`, such as an object's pose and lighting."""
        patches = whitening_matrix(moments.patch_covariance, PATCH_RIDGE, VARIATION * variation)
        embeddings = whitening_matrix(moments.embedding_covariance, EMBEDDING_RIDGE)
        return cls(moments.patch_mean, patches, moments.embedding_mean, embeddings * math.sqrt(len(embeddings)))

    @property
    def dimensions(self) -> tuple[int, int, int]:
        """The matcher's layers and width, and the proposer's width."""
        return len(self.patch_matrix), self.patch_matrix.shape[1], len(self.embedding_matrix)

    def patches(self, vectors: Tensor) -> Tensor:
        """... x layers x N x D."""
        return (vectors - self.patch_mean) @ self.patch_matrix

    def embeddings(self, vectors: Tensor) -> Tensor:
        """... x N x E."""
        return (vectors - self.embedding_mean) @ self.embedding_matrix


def variation_of(kinds: Sequence[Tensor]) -> Tensor:
    """Layers x D x D: how objects of one kind differ from each other, given N x layers x D vectors of each kind."""
    _, covariance = _moments(torch.cat([vectors - vectors.mean(0) for vectors in kinds]).transpose(0, 1))
    return covariance / _level(covariance)


def _moments(vectors: Tensor) -> tuple[Tensor, Tensor]:
    mean = vectors.mean(-2, keepdim=True)
    centred = vectors - mean
    return mean, centred.mT @ centred / vectors.shape[-2]


def _average(values: list[Tensor]) -> Tensor:
    total = torch.zeros_like(values[0], dtype=torch.float32)
    for value in values:
        total += value
    return total / len(values)


def _level(covariance: Tensor) -> Tensor:
    return covariance.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None].clamp(min=1e-3)


def whitening_matrix(covariance: Tensor, ridge: float, extra: Tensor | float = 0) -> Tensor:
    """The inverse of the Cholesky factor."""
    identity = torch.eye(covariance.shape[-1], device=covariance.device)
    factor, _ = torch.linalg.cholesky_ex(covariance + _level(covariance) * (ridge * identity + extra), upper=True)
    inverse: Tensor = torch.linalg.solve_triangular(factor, identity, upper=True)
    return inverse
