"""The alignment head (eq. 3 and 4), and the presence score by which the top-k queries are chosen."""

import torch
from torch import Tensor, nn

from vino_core.modeling.fusion.evidence import FUSED, SCALARS

FROZEN_SHARPNESS = 15


class AlignmentHead(nn.Module):
    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.mean, self.deviation = nn.Buffer(torch.zeros(SCALARS)), nn.Buffer(torch.ones(SCALARS))
        self.hidden = nn.Sequential(nn.Linear(SCALARS, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.output = nn.Linear(width, 2)
        nn.init.zeros_(self.output.weight)

    def standardise(self, scalars: Tensor, fusion: bool = True) -> Tensor:
        standard = ((scalars - self.mean) / self.deviation).clamp(-6, 6)
        if not fusion:
            standard[..., FUSED] = 0
        return standard

    def forward(self, standard: Tensor, learned: bool = True) -> tuple[Tensor, Tensor]:
        """C x Q x scalars to presence logits, and log probabilities over the classes (eq. 4); both C x Q."""
        presence, residual = self.output(self.hidden(standard)).unbind(-1)
        frozen = FROZEN_SHARPNESS * standard[..., 0] * self.deviation[0]
        return presence - 4, (frozen + 3 * residual * learned).log_softmax(0)
