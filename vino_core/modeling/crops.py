"""What stands in for the scene that a crop lacks."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from vino_core.data.tensors import Tensors
from vino_core.modeling.prompt_encoder import Prompts


@dataclass(frozen=True, eq=False)
class CropAdapter(Tensors):
    """Affine corrections that move a crop's vectors towards those of the same object in a scene."""

    inside: Tensor  # layers, D + 1, D
    embeddings: Tensor  # 2, E + 1, E

    @classmethod
    def fit(cls, crops: Prompts, in_scenes: Prompts) -> Self:
        return cls(_ridge(crops.inside, in_scenes.inside), _ridge(crops.embeddings, in_scenes.embeddings))

    def __call__(self, crops: Prompts) -> Prompts:
        """A crop's size says nothing, so it is blanked."""
        return replace(
            crops,
            inside=_corrected(crops.inside, self.inside),
            embeddings=normalize(_corrected(crops.embeddings, self.embeddings), dim=-1),
            shape=crops.shape * crops.shape.new_tensor([0, 1, 0, 1, 1]),
            bias=torch.zeros_like(crops.bias),
            cropped=torch.ones_like(crops.cropped),
        )


def _corrected(vectors: Tensor, correction: Tensor) -> Tensor:
    return vectors + torch.einsum("nkd,kde->nke", pad(vectors, (0, 1), value=1), correction)


def _ridge(given: Tensor, wanted: Tensor) -> Tensor:
    x, y = given.transpose(0, 1), (wanted - given).transpose(0, 1)
    x_mean, y_mean = x.mean(1, keepdim=True), y.mean(1, keepdim=True)
    gram = (x - x_mean).mT @ (x - x_mean)
    ridge = 6 * gram.diagonal(dim1=1, dim2=2).mean(1)[:, None, None] * torch.eye(x.shape[2], device=x.device)
    slope = torch.linalg.solve(gram + ridge, (x - x_mean).mT @ (y - y_mean))
    return torch.cat([slope, y_mean - x_mean @ slope], 1)
