"""The batches and losses of the region head."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from vino_core.data.tensors import Tensors, extents, iou, shifted
from vino_core.modeling.fusion.evidence import MAPS
from vino_core.modeling.heads.region import RegionHead
from vino_core.modeling.heads.views import SIDE, Views, sampling_grid
from vino_core.modeling.vino import Network
from vino_core.training.episodes import Episode
from vino_core.training.losses import Losses, box_losses, edge_loss, mask_losses
from vino_core.training.objects import in_ignored, objects_of, reach
from vino_core.training.scenes import Scene

REGIONS_A_BATCH = 128
REGIONS_AN_EPISODE = 24


@dataclass(frozen=True, eq=False)
class RegionTargets(Tensors):
    positions: Tensor  # N, 4; the object's box, 0..1 of the frame
    masks: Tensor  # N, 48, 48
    positive: Tensor  # N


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
    positions = (truth.boxes - views.frames[:, :2].tile(2)) / extents(views.frames).tile(2)
    frames = (views.frames - truth.boxes[:, :2].tile(2)) / extents(truth.boxes).tile(2)
    # The masks have a hard edge at their box, which plain zero padding would blur outwards.
    grid = sampling_grid(frames, SIDE)
    masks = functional.grid_sample(truth.masks[:, None] / 255, grid, padding_mode="border", align_corners=False)[:, 0]
    return views, RegionTargets(positions, masks * (grid.abs() < 1).all(-1), positive[chosen])


def _mirrored(views: Views, targets: RegionTargets, axis: int) -> tuple[Views, RegionTargets]:
    positions = targets.positions.clone()
    positions[:, [axis, axis + 2]] = 1 - positions[:, [axis + 2, axis]]
    return views.mirrored(axis), replace(targets, positions=positions, masks=targets.masks.flip(-1 - axis))


def _transposed(views: Views, targets: RegionTargets) -> tuple[Views, RegionTargets]:
    order, edges = list(range(views.hints.shape[1])), [1, 0, 3, 2]
    order[MAPS - 2 : MAPS], order[-2:] = [MAPS - 1, MAPS - 2], order[:-3:-1]
    priors = views.priors[:, [0, 1, 2, 3, 4, 6, 5]] * views.priors.new_tensor([1, -1, 1, 1, 1, 1, 1])
    turned = Views(views.frames, views.pixels.mT, views.hints[:, order].mT, views.votes[:, edges], priors)
    return turned, RegionTargets(targets.positions[:, edges], targets.masks.mT, targets.positive)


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
        views, targets = _transposed(views, targets) if rng.random() < 0.2 else (views, targets)
        for axis, chance in enumerate((0.5, 0.25)):
            views, targets = _mirrored(views, targets, axis) if rng.random() < chance else (views, targets)
        pixels = views.pixels[:, rng.sample(range(3), 3)] if rng.random() < 0.5 else views.pixels
        samples.append((replace(views, pixels=pixels * (-1 if rng.random() < 0.15 else 1)), targets))
    # One batch size, so that the convolutions are planned once.
    views = Views.join([views for views, _ in samples])[:REGIONS_A_BATCH]
    targets = RegionTargets.join([targets for _, targets in samples])[:REGIONS_A_BATCH]

    refined, weights = head(views), targets.positive.float()
    positions, masked = refined.positions(), targets.positive & (targets.masks.amax((1, 2)) > 0)
    quality = ((iou(positions.detach(), targets.positions) - 0.3) / 0.7).clamp(min=0) * weights
    return {
        **box_losses(positions, targets.positions, weights),
        "edge": 0.4 * (edge_loss(refined.edges, targets.positions) * weights).sum() / weights.sum().clamp(min=1),
        **mask_losses(refined.masks[masked], targets.masks[masked]),
        "quality": 2 * functional.binary_cross_entropy_with_logits(refined.quality, quality),
    }


def region_starts(network: Network, episode: Episode) -> tuple[Tensor, Tensor]:
    selection = network.select(episode.evidence.to(network.alignment.mean.device))
    return selection.boxes, selection.scores.argmax(0)
