"""The batches and losses of the three stages: alignment head, region head, decoder."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from vino_core.decoder import Decoder, Tokens
from vino_core.fusion.evidence import MAPS
from vino_core.heads.alignment import AlignmentHead
from vino_core.heads.region import SIDE, RegionHead, Views, sampling_grid, visible
from vino_core.network import Network
from vino_core.tensors import Tensors, areas, extents, intersection, iou, shifted
from vino_core.training.episodes import Episode, drawn_boxes
from vino_core.training.losses import box_losses, edge_loss, focal_loss, hungarian_targets, mask_losses
from vino_core.training.scenes import Scene

Losses = dict[str, Tensor]
REGIONS_A_BATCH = 128
REGIONS_AN_EPISODE = 24


@dataclass(frozen=True, eq=False)
class Objects(Tensors):
    """An episode's targets, with one more that matches nothing so that there is always a best one."""

    boxes: Tensor
    classes: Tensor
    ignored: Tensor
    masks: Tensor


def objects_of(episode: Episode, scenes: Sequence[Scene], device: torch.device, as_drawn: bool = False) -> Objects:
    scene = scenes[int(episode.targets.scene)]
    truth = scene.truth[episode.targets.objects]
    boxes = drawn_boxes(scene, episode.targets) if as_drawn else truth.boxes
    masks = truth.masks[:, :0] if as_drawn else truth.masks
    nothing = Objects(
        torch.tensor([[-2.0, -2, -1, -1]]),
        torch.tensor([0]),
        torch.tensor([False]),
        masks.new_zeros(1, *masks.shape[1:]),
    )
    return Objects.join([Objects(boxes, episode.targets.classes, truth.ignored, masks), nothing]).to(device)


def _reach(boxes: Tensor, objects: Objects, episode: Episode) -> Tensor:
    """Queries x objects: the overlap from which the region head has to work."""
    rows, columns = episode.evidence.maps.shape[2:]
    return iou(visible(boxes, rows, columns)[:, None], visible(objects.boxes, rows, columns)) * ~objects.ignored


def _in_ignored(boxes: Tensor, objects: Objects) -> Tensor:
    return (intersection(boxes[:, None], objects.boxes) > 0.5 * areas(boxes)[:, None]) & objects.ignored


def _crowd_weight(objects: Objects) -> float:
    """A crowded scene counts for more than a sparse one, but not in proportion."""
    return float((len(objects.boxes) + 3) ** -0.5)


def alignment_losses(
    head: AlignmentHead, episodes: Sequence[Episode], scenes: Sequence[Scene], rng: random.Random
) -> Losses:
    presence_loss = class_loss = head.mean.new_zeros(())
    for episode in rng.sample(episodes, min(len(episodes), 8)):
        objects, queries = objects_of(episode, scenes, head.mean.device), episode.evidence.queries.to(head.mean)
        overlap, nearest = _reach(queries, objects, episode).max(1)
        presence, competition = head(head.standardise(episode.evidence.scalars.to(head.mean)))
        own = functional.one_hot(objects.classes[nearest], len(presence)).T
        targets = own * ((overlap - 0.25) / 0.5).clamp(0, 1)
        counted = ~_in_ignored(queries, objects).any(1) | (overlap > 0.4)
        loss = functional.binary_cross_entropy_with_logits(presence, targets, reduction="none")
        presence_loss = presence_loss + (loss * counted).sum() * _crowd_weight(objects) / 40
        class_loss = class_loss - (competition * own * (overlap > 0.45)).sum() * _crowd_weight(objects) / 40
    return {"presence": presence_loss, "class": class_loss}


@dataclass(frozen=True, eq=False)
class RegionTargets(Tensors):
    positions: Tensor  # N, 4; the object's box, 0..1 of the frame
    masks: Tensor  # N, 48, 48
    positive: Tensor  # N


