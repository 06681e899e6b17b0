"""How a user draws boxes, against how the region head would: loosely, say, or with the face under the helmet.

A bias has four parts, in units of the box's sides: the shift of its centre, and how far its edges lie further out.
"""

import torch
from torch import Tensor

from vino_core.data.tensors import offsets
from vino_core.modeling.config import BiasPrior
from vino_core.modeling.prompt_encoder import Prompts


def biases_of(drawn: Tensor, expected: Tensor, prior: BiasPrior) -> Tensor:
    """N x 5: each box's bias, and the mean square of its parts."""
    near, far = offsets(drawn, expected).clamp(-prior.largest, prior.largest).chunk(2, 1)
    biases = torch.cat([far + near, far - near], 1) / 2
    return torch.cat([biases, biases.square().mean(1, keepdim=True)], 1)


def likely_offsets(means: Prompts, examples: Tensor, prior: BiasPrior) -> Tensor:
    """C x 4, for `shifted`. A few boxes are noisy, so a class's bias counts as far as its examples agree."""
    boxed = (1 - means.cropped).clamp(min=1e-6)
    count, (bias, square) = examples[:, None] * boxed, (means.bias / boxed).split(4, 1)
    scatter = count * (square - bias.square().mean(1, keepdim=True)).clamp(min=0)
    variance = (scatter + 2 * prior.noise**2) / (count + 1) / count
    shift, growth = bias.chunk(2, 1)
    precision = 1 / (variance + prior.growth**2)
    shared = (precision * growth).mean(1).sum() / (precision.sum() + prior.bank_growth**-2)
    shift = shift * prior.shift**2 / (prior.shift**2 + variance)
    growth = shared + (growth - shared) * prior.growth**2 * precision
    return prior.gain * torch.cat([shift - growth, shift + growth], 1)
