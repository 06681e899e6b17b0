"""The terms of eq. 5, and the matching that gives queries their targets."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from vino_core.data.tensors import offsets
from vino_core.modeling.heads.views import bin_shares

Losses = dict[str, Tensor]


def focal_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """The quality focal loss: its target is how good the box is, so that scores rank boxes."""
    scores = scores.clamp(1e-6, 1 - 1e-6)
    return functional.binary_cross_entropy(scores, targets, reduction="none") * (scores - targets).abs()


def box_losses(boxes: Tensor, truth: Tensor, weights: Tensor) -> Losses:
    """L1 is in units of the true box, so that small objects count as much as large ones."""
    weights = weights / weights.sum().clamp(min=1e-6)
    moves = offsets(boxes, truth)
    unit = boxes.new_tensor([0, 0, 1, 1]).expand_as(moves)
    return {
        "l1": 2 * (moves.abs().clamp(max=1).mean(1) * weights).sum(),
        "giou": 3 * (generalized_box_iou_loss(unit + moves, unit) * weights).sum(),
    }


def edge_loss(log_probabilities: Tensor, positions: Tensor) -> Tensor:
    """Cross-entropy of each edge's distribution against the two bins beside its true position, 0..1."""
    return -(bin_shares(positions.clamp(0, 1)) * log_probabilities).sum(-1).mean(-1)


def mask_losses(logits: Tensor, truth: Tensor) -> Losses:
    if not len(logits):
        return {"mask": logits.sum(), "dice": logits.sum()}
    probabilities = logits.sigmoid()
    dice = 1 - (2 * (probabilities * truth).sum((1, 2)) + 1) / ((probabilities + truth).sum((1, 2)) + 1)
    return {"mask": 1.5 * functional.binary_cross_entropy_with_logits(logits, truth), "dice": dice.mean()}


def hungarian_targets(overlap: Tensor, scores: Tensor) -> Tensor:
    """One query for each object, from queries x objects overlaps that are zero across classes."""
    rows, columns = linear_sum_assignment((overlap**3 * scores[:, None].sqrt()).cpu().numpy(), maximize=True)
    matched, targets = overlap[rows, columns], torch.zeros_like(scores)
    targets[rows] = matched**1.5 * (matched > 0.3)
    return targets
