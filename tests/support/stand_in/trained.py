"""Stand-ins for the three trained modules."""

import torch
from torch import nn

from vino_core.modeling.decoder import Decoded
from vino_core.modeling.fusion.evidence import EVIDENCE, Evidence
from vino_core.modeling.heads.alignment import AlignmentHead
from vino_core.modeling.heads.region import Refined
from vino_core.modeling.heads.views import BINS, SIDE, bin_shares


class Selector(AlignmentHead):
    """A proposal is present if it has the colour of an example, and no negative is as near."""

    def __init__(self):
        super().__init__(EVIDENCE)

    def forward(self, flat, learned=True):
        seen = Evidence.from_flat(flat)
        nearest, overruled = (
            seen.nearest[..., 1],
            (seen.negative_lead[..., 1] > -0.05) & (seen.has_negatives[..., 0] > 0),
        )
        wanted = (nearest > 0.9) & (seen.overlaps[..., 0] > 0.9999) & ~overruled
        return flat, torch.where(wanted, seen.lengths[..., 0].exp(), 0).logit(1e-5), (30 * nearest).log_softmax(-1)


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
    """It only drops the boxes that lie beside a proposal, which a real region head would have moved onto it."""

    def forward(self, tokens, config):
        seen = Evidence.from_flat(tokens.pairs[..., :EVIDENCE])
        competition, beside = (30 * seen.nearest[..., 1]).log_softmax(-1), seen.overlaps[..., 0] < 0.7
        return Decoded(tokens.boxes, (tokens.prior - 20 * beside).sigmoid() * competition.exp(), competition)
