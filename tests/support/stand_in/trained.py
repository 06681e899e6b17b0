"""Stand-ins for the three trained modules."""

import torch
from torch import nn

from vino_core.modeling.heads.region import Refined
from vino_core.modeling.heads.views import BINS, SIDE, bin_shares

# Columns of the evidence.
NEAREST = 16  # the cosine of the query's embedding to the class's nearest slot
NEGATIVE_LEAD, HAS_NEGATIVES = 21, 24  # how much nearer a negative is, if there is one
LOG_LENGTH = 37  # of the query's embedding
PEAK = 38  # zero for a proposal


class Alignment(nn.Module):
    """A proposal is present if it has the colour of an example, and no negative is as near."""

    def standardise(self, scalars, fusion=True):
        return scalars

    def forward(self, standard, learned=True):
        nearest, lead = standard[..., NEAREST], standard[..., NEGATIVE_LEAD]
        wanted = (nearest > 0.9) & (standard[..., PEAK] == 0) & ~((lead > -0.05) & (standard[..., HAS_NEGATIVES] > 0))
        presence = torch.where(wanted, standard[..., LOG_LENGTH].exp(), 0).logit(1e-5)
        return presence, (30 * nearest).log_softmax(0)


class Region(nn.Module):
    """It gives each query its own box and a full mask. Its parameters move all three outputs, so it can be fitted."""

    def __init__(self):
        super().__init__()
        self.edges = nn.Parameter(torch.zeros(4, BINS))
        self.mask, self.quality = nn.Parameter(torch.tensor(4.0)), nn.Parameter(torch.tensor(6.0))

    def fold_norms(self):
        """It has none."""

    def forward(self, views):
        count, reach = len(views.frames), views.priors[:, -2:].clamp(0, 1) / 2
        shares = bin_shares(torch.cat([0.5 - reach, 0.5 + reach], 1))
        edges = ((shares + 1e-8).log() + self.edges).log_softmax(2)
        return Refined(edges, self.mask.repeat(count, SIDE, SIDE), self.quality.repeat(count))


class Decoder(nn.Module):
    """It corrects nothing."""

    def forward(self, tokens):
        return tokens.prior.sigmoid() * tokens.competition.exp(), tokens.boxes