def _region_sample(
    episode: Episode, starts: tuple[Tensor, Tensor], scenes: Sequence[Scene], device: torch.device
) -> tuple[Views, RegionTargets]:
    """Some of the selected queries, and some true boxes, all shaken. About a quarter lie on no object."""
    objects = objects_of(episode, scenes, device)
    real = objects[(~objects.ignored).nonzero()[:-1, 0]]
    boxes = torch.cat([starts[0], real.boxes, real.boxes])
    classes = torch.cat([starts[1], real.classes, real.classes])
    shake = torch.cat(
        [torch.full_like(starts[0], 0.03), torch.full_like(real.boxes, 0.06), torch.full_like(real.boxes, 0.14)]
    )
    boxes = shifted(boxes, (shake * torch.randn_like(boxes)).clamp(-0.35, 0.35)).clamp(0, 1)
    overlap, nearest = _reach(boxes, objects, episode).max(1)
    positive, order = overlap > 0.3, torch.randperm(len(boxes), device=device)
    hits = order[positive[order]][: REGIONS_AN_EPISODE * 3 // 4]
    misses = order[(~positive & ~_in_ignored(boxes, objects).any(1))[order]][: 2 + len(hits) // 4]
    chosen = torch.cat([hits, misses]) if len(hits) + len(misses) else order[:1]

    features = scenes[int(episode.targets.scene)].features().to(device)
    evidence = replace(episode.evidence, scalars=torch.zeros(0)).to(device)
    views, truth = Views.cut(features, evidence, boxes[chosen], classes[chosen]), objects[nearest[chosen]]
    positions = (truth.boxes - views.frames[:, :2].tile(2)) / extents(views.frames).tile(2)
    frames = (views.frames - truth.boxes[:, :2].tile(2)) / extents(truth.boxes).tile(2)
    # The masks have a hard edge at their box, which plain zero padding would blur outwards.
    grid = sampling_grid(frames, SIDE)
    masks = functional.grid_sample(truth.masks[:, None] / 255, grid, padding_mode="border", align_corners=False)[:, 0]
    return views, RegionTargets(positions, masks * (grid.abs() < 1).all(-1), positive[chosen])


def _mirrored(views: Views, targets: RegionTargets, axis: int) -> tuple[Views, RegionTargets]:
    """Axis 0 is x. The examples are mirrored too, so their slope along that axis changes sign."""
    hints, positions = views.hints.flip(-1 - axis), targets.positions.clone()
    hints[:, MAPS - 2 + axis] *= -1
    positions[:, [axis, axis + 2]] = 1 - positions[:, [axis + 2, axis]]
    mirrored = replace(targets, positions=positions, masks=targets.masks.flip(-1 - axis))
    return replace(views, pixels=views.pixels.flip(-1 - axis), hints=hints), mirrored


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


def decoder_losses(decoder: Decoder, episodes: Sequence[tuple[Tokens, Objects]], rng: random.Random) -> Losses:
    batch, device = rng.sample(episodes, min(len(episodes), 16)), decoder.output.weight.device
    sizes = [len(tokens.boxes) for tokens, _ in batch]
    moved = [replace(tokens, neighbours=tokens.neighbours + sum(sizes[:i])) for i, (tokens, _) in enumerate(batch)]
    joined = Tokens.join(moved).to(device)
    scores, boxes = decoder(replace(joined, inputs=joined.inputs + 0.1 * torch.randn_like(joined.inputs)))
    parts = []
    rows = (part.detach().split(sizes) for part in (scores, boxes, joined.boxes, joined.classes))
    for (_, objects), score, box, before, classes in zip(batch, *rows, strict=True):
        same = classes[:, None] == objects.classes
        overlap, overlap_before = (iou(b[:, None], objects.boxes) * (same & ~objects.ignored) for b in (box, before))
        # A box keeps the object that it started on, or it would learn to slide onto an easier one.
        targets, (best, nearest) = hungarian_targets(overlap, score), overlap_before.max(1)
        counted = ~(_in_ignored(box, objects) & same).any(1) | (targets > 0)
        weight = _crowd_weight(objects)
        parts.append((targets, counted * weight, objects.boxes[nearest], ((best > 0.45) * (0.3 + targets)) * weight))
    targets, score_weights, truth, box_weights = (torch.cat(part) for part in zip(*parts, strict=True))
    return {"focal": (focal_loss(scores, targets) * score_weights).sum() / 6, **box_losses(boxes, truth, box_weights)}
