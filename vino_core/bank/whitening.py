"""Whitening by a bank's own scenes: it removes what a user's pictures share, and leaves what marks the object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from vino_core.bank.prompts import unit_embeddings
from vino_core.encoders.backbones import Features
from vino_core.tensors import Tensors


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


@dataclass(frozen=True, eq=False)
class Whitening(Tensors):
    patch_mean: Tensor
    patch_factor: Tensor
    embedding_mean: Tensor
    embedding_factor: Tensor

    @classmethod
    def of(cls, moments: Moments) -> Self:
        embedding_factor = _factor(moments.embedding_covariance, 2) / math.sqrt(len(moments.embedding_covariance))
        return cls(moments.patch_mean, _factor(moments.patch_covariance, 1), moments.embedding_mean, embedding_factor)

    def patches(self, vectors: Tensor) -> Tensor:
        """Layers x N x D."""
        return self.directions(vectors - self.patch_mean)

    def directions(self, differences: Tensor) -> Tensor:
        return _solve(self.patch_factor, differences)

    def embeddings(self, vectors: Tensor) -> Tensor:
        """N x E."""
        return _solve(self.embedding_factor, vectors - self.embedding_mean)


def _moments(vectors: Tensor) -> tuple[Tensor, Tensor]:
    mean = vectors.mean(-2, keepdim=True)
    centred = vectors - mean
    return mean, centred.mT @ centred / vectors.shape[-2]


def _average(values: list[Tensor]) -> Tensor:
    total = torch.zeros_like(values[0], dtype=torch.float32)
    for value in values:
        total += value
    return total / len(values)


def _factor(covariance: Tensor, ridge: float) -> Tensor:
    """The Cholesky factor, after adding `ridge` times the mean eigenvalue."""
    level = covariance.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None].clamp(min=1e-3)
    identity = torch.eye(covariance.shape[-1], device=covariance.device)
    factor: Tensor = torch.linalg.cholesky_ex(covariance + ridge * level * identity, upper=True)[0]
    return factor


def _solve(factor: Tensor, vectors: Tensor) -> Tensor:
    solved: Tensor = torch.linalg.solve_triangular(factor, vectors, upper=True, left=False)
    return solved
