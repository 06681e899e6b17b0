"""How a user draws boxes, against how the region head would: loosely, say, or with the face under the helmet.

A habit has four parts, in units of the box's sides: the shift of its centre, and how far its edges lie further out.
"""

import torch
from torch import Tensor

from vino_core.data.tensors import offsets
from vino_core.modeling.prompt_encoder import Prompts

LARGEST = 0.35
"""An edge further off than this is about another object."""
# Spreads: of habits over classes and over banks, and of a single box round its class's habit.
SHIFT, GROWTH, BANK_GROWTH, NOISE = 0.02, 0.03, 0.04, 0.05
GAIN = 0.75
"""The region head takes up the rest of a habit by itself, from the class's maps and size."""


def habits_of(drawn: Tensor, expected: Tensor) -> Tensor:
    """N x 5: each box's habit, and the mean square of its parts."""
    near, far = offsets(drawn, expected).clamp(-LARGEST, LARGEST).chunk(2, 1)
    habits = torch.cat([far + near, far - near], 1) / 2
    return torch.cat([habits, habits.square().mean(1, keepdim=True)], 1)


def likely_offsets(means: Prompts, examples: Tensor) -> Tensor:
    """C x 4, for `shifted`. A few boxes are noisy, so a class's habit counts as far as its examples agree."""
    boxed = (1 - means.cropped).clamp(min=1e-6)
    count, (habit, square) = examples[:, None] * boxed, (means.habit / boxed).split(4, 1)
    scatter = count * (square - habit.square().mean(1, keepdim=True)).clamp(min=0)
    doubt = (scatter + 2 * NOISE**2) / (count + 1) / count
    shift, growth = habit.chunk(2, 1)
    says = 1 / (doubt + GROWTH**2)
    shared = (says * growth).mean(1).sum() / (says.sum() + BANK_GROWTH**-2)
    shift = shift * SHIFT**2 / (SHIFT**2 + doubt)
    growth = shared + (growth - shared) * GROWTH**2 * says
    return GAIN * torch.cat([shift - growth, shift + growth], 1)
