"""The batches and losses of the region head."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import torch
from torch.nn import functional

from vino_core.data.tensors import relative, shifted
from vino_core.modeling.fusion.queries import select
from vino_core.modeling.heads.targets import RegionTargets, mirrored, region_terms, transposed
from vino_core.modeling.heads.views import SIDE, Views, sampling_grid
from vino_core.modeling.losses import Losses
from vino_core.modeling.vino import Vino
from vino_core.training.objects import Targets, in_ignored, objects_of, reach
from vino_core.training.scenes import Scene
from vino_core.training.stages import Searched

VIEWS_A_BATCH, PARTS = 128, 8
"""Each part of a batch is altered in its own way."""
VIEWS_AN_EPISODE = 28
VIEWS_A_POOL, STEPS_A_POOL = 2000, 50
"""Cutting a view costs nearly as much as learning from it, so each serves about three times."""


class RegionLosses:
    def __init__(
        self, network: Vino, samples: Sequence[tuple[Searched, Targets]], scenes: Sequence[Scene], seed: int
    ) -> None:
        self.network, self.samples, self.scenes, self.seed = network, samples, scenes, seed
        self.device = network.selector.mean.device
        self._pools: dict[int, tuple[Views, RegionTargets]] = {}

    def __call__(self, step: int, rng: Random) -> Losses:
        if (number := step // STEPS_A_POOL) not in self._pools:
            self._pools = {number: self._pool(Random(f"{self.seed} pool {number}"))}
        views, targets = self._pools[number]
        chosen = torch.tensor(rng.sample(range(VIEWS_A_POOL), VIEWS_A_BATCH)).chunk(PARTS)
        parts = [_altered(views[part], targets[part], rng) for part in chosen]
        refined = self.network.region(Views.join([views for views, _ in parts]))
        return region_terms(refined, RegionTargets.join([targets for _, targets in parts]))

    @torch.no_grad()
    def _pool(self, rng: Random) -> tuple[Views, RegionTargets]:
        torch.manual_seed(rng.getrandbits(32))
        cut: list[tuple[Views, RegionTargets]] = []
        while sum(len(views.frames) for views, _ in cut) < VIEWS_A_POOL:
            cut.append(self._cut(*rng.choice(self.samples)))
        return Views.join([views for views, _ in cut]), RegionTargets.join([targets for _, targets in cut])

    def _cut(self, searched: Searched, targets: Targets) -> tuple[Views, RegionTargets]:
        """Some of the selected queries, and some true boxes, all shaken. About a quarter lie on no object."""
        objects = objects_of(targets, self.scenes, self.device, masked=True)
        real = objects[(~objects.ignored).nonzero()[:-1, 0]]
        starts = select(searched.queries(self.network), self.network.config, None)[0][0]
        kinds = (starts.boxes, 0.03), (real.boxes, 0.06), (real.boxes, 0.14)
        boxes = torch.cat([shifted(own, (by * torch.randn_like(own)).clamp(-0.35, 0.35)) for own, by in kinds]).clamp(
            0, 1
        )
        overlap, nearest = reach(boxes, objects, *searched.maps.shape[2:]).max(1)
        positive, order = overlap > 0.3, torch.randperm(len(boxes), device=self.device)
        hits = order[positive[order]][: VIEWS_AN_EPISODE * 3 // 4]
        misses = order[(~positive & ~in_ignored(boxes, objects).any(1))[order]][: 2 + len(hits) // 4]
        chosen = torch.cat([hits, misses]) if len(hits) + len(misses) else order[:1]

        classes = torch.cat([starts.classes, real.classes, real.classes])[None, chosen]
        maps, shapes = (part.to(boxes)[classes] for part in (searched.maps, searched.shapes))
        views = Views.cut(self.scenes[int(targets.scene)].batch(self.device), boxes[None, chosen], maps, shapes)
        truth = objects[nearest[chosen]]
        # The masks have a hard edge at their box, which plain zero padding would blur outwards.
        grid = sampling_grid(relative(views.frames, truth.boxes), SIDE)
        masks = functional.grid_sample(truth.masks[:, None] / 255, grid, padding_mode="border", align_corners=False)
        masks = masks[:, 0] * (grid.abs() < 1).all(-1)
        positions = relative(truth.boxes, views.frames)
        return views, RegionTargets(positions, masks, positive[chosen], torch.zeros_like(overlap[chosen]))


def _altered(views: Views, targets: RegionTargets, rng: Random) -> tuple[Views, RegionTargets]:
    views = views.blind() if rng.random() < 0.1 else views
    views, targets = transposed(views, targets) if rng.random() < 0.25 else (views, targets)
    for axis, chance in enumerate((0.5, 0.25)):
        views, targets = mirrored(views, targets, axis) if rng.random() < chance else (views, targets)
    pixels = views.pixels[:, rng.sample(range(3), 3)] if rng.random() < 0.5 else views.pixels
    return replace(views, pixels=pixels * (-1 if rng.random() < 0.15 else 1)), targets
