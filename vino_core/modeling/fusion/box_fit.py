"""How well a box fits a class's maps."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from vino_core.data.tensors import areas, centres, grown


def box_fits(boxes: Tensor, classes: Tensor, maps: Tensor) -> Tensor:
    """B x Q x R x 11, for B x Q boxes and R classes of each.

    A good box is bright up to its edges and dark beyond, and its halves differ as those of the examples do.
    """
    halves = [torch.cat([boxes[..., :n], centres(boxes)[..., n % 2, None], boxes[..., n + 1 :]], -1) for n in range(4)]
    parts = torch.stack([grown(boxes, 0.55), boxes, grown(boxes, 1.5), *halves], 2).clamp(0, 1)
    means = _box_means(parts, classes, torch.cat([maps[:, :, :1], maps[:, :, 2:]], 2))
    core, inside, wide, right, bottom, left, top = means.unbind(3)
    area, wide_area = areas(parts[:, :, 1:3])[..., None, None].unbind(2)
    ring = (wide * wide_area - inside * area) / (wide_area - area).clamp(min=1e-7)
    contrasts = [part[..., :3] for part in (inside, core - inside, (inside - ring).clamp(-1, 1))]
    return torch.cat([*contrasts, (right - left)[..., 3:4], (bottom - top)[..., 4:]], -1)


def _box_means(parts: Tensor, classes: Tensor, maps: Tensor) -> Tensor:
    """B x Q x R x parts x maps. The classes' summed-area tables are stacked into one tall image, read in one go."""
    _, count, channels, rows, columns = maps.shape
    tables = pad(maps.cumsum(3).cumsum(4) / (rows * columns), (1, 0, 1, 0)).transpose(1, 2).flatten(2, 3)
    x = parts[:, :, None, :, None, 0::2]
    y = (parts[:, :, None, :, 1::2, None] * rows + classes[..., None, None, None] * (rows + 1)) / (
        count * (rows + 1) - 1
    )
    corners = torch.stack(torch.broadcast_tensors(2 * x - 1, 2 * y - 1), -1)  # B, Q, R, parts, 2, 2, 2
    found = grid_sample(tables, corners.view(len(maps), 1, -1, 2), padding_mode="border", align_corners=True)
    top_left, top_right, bottom_left, bottom_right = found.view(len(maps), channels, *corners.shape[1:4], 4).unbind(-1)
    sums = bottom_right - bottom_left - top_right + top_left
    return (sums / areas(parts)[:, None, :, None]).clamp(-2, 2).movedim(1, -1)
