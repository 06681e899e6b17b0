"""Telling look-alikes apart from the matcher's view of each object alone, which shows more than its window did."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.tensors import Tensors


@dataclass(frozen=True, eq=False)
class CloseLook(Tensors):
    labels: Tensor  # C; ids
    mean: Tensor  # layers, D
    whitening: Tensor  # layers, D, D
    weights: Tensor  # layers x D, C
    trust: Tensor  # 2; in the window's opinion, and in the crop's

    def vectors(self, crops: Tensor) -> Tensor:
        """From the matcher's N x layers x D means over crops."""
        return normalize(torch.einsum("nld,lde->nle", crops - self.mean, self.whitening).flatten(1), dim=1)

    def opinions(self, crops: Tensor, scores: Tensor) -> Tensor:
        """N x C x 2 logits, given the N x C scores that the objects have so far."""
        so_far = (scores / scores.amax(1, keepdim=True).clamp(min=1e-9) + 0.01).log()
        return torch.stack([so_far, self.vectors(crops) @ self.weights], 2)

    def __call__(self, crops: Tensor, scores: Tensor) -> Tensor:
        """N x C probabilities."""
        return (self.opinions(crops, scores) @ self.trust).softmax(1)
