"""One list of objects from the candidates of several windows."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from vino_core.data.boxes import Box, size_of
from vino_core.data.tensors import areas, intersection, iou
from vino_core.inference.candidates import Candidates
from vino_core.inference.zoom import Pass

DUPLICATE = 0.65
"""Within a window, where the decoder has already drawn duplicates together."""
SAME_OBJECT = 0.62
"""Between windows."""
RIVAL = 0.7
CLEAR_SIZE = 0.2
"""A window's weight for an object grows with its patches, and with the object up to this share of its side."""


def placed(found: Candidates, where: Pass, area: Box) -> Candidates:
    """From a window's 0..1 to the image's pixels, without duplicates or objects that a tile's edge cuts."""
    found = found[batched_nms(found.boxes, found.scores, found.classes, DUPLICATE)]
    window = found.boxes.new_tensor(where.box)

    def place(boxes: Tensor) -> Tensor:
        if where.flipped:
            boxes = torch.stack([1 - boxes[:, 2], boxes[:, 1], 1 - boxes[:, 0], boxes[:, 3]], 1)
        return window[:2].tile(2) + boxes * (window[2:] - window[:2]).tile(2)

    masks = found.masks.flip(-1) if where.flipped else found.masks
    found = replace(found, boxes=place(found.boxes), frames=place(found.frames), masks=masks)
    return found[_inside(found.boxes, where.box, area)]


def merged(windows: Sequence[tuple[Pass, Candidates]], area: Box) -> Candidates:
    """An object's score and box are means over the windows that could see it, by how well they could."""
    if len(windows) == 1:
        return windows[0][1]
    everything = Candidates.join([found for _, found in windows])
    standing = torch.cat([found.scores * _weight(found.boxes, where) for where, found in windows])
    leaders = everything[batched_nms(everything.boxes, standing, everything.classes, SAME_OBJECT)]
    scores, seen, weights = (torch.zeros_like(leaders.scores) for _ in range(3))
    boxes = torch.zeros_like(leaders.boxes)
    for where, found in windows:
        near = (intersection(leaders.boxes, boxes.new_tensor(where.box)) > 0).nonzero()[:, 0]
        weight, score = _weight(leaders.boxes[near], where), torch.zeros_like(scores[near])
        if len(found.scores) and len(near):
            overlap = iou(leaders.boxes[near, None], found.boxes) * (leaders.classes[near, None] == found.classes)
            # A candidate votes only for the leader that it fits best.
            votes = found.scores * ((overlap > SAME_OBJECT) & (overlap == overlap.amax(0)))
            score, voter = votes.max(1)
            boxes[near] += (weight * score**2)[:, None] * found.boxes[voter]
            weights[near] += weight * score**2
        scores[near] += weight * score
        seen[near] += weight * (_inside(leaders.boxes[near], where.box, area) | (score > 0))
    boxes = torch.where(weights[:, None] > 0, boxes / weights[:, None].clamp(min=1e-30), leaders.boxes)
    return replace(leaders, boxes=boxes, scores=scores / seen.clamp(min=1e-12))


def one_class_each(found: Candidates) -> tuple[Candidates, Tensor]:
    """Where classes claim the same object, the lesser claims shrink. Also returns which those are."""
    found = found[found.scores.argsort(descending=True, stable=True)]
    own = torch.arange(len(found.scores), device=found.scores.device)
    first = [
        (iou(boxes[:, None], found.boxes) > RIVAL).byte().argmax(1) for boxes in found.boxes.split(500) if len(boxes)
    ]
    leaders = torch.cat([own[:0], *first])
    return replace(found, scores=found.scores**2 / found.scores[leaders].clamp(min=1e-30)), leaders != own


def _weight(boxes: Tensor, where: Pass) -> Tensor:
    return where.share * (areas(boxes).sqrt() / size_of(where.box) / CLEAR_SIZE).clamp(max=1) ** 2


def _inside(boxes: Tensor, window: Box, area: Box) -> Tensor:
    """Whether boxes keep clear of the window's edges, other than those that it shares with the whole area."""
    edges = boxes.new_tensor(window)
    clear = (boxes - edges) * boxes.new_tensor([1, 1, -1, -1]) > 0.006 * size_of(window)
    return (clear | ((edges - boxes.new_tensor(area)).abs() < 0.5)).all(1)
