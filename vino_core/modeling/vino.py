"""The trained part of the model, from evidence to scored boxes and masks."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vino_core.data.tensors import Tensors, offsets
from vino_core.modeling.decoder import Decoder, Tokens, relate
from vino_core.modeling.features import Features
from vino_core.modeling.fusion.evidence import MAPS, Evidence, shape_gaps
from vino_core.modeling.fusion.fit import box_fits
from vino_core.modeling.fusion.kinship import kinship
from vino_core.modeling.fusion.selection import FLOOR, MAX_QUERIES, select_queries
from vino_core.modeling.habits import habits_of
from vino_core.modeling.heads.alignment import AlignmentHead
from vino_core.modeling.heads.region import Refined, RegionHead
from vino_core.modeling.heads.views import Views
from vino_core.modeling.prompt_encoder import log_shapes

MAX_TOKENS = 400
MIRRORED = 24
"""So many of the likeliest queries are also seen in a mirror, which steadies their boxes."""
CPU_VIEWS = 64
"""At a time, so that their activations stay in the processor's cache."""

Tuned = tuple[RegionHead, Tensor]
"""A bank's own region head, and which of the classes it serves."""


@dataclass(frozen=True, eq=False)
class Selection(Tensors):
    standard: Tensor  # C, k, scalars
    presence: Tensor  # C, k; logits
    competition: Tensor  # C, k; log probabilities
    boxes: Tensor  # k, 4

    @property
    def scores(self) -> Tensor:
        """For choosing queries. The decoder's final scores weigh the competition less."""
        return self.presence.sigmoid() * (self.competition / 2).exp()

    def likeliest(self) -> "Selection":
        kept = select_queries(self.boxes, self.scores.amax(0))
        return Selection(self.standard[:, kept], self.presence[:, kept], self.competition[:, kept], self.boxes[kept])


@dataclass(frozen=True, eq=False)
class Candidates(Tensors):
    boxes: Tensor  # N, 4
    scores: Tensor  # N
    classes: Tensor  # N
    masks: Tensor  # N, 48, 48; logits
    frames: Tensor  # N, 4; what the masks cover


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.alignment, self.region, self.decoder = AlignmentHead(), RegionHead(), Decoder()

    def align(self, evidence: Evidence, fusion: bool = True, alignment: bool = True) -> Selection:
        """Of every query."""
        standard = self.alignment.standardise(evidence.scalars, fusion)
        presence, competition = self.alignment(standard, alignment)
        return Selection(standard, presence, competition, evidence.queries)

    def refine(
        self, features: Features, evidence: Evidence, selection: Selection, tuned: Tuned | None = None
    ) -> tuple[Refined, Tensor]:
        """Each query is looked at with the maps of its likeliest class. Also returns the frames."""
        classes = selection.scores.argmax(0)
        maps, facts = evidence.maps[classes], evidence.facts[classes]
        views = Views.cut(features, selection.boxes, float(evidence.aspect), maps, facts)
        if tuned is None:
            return look(self.region, views, MIRRORED), views.frames
        head, own = tuned[0], tuned[1][classes]
        shares = [(region, share) for region, share in ((self.region, ~own), (head, own)) if share.any()]
        seen = Refined.join([look(region, views[share], int(share[:MIRRORED].sum())) for region, share in shares])
        return seen[own.argsort(stable=True).argsort()], views.frames

    def habits(self, features: Features, boxes: Tensor, aspect: float) -> Tensor:
        """How a user's boxes differ from those that the region head draws there, knowing nothing of their class."""
        maps = boxes.new_zeros(len(boxes), MAPS, *features.patches.shape[1:3])
        views = Views.cut(features, boxes, aspect, maps, torch.zeros_like(boxes)).blind()
        return habits_of(boxes, look(self.region, views, len(boxes)).boxes(views.frames))

    def forward(
        self, features: Features, evidence: Evidence, selection: Selection, tuned: Tuned | None = None
    ) -> Candidates:
        refined, frames = self.refine(features, evidence, selection, tuned)
        tokens = make_tokens(evidence, selection, refined, frames, features)
        scores, boxes = self.decoder(tokens)
        return Candidates(boxes, scores, tokens.classes, refined.masks[tokens.queries], frames[tokens.queries])


def look(region: RegionHead, views: Views, mirrored: int) -> Refined:
    count, step = len(views.frames), CPU_VIEWS if views.frames.is_cpu else MAX_QUERIES
    views = Views.join([views, views[:mirrored].mirrored(0)])
    seen = Refined.join([region(views[start : start + step]) for start in range(0, len(views.frames), step)])
    return seen[:count].with_mirror(seen[count:])


def ran_out(selection: Selection) -> bool:
    """Whether likely objects were left without a query."""
    return len(selection.boxes) == MAX_QUERIES and float(selection.scores[:, -1].max()) > 0.2


def make_tokens(
    evidence: Evidence, selection: Selection, refined: Refined, frames: Tensor, features: Features
) -> Tokens:
    scores, count = selection.scores, len(selection.boxes)
    leading = scores == scores.amax(0)
    wanted = max(int(((scores > FLOOR / 2) | leading).sum()), count)
    chosen = (scores + leading).flatten().topk(min(wanted, MAX_TOKENS)).indices
    classes, queries = chosen // count, chosen % count

    boxes, doubt = refined.boxes(frames), -(refined.edges.exp() * refined.edges).sum(2)
    of_query = [
        refined.quality[:, None] / 2,
        doubt - 1.5,
        offsets(boxes, selection.boxes).clamp(-1, 1) * 4,
        ((boxes < 0.004) | (boxes > 0.996)).sum(1, keepdim=True).float(),
        (refined.masks > 0).float().mean((1, 2))[:, None] * 4,
        torch.full_like(boxes[:, :1], count).log() - 4,
    ]
    presence, competition = selection.presence[classes, queries], selection.competition[classes, queries]
    fit_scale = boxes.new_tensor([4] * 3 + [12] * 6 + [2, 3, 8, 8])
    inputs = [
        selection.standard[classes, queries],
        box_fits(boxes, evidence.maps, features.boxes)[classes, queries] * fit_scale,
        torch.cat(of_query, 1)[queries],
        kinship(features, boxes, scores * refined.quality.sigmoid())[classes, queries],
        shape_gaps(log_shapes(boxes, float(evidence.aspect))[queries], evidence.facts[classes]).clamp(-3, 3),
        torch.stack([presence / 2, competition.clamp(min=-6) / 2, competition.exp(), leading[classes, queries]], 1),
    ]
    prior = (presence.sigmoid() * refined.quality[queries].sigmoid()).logit(1e-5)
    starts = selection.boxes[queries]
    rank = prior + competition / 2
    related = relate(boxes[queries], classes, queries, rank)
    return Tokens(torch.cat(inputs, 1), boxes[queries], starts, classes, queries, prior, competition, *related)
