"""How well a box fits what is under it."""

import torch
from torch import Tensor

from vino_core.tensors import grown, iou

FITS = 11


def box_fits(boxes: Tensor, maps: Tensor, proposals: Tensor) -> Tensor:
    """C x Q x FITS. A good box is bright up to its edges in the class's maps, dark beyond, and echoed by proposals."""
    used = maps[:, [0, 2, 3]]
    (core, _), (inside, area), (wide, wide_area) = (_box_means(grown(boxes, factor), used) for factor in (0.55, 1, 1.5))
    ring = (wide * wide_area - inside * area) / (wide_area - area).clamp(min=1e-4)
    overlap = iou(boxes[:, None], proposals)
    echoes = torch.stack([(overlap**3).sum(1).log1p(), overlap.topk(2, 1).values[:, 1]])
    fits = torch.cat([inside, core - inside, (inside - ring).clamp(-1, 1), echoes.expand(len(maps), -1, -1)], 1)
    return fits.mT


def _box_means(boxes: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """C x maps x Q means, and the boxes' areas in patches."""
    along = []
    for axis, count in enumerate((maps.shape[3], maps.shape[2])):
        cells = torch.arange(count, device=boxes.device)
        start, end = (boxes[:, edge, None] * count - cells for edge in (axis, axis + 2))
        along.append(end.clamp(0, 1) - start.clamp(0, 1))
    weights = (along[1][:, :, None] * along[0][:, None, :]).flatten(1)
    area = weights.sum(1).clamp(min=1e-6)
    return maps.flatten(2) @ weights.T / area, area
