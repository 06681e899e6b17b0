"""How well a box fits what is under it."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from vino_core.data.tensors import areas, centres, grown, iou

FITS = 13


def box_fits(boxes: Tensor, maps: Tensor, proposals: Tensor) -> Tensor:
    """C x Q x FITS.

    A good box is bright up to its edges in the class's maps, dark beyond, and echoed by proposals.
    Its halves differ as those of the examples do.
    """
    sums = pad(maps.cumsum(2).cumsum(3), (1, 0, 1, 0)) / maps[0, 0].numel()
    nested = torch.stack([grown(boxes, factor) for factor in (0.55, 1, 1.5)]).clamp(0, 1)
    core, inside, wide = _box_means(nested, sums[:, [0, 2, 3]]).unbind(2)
    _, area, wide_area = areas(nested)
    ring = (wide * wide_area - inside * area) / (wide_area - area).clamp(min=1e-7)
    overlap = iou(boxes[:, None], proposals)
    echoes = torch.stack([(overlap**3).sum(1).log1p(), overlap.topk(2, 1).values[:, 1]])
    fits = [inside, core - inside, (inside - ring).clamp(-1, 1), echoes.expand(len(maps), -1, -1)]
    for axis in range(2):
        halves = boxes.repeat(2, 1, 1)
        halves[0, :, axis + 2] = halves[1, :, axis] = centres(boxes)[:, axis]
        fits.append(_box_means(halves, sums[:, 4 + axis, None]).diff(dim=2)[:, :, 0])
    return torch.cat(fits, 1).mT


def _box_means(boxes: Tensor, sums: Tensor) -> Tensor:
    """C x maps x K x Q, from K x Q boxes and the maps' summed-area tables."""
    corners = boxes[..., [0, 1, 2, 1, 0, 3, 2, 3]].view(1, len(boxes), -1, 2)
    found = grid_sample(sums.flatten(0, 1)[None], 2 * corners - 1, padding_mode="border", align_corners=True)
    top_left, top_right, bottom_left, bottom_right = found.view(*sums.shape[:2], *boxes.shape).unbind(-1)
    return ((bottom_right - bottom_left - top_right + top_left) / areas(boxes)).clamp(-2, 2)
