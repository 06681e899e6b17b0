"""The batches and losses of the region head."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from vino_core.data.tensors import relative, shifted
from vino_core.modeling.heads.region import RegionHead
from vino_core.modeling.heads.targets import RegionTargets, mirrored, region_terms, transposed
from vino_core.modeling.heads.views import SIDE, Views, sampling_grid
from vino_core.modeling.losses import Losses
from vino_core.modeling.vino import Network
from vino_core.training.episodes import Episode
from vino_core.training.objects import in_ignored, objects_of, reach
from vino_core.training.scenes import Scene

REGIONS_A_BATCH = 128
REGIONS_AN_EPISODE = 24


def _region_sample(
    episode: Episode, starts: tuple[Tensor, Tensor], scenes: Sequence[Scene], device: torch.device
) -> tuple[Views, RegionTargets]:
    """Some of the selected queries, and some true boxes, all shaken. About a quarter lie on no object."""
    objects = objects_of(episode, scenes, device, masked=True)
    real = objects[(~objects.ignored).nonzero()[:-1, 0]]
    boxes = torch.cat([starts[0], real.boxes, real.boxes])
    classes = torch.cat([starts[1], real.classes, real.classes])
    shake = torch.cat(
        [torch.full_like(starts[0], 0.03), torch.full_like(real.boxes, 0.06), torch.full_like(real.boxes, 0.14)]
    )
    boxes = shifted(boxes, (shake * torch.randn_like(boxes)).clamp(-0.35, 0.35)).clamp(0, 1)
    overlap, nearest = reach(boxes, objects, episode).max(1)
    positive, order = overlap > 0.3, torch.randperm(len(boxes), device=device)
    hits = order[positive[order]][: REGIONS_AN_EPISODE * 3 // 4]
    misses = order[(~positive & ~in_ignored(boxes, objects).any(1))[order]][: 2 + len(hits) // 4]
    chosen = torch.cat([hits, misses]) if len(hits) + len(misses) else order[:1]

    features = scenes[int(episode.targets.scene)].features().to(device)
    maps, facts = (part.to(boxes)[classes[chosen]] for part in (episode.evidence.maps, episode.evidence.facts))
    views = Views.cut(features, boxes[chosen], float(episode.evidence.aspect), maps, facts)
    truth = objects[nearest[chosen]]
    positions = relative(truth.boxes, views.frames)
    frames = relative(views.frames, truth.boxes)
    # The masks have a hard edge at their box, which plain zero padding would blur outwards.
    grid = sampling_grid(frames, SIDE)
    masks = functional.grid_sample(truth.masks[:, None] / 255, grid, padding_mode="border", align_corners=False)[:, 0]
    return views, RegionTargets(
        positions, masks * (grid.abs() < 1).all(-1), positive[chosen], torch.zeros_like(overlap[chosen])
    )


def region_losses(
    head: RegionHead,
    episodes: Sequence[tuple[Episode, tuple[Tensor, Tensor]]],
    scenes: Sequence[Scene],
    rng: random.Random,
) -> Losses:
    """Each episode comes with its selected queries and their classes."""
    samples: list[tuple[Views, RegionTargets]] = []
    while sum(len(views.frames) for views, _ in samples) < REGIONS_A_BATCH:
        views, targets = _region_sample(*rng.choice(episodes), scenes, head.quality.weight.device)
        views = views.blind() if rng.random() < 0.12 else views
        views, targets = transposed(views, targets) if rng.random() < 0.2 else (views, targets)
        for axis, chance in enumerate((0.5, 0.25)):
            views, targets = mirrored(views, targets, axis) if rng.random() < chance else (views, targets)
        pixels = views.pixels[:, rng.sample(range(3), 3)] if rng.random() < 0.5 else views.pixels
        samples.append((replace(views, pixels=pixels * (-1 if rng.random() < 0.15 else 1)), targets))
    # One batch size, so that the convolutions are planned once.
    views = Views.join([views for views, _ in samples])[:REGIONS_A_BATCH]
    targets = RegionTargets.join([targets for _, targets in samples])[:REGIONS_A_BATCH]

    return region_terms(head(views), targets)


def region_starts(network: Network, episode: Episode) -> tuple[Tensor, Tensor]:
    selection = network.align(episode.evidence.to(network.alignment.mean.device)).likeliest()
    return selection.boxes, selection.scores.argmax(0)
