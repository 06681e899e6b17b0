"""The alignment head (eq. 3 and 4): whether a query is an object of each class, and which class it is."""

import torch
from torch import Tensor, nn

FROZEN_SHARPNESS = 15


class AlignmentHead(nn.Module):
    def __init__(self, inputs: int, width: int = 96) -> None:
        super().__init__()
        self.mean, self.deviation = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))
        self.hidden = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.output = nn.Linear(width, 2)
        nn.init.zeros_(self.output.weight)

    def standardised(self, evidence: Tensor) -> Tensor:
        return ((evidence - self.mean) / self.deviation).clamp(-6, 6)

    def forward(self, evidence: Tensor, learned: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        """From ... x R x inputs, of which the first is the frozen similarity.

        Returns embeddings, presence logits, and log probabilities over the R classes.
        """
        embeddings = self.hidden(self.standardised(evidence))
        presence, residual = self.output(embeddings).unbind(-1)
        return embeddings, presence - 4, (FROZEN_SHARPNESS * evidence[..., 0] + 3 * residual * learned).log_softmax(-1)
