"""The samples and losses of the two networks that score: the selector and the decoder."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from vino_core.data.tensors import Tensors, iou
from vino_core.modeling.fusion.queries import Queries, select
from vino_core.modeling.losses import Losses, box_losses, focal_loss, hungarian_targets
from vino_core.modeling.tokens import Tokens
from vino_core.modeling.vino import Vino
from vino_core.training.episodes import Episode
from vino_core.training.objects import Objects, Targets, crowd_weight, in_ignored, objects_of, reach
from vino_core.training.scenes import Scene

SELECTOR_BATCH, DECODER_BATCH = 8, 16
NOISE = 0.1
"""On the decoder's inputs, in units of their spread."""


@dataclass(frozen=True, eq=False)
class Searched(Tensors):
    """What is kept of an episode to train the selector and the region head."""

    boxes: Tensor  # Q, 4
    rivals: Tensor  # Q, R
    evidence: Tensor  # Q, R, EVIDENCE
    maps: Tensor  # C, MAPS, rows, columns
    shapes: Tensor  # C, 5

    @classmethod
    def of(cls, network: Vino, episode: Episode) -> Self:
        seen = network.encode(episode.batch, episode.bank)
        kept = cls(seen.regions.boxes, seen.rivals, seen.evidence.flat(), seen.fused.maps, seen.fused.shapes)[0]
        return replace(kept.half(), boxes=kept.boxes)

    def queries(self, network: Vino) -> Queries:
        own = self.to(network.selector.mean.device)[None]
        return Queries(own.boxes, own.rivals, *network.selector(own.evidence)[1:])


def tokens_of(network: Vino, episode: Episode) -> Tokens:
    """What is kept of an episode to train the decoder."""
    encoded = network.encode(episode.batch, episode.bank)
    queries, wanted = select(network.score(encoded, episode.bank), network.config, None)
    tokens = network.refine(encoded, episode.bank, queries, wanted)[0]
    return replace(tokens.half(), boxes=tokens.boxes, starts=tokens.starts)[:, : int(wanted.sum())]


def selector_losses(
    network: Vino, samples: Sequence[tuple[Searched, Targets]], scenes: Sequence[Scene], rng: random.Random
) -> Losses:
    terms = []
    for searched, targets in rng.choices(samples, k=SELECTOR_BATCH):
        queries = searched.queries(network)[0]
        objects = objects_of(targets, scenes, queries.boxes.device)
        overlap, nearest = reach(queries.boxes, objects, *searched.maps.shape[2:]).max(1, keepdim=True)
        own = queries.rivals == objects.classes[nearest]
        counted = ~in_ignored(queries.boxes, objects).any(1, keepdim=True) | (overlap > 0.4)
        wanted = own * ((overlap - 0.25) / 0.5).clamp(0, 1)
        presence = functional.binary_cross_entropy_with_logits(queries.presence, wanted, reduction="none") * counted
        competition = -queries.competition * own * (overlap > 0.45)
        terms.append(torch.stack([presence.sum(), competition.sum()]) * crowd_weight(objects) / 40)
    return dict(zip(("presence", "class"), torch.stack(terms).sum(0), strict=True))


def decoder_losses(network: Vino, samples: Sequence[tuple[Tokens, Objects]], rng: random.Random) -> Losses:
    spread, focal, classes, boxes = network.decoder.alignment.deviation, [], [], []
    for kept, objects in rng.choices(samples, k=DECODER_BATCH):
        tokens = kept.to(spread.device)
        noisy = replace(tokens, pairs=tokens.pairs + NOISE * spread * torch.randn_like(tokens.pairs))
        decoded, weight = network.decoder(noisy, network.config)[0], crowd_weight(objects)
        with torch.no_grad():
            same = tokens.rivals[0, ..., None] == objects.classes  # K, R, objects
            overlap, before = (
                iou(b[:, None], objects.boxes) * ~objects.ignored for b in (decoded.boxes, tokens.boxes[0])
            )
            targets = hungarian_targets((overlap[:, None] * same).flatten(0, 1), decoded.scores.flatten())
            targets = targets.view_as(decoded.scores)
            counted = ~(in_ignored(decoded.boxes, objects)[:, None] & same).any(2) | (targets > 0)
            # A box keeps the object that it started on, or it would learn to slide onto an easier one.
            best, nearest = before.max(1)
            own = (tokens.rivals[0] == objects.classes[nearest, None]) & (best[:, None] > 0.5)
        focal.append((focal_loss(decoded.scores, targets) * counted).sum() * weight)
        classes.append(-(decoded.competition * own * (0.1 + targets)).sum() * weight)
        boxes.append((decoded.boxes, objects.boxes[nearest], (best > 0.45) * (0.3 + targets.amax(1)) * weight))
    scoring = {"focal": torch.stack(focal).sum() / 6, "class": torch.stack(classes).sum() / 24}
    return scoring | box_losses(*(torch.cat(part) for part in zip(*boxes, strict=True)))
