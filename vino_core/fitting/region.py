"""Tuning a copy of the region head, so that it boxes a bank's objects as their owner does."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Self

import torch
from torch import Tensor

from vino_core.data.tensors import iou, relative, shifted
from vino_core.fitting.study import FOLDS, Study
from vino_core.fitting.windows import Seen
from vino_core.inference.search import Survey
from vino_core.modeling.fusion.queries import select
from vino_core.modeling.heads.region import Refined, RegionHead
from vino_core.modeling.heads.targets import RegionTargets, mirrored, region_terms, transposed
from vino_core.modeling.heads.views import Views
from vino_core.modeling.vino import views_of
from vino_core.runtime.jobs import Job

VIEWS, MOST_VIEWS_A_WINDOW = 6000, 192
SHAKES = 4
"""Views of each true box."""
REACH = 0.55, 0.3
"""The overlap from which a query should go to a box: beside plain examples, where it may lie on an unmarked
neighbour; and in a checked image."""
JUDGED_VIEWS = 256
TURN = 0.3
"""The chance that views are turned upside down, and that they are transposed."""
STRENGTHS = 0, 0.25, 0.5, 0.75, 1


@dataclass(frozen=True)
class Schedule:
    steps: int
    """For each fold."""
    batch: int
    rate: float

    @classmethod
    def of(cls, study: Study) -> Self:
        """Longer as there is more to learn from. Twice as long gains nothing."""
        if not study.checked:
            return cls(18, 32, 8e-4)
        plenty = len(study.checked) * sum(len(sheet.boxes) for sheet in study.checked) / 1200
        return cls(round(100 * min(max(plenty**0.25, 0.4), 2.5)), 64, 1.5e-3)


@dataclass(frozen=True, eq=False)
class Pool:
    """Views to learn from, in half precision."""

    views: Views
    targets: RegionTargets
    folds: Tensor
    labels: Tensor

    @classmethod
    def of(cls, seen: Seen, survey: Survey, folds: Tensor, most: int, random: torch.Generator) -> Self:
        """The selected queries, and the true boxes shaken. `folds` has the fold of each of `seen.boxes`.

        The masks, and the quality of a query that may lie on an unmarked object, are held to the shared head's.
        """

        def shaken(boxes: Tensor, by: float) -> Tensor:
            noise = torch.randn(boxes.shape, generator=random, device=random.device)
            return shifted(boxes, (by * noise).clamp(-0.3, 0.3)).clamp(0, 1)

        selected, labels = select(survey.queries, survey.network.config, None)[0][0], survey.bank.classes.labels
        own, likeliest = (seen.labels[:-1, None] == labels).int().argmax(1), selected.classes
        boxes = torch.cat(
            [selected.boxes, shaken(selected.boxes, 0.05), shaken(seen.boxes[:-1].repeat(SHAKES, 1), 0.1)]
        )
        classes = torch.cat([likeliest, likeliest, own.repeat(SHAKES)])
        overlap, nearest = seen.reach(boxes)
        positive, order = (
            overlap > REACH[bool(seen.sheet.checked)],
            torch.randperm(len(boxes), generator=random, device=random.device),
        )
        hits = order[positive[order]][: most * 3 // 4]
        chosen = torch.cat([hits, (~positive[: len(likeliest)]).nonzero()[: max(len(hits) // 3, 6), 0]])
        boxes, classes, nearest, positive = boxes[chosen], classes[chosen], nearest[chosen], positive[chosen]

        views = views_of(survey.encoded, boxes[None], classes[None])
        shared = survey.network.region(views)
        presumed = shared.quality.sigmoid() * ~seen.vouches_for(boxes, labels[classes])
        targets = RegionTargets(
            relative(seen.boxes[nearest], views.frames).clamp(-1, 2), shared.masks.sigmoid(), positive, presumed
        )
        return cls(views.half(), targets.half(), folds[nearest], seen.labels[nearest])

    @classmethod
    def join(cls, pools: Sequence[Self]) -> Self:
        views, targets = (
            Views.join([pool.views for pool in pools]),
            RegionTargets.join([pool.targets for pool in pools]),
        )
        return cls(
            views, targets, torch.cat([pool.folds for pool in pools]), torch.cat([pool.labels for pool in pools])
        )

    def taken(self, indices: list[int]) -> tuple[Views, RegionTargets]:
        return self.views[indices].to(self.folds.device), self.targets[indices].to(self.folds.device)


def fit_region(study: Study, pool: Pool) -> Job[tuple[list[RegionHead], float] | None]:
    """A head for each fold and their mean, drawn back towards the shared one as far as does best on left-out views.

    Also returns the strength that they keep. None if tuning does not help.
    """
    shared, schedule, rng, heads = study.weights.network.region, Schedule.of(study), Random(0), []
    members = [(pool.folds == fold).nonzero()[:, 0].tolist() for fold in range(FOLDS)]
    for fold in range(FOLDS):
        others = [index for other in range(FOLDS) if other != fold for index in members[other]]
        heads.append((yield from _tuned(shared, pool, others, schedule, rng)))
        study.progress.advance((0.25 if study.checked else 0.5) / FOLDS)
    losses = dict.fromkeys(STRENGTHS, 0.0)
    for head, left_out in zip(heads, members, strict=True):
        views, targets = pool.taken(rng.sample(left_out, min(len(left_out), JUDGED_VIEWS, 2 * schedule.steps)))
        for share in STRENGTHS if left_out else ():
            losses[share] += len(left_out) * _badness(_blend(shared, [head], share)(views), targets)
            yield []
    if not (strength := min(losses, key=losses.__getitem__)):
        return None
    return [_blend(shared, some, strength) for some in [*([head] for head in heads), heads]], strength


def _tuned(shared: RegionHead, pool: Pool, indices: list[int], schedule: Schedule, rng: Random) -> Job[RegionHead]:
    head = copy.deepcopy(shared).requires_grad_()
    optimiser = torch.optim.Adam(head.parameters(), betas=(0.9, 0.99), fused=True)
    for step in range(schedule.steps if indices else 0):
        done = step / schedule.steps
        optimiser.param_groups[0]["lr"] = schedule.rate * min(10 * (step + 1) / schedule.steps, 1, 1.2 * (1 - done))
        halves = [_turned(*pool.taken(rng.choices(indices, k=schedule.batch // 2)), rng) for _ in range(2)]
        views, targets = (
            Views.join([views for views, _ in halves]),
            RegionTargets.join([targets for _, targets in halves]),
        )
        with torch.enable_grad():
            torch.stack(list(region_terms(head(views), targets).values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 2)
        optimiser.step()
        optimiser.zero_grad()
        yield []
    return head.requires_grad_(False)


def _turned(views: Views, targets: RegionTargets, rng: Random) -> tuple[Views, RegionTargets]:
    for axis, chance in enumerate((0.5, TURN)):
        views, targets = mirrored(views, targets, axis) if rng.random() < chance else (views, targets)
    return transposed(views, targets) if rng.random() < TURN else (views, targets)


def _badness(refined: Refined, targets: RegionTargets) -> float:
    """What AP depends on: how well the boxes lie, and how well their quality is judged."""
    misfit = (
        (1 - iou(refined.positions(), targets.positions)) * targets.positive
    ).sum() / targets.positive.sum().clamp(min=1)
    return float(misfit + 0.25 * region_terms(refined, targets)["quality"])


def _blend(shared: RegionHead, heads: Sequence[RegionHead], strength: float) -> RegionHead:
    """Heads that were tuned from one start can be averaged weight by weight."""
    blended = copy.deepcopy(shared)
    for own, *tuned in zip(blended.parameters(), *(head.parameters() for head in heads), strict=True):
        own.lerp_(torch.stack(tuned).mean(0), strength)
    return blended
