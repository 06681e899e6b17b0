"""The batches and losses of the two networks that score: the alignment head and the decoder."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn import functional

from vino_core.data.tensors import iou
from vino_core.modeling.decoder import Decoder, Tokens
from vino_core.modeling.heads.alignment import AlignmentHead
from vino_core.modeling.losses import Losses, box_losses, focal_loss, hungarian_targets
from vino_core.training.episodes import Episode
from vino_core.training.objects import Objects, crowd_weight, in_ignored, objects_of, reach
from vino_core.training.scenes import Scene


def alignment_losses(
    head: AlignmentHead, episodes: Sequence[Episode], scenes: Sequence[Scene], rng: random.Random
) -> Losses:
    presence_loss = class_loss = head.mean.new_zeros(())
    for episode in rng.sample(episodes, min(len(episodes), 8)):
        objects, queries = objects_of(episode, scenes, head.mean.device), episode.evidence.queries.to(head.mean)
        overlap, nearest = reach(queries, objects, episode).max(1)
        presence, competition = head(head.standardise(episode.evidence.scalars.to(head.mean)))
        own = functional.one_hot(objects.classes[nearest], len(presence)).T
        targets = own * ((overlap - 0.25) / 0.5).clamp(0, 1)
        counted = ~in_ignored(queries, objects).any(1) | (overlap > 0.4)
        loss = functional.binary_cross_entropy_with_logits(presence, targets, reduction="none")
        presence_loss = presence_loss + (loss * counted).sum() * crowd_weight(objects) / 40
        class_loss = class_loss - (competition * own * (overlap > 0.45)).sum() * crowd_weight(objects) / 40
    return {"presence": presence_loss, "class": class_loss}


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
        counted = ~(in_ignored(box, objects) & same).any(1) | (targets > 0)
        weight = crowd_weight(objects)
        parts.append((targets, counted * weight, objects.boxes[nearest], ((best > 0.45) * (0.3 + targets)) * weight))
    targets, score_weights, truth, box_weights = (torch.cat(part) for part in zip(*parts, strict=True))
    return {"focal": (focal_loss(scores, targets) * score_weights).sum() / 6, **box_losses(boxes, truth, box_weights)}
