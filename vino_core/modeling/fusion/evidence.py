"""How well each query matches each of the classes that compete for it.

The trained parts see only these similarities, never a raw feature, which lets them carry over to new domains.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from vino_core.data.tensors import Tensors, pick
from vino_core.modeling.compiled import CompiledBank
from vino_core.modeling.fusion.attention import Fused
from vino_core.modeling.fusion.box_fit import box_fits
from vino_core.modeling.fusion.spaces import DETAILS, Details, Regions, Vectors, similarity

WIDTHS = 4, 4, 3, 3, 3, 3, 1, 4, 7, 5, 2, 3, 8, 11, 8
EVIDENCE = sum(WIDTHS)
DETAIL_EVIDENCE = 4 * DETAILS


@dataclass(frozen=True, eq=False)
class Evidence(Tensors):
    """Each field is B x Q x R x its width. A width of 3 is one for each space: matcher, proposer and colour."""

    mean: Tensor  # 4; the frozen similarity to the class's mean, and the cosines
    fused: Tensor  # 4; the cosines to the fused prompt, and the log size against its objects'
    discriminant: Tensor  # 3
    nearest: Tensor  # 3; the cosines to the nearest slot
    second: Tensor  # 3; and to the next
    negative_lead: Tensor  # 3; how much nearer a negative is
    has_negatives: Tensor  # 1
    margin: Tensor  # 4; the lead over the best rival class
    standing: Tensor  # 7; against the window's other regions
    proposer: Tensor  # 5; its own cosines and logit, and that logit's shift and scale
    lengths: Tensor  # 2
    overlaps: Tensor  # 3
    shape: Tensor  # 8; size and aspect against the examples'
    box_fit: Tensor  # 11
    traits: Tensor  # 8; of the class, the bank and the window

    def flat(self) -> Tensor:
        return torch.cat(list(vars(self).values()), -1)

    @classmethod
    def from_flat(cls, flat: Tensor) -> Self:
        return cls(*flat.split(WIDTHS, -1))

    def distance_ratios(self) -> Tensor:
        """B x Q x R: the distance to the nearest negative, over that to the class. 1 without negatives.

        Colours lie far closer together than the backbones' vectors, so they get a ratio of their own.
        """
        lead, distance = self.negative_lead, 1 - self.nearest
        looks = 1 - (2 * lead[..., 0] + lead[..., 1]) / (2 * distance[..., 0] + distance[..., 1] + 4e-3)
        return looks * (1 - lead[..., 2] / (distance[..., 2] + 0.1)) ** 0.25


def rivals_for(regions: Regions, bank: CompiledBank, most: int) -> Tensor:
    """B x Q x R: the indices of the classes that resemble each region most."""
    both = Vectors.join([bank.classes.means, bank.classes.discriminants], lambda pair: pair[0] + pair[1])
    return similarity(regions.vectors.cosines(both)).topk(min(most, len(both.matcher)), -1).indices


def gather_evidence(regions: Regions, rivals: Tensor, fused: Fused, bank: CompiledBank) -> Evidence:
    def of_rivals(values: Tensor) -> Tensor:
        return values.take_along_dim(rivals[..., None], 2)

    def of_regions(values: Tensor) -> Tensor:
        return values[:, :, None].expand(*rivals.shape, -1)

    classes, vectors, shapes = bank.classes, regions.vectors, of_regions(regions.shapes)
    to_mean, to_slots = of_rivals(vectors.cosines(classes.means)), vectors.cosines(bank.slots)
    mean = torch.cat([similarity(to_mean)[..., None], to_mean], -1)
    nearest, second = _top_two(_of_slots(to_slots, classes.own[rivals]), 3)
    has_negatives = (classes.against[rivals][..., :1] > 0).float()
    best, (usual, spread, best_patch) = pick(fused.best, rivals), pick(fused.levels, rivals).split(1, -1)
    leader, runner_up = (top[:, :, None] for top in _top_two(mean, 2))
    raw = of_rivals((regions.embeddings @ classes.embeddings.flatten(0, 1).T).unflatten(2, (-1, 2)))
    shift, scale = of_regions(regions.calibration).split(1, -1)
    expected = pick(fused.shapes, rivals)
    gaps = shapes[..., :2] - expected[..., :2]
    surprise, stretch = (gaps.abs() / (expected[..., 2:4] + 0.15)).log1p(), shapes[..., 1:2].abs() - expected[..., 4:]
    seen = pick(fused.seen_sizes, rivals)[..., None]
    competitors = torch.full_like(seen, math.log(min(len(classes.labels), 16)))
    strongest = fused.best[..., :1].amax(1)[:, None, None].expand_as(seen)
    return Evidence(
        mean=mean,
        fused=torch.cat([of_rivals(vectors.cosines(fused.prompts)), shapes[..., :1] - seen], -1),
        discriminant=of_rivals(vectors.cosines(classes.discriminants)),
        nearest=nearest,
        second=torch.where(second > -1, second, nearest),
        negative_lead=(_of_slots(to_slots, classes.against[rivals]).amax(3) - nearest) * has_negatives,
        has_negatives=has_negatives,
        margin=(mean - torch.where(mean == leader, runner_up, leader)).clamp(-0.4, 0.3),
        standing=torch.cat([mean - best, (mean[..., :1] - usual) / (spread + 0.02), best_patch, strongest], -1),
        proposer=torch.cat([raw, (raw[..., :1] + shift) * scale, shift, scale], -1),
        lengths=of_regions(regions.lengths),
        overlaps=of_regions(regions.overlaps),
        shape=torch.cat([gaps, surprise, stretch, shapes[..., 2:], expected[..., 2:4]], -1),
        box_fit=box_fits(regions.boxes, rivals, fused.maps),
        traits=torch.cat([classes.traits[rivals], classes.cropped[rivals][..., None], competitors, usual, spread], -1),
    )


def detail_evidence(details: Details, rivals: Tensor, bank: CompiledBank) -> Tensor:
    """B x Q x R x DETAIL_EVIDENCE: the best and mean cosines to the class's slots, and what they are to be held to."""
    own = bank.classes.own[rivals]
    cosines, filled = _of_slots(details.cosines(bank.details), own), (own > 0)[..., None]
    best, mean = cosines.amax(3), (cosines * filled).sum(3) / filled.sum(3)
    return torch.cat([best, mean, best - best.amax(2, keepdim=True), bank.classes.detail_agreement[rivals]], -1)


def _of_slots(cosines: Tensor, slots: Tensor) -> Tensor:
    """B x Q x R x S x n, from the B x Q x M x n cosines to all slots. Padding gets -1."""
    found = torch.unflatten(cosines.take_along_dim(slots.flatten(2)[..., None], 2), 2, slots.shape[2:])
    return found.masked_fill(slots[..., None] == 0, -1)


def _top_two(values: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The largest and the next, which is -1 if there is no other."""
    first, where = values.max(dim, keepdim=True)
    second = values.scatter(dim, where, -1).amax(dim)
    return first.squeeze(dim), second
