"""Reading one vector for a box out of a grid of patches."""

import torch
from torch import Tensor
from torch.nn import functional

from vino_core.data.tensors import centres, extents

COLOUR_LEVELS = 4
COLOURS = COLOUR_LEVELS**3


def patch_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """Patches x 2: x and y, 0..1."""
    y, x = ((torch.arange(count, device=device) + 0.5) / count for count in (rows, columns))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1)


def pooling_weights(boxes: Tensor, rows: int, columns: int) -> Tensor:
    """... x patches for ... x 4 boxes, summing to 1: a Gaussian whose sigma is a quarter of the side."""
    centre, extent = centres(boxes), extents(boxes)
    along = []
    for axis, count in enumerate((columns, rows)):
        positions = (torch.arange(count, device=boxes.device) + 0.5) / count
        sigma = (extent[..., axis, None] / 4).clamp(min=0.3 / count)
        # The floor keeps the products clear of denormal numbers, which are very slow to multiply.
        along.append((-0.5 * ((positions - centre[..., axis, None]) / sigma).square()).clamp(min=-15).softmax(-1))
    return (along[1][..., None] * along[0][..., None, :]).flatten(-2)


def layout_weights(boxes: Tensor, inside: Tensor, rows: int, columns: int) -> Tensor:
    """... x 3 x patches: the surroundings less the `inside`, right less left, and bottom less top."""
    reach = extents(boxes).clamp(min=1 / min(rows, columns)) / 2
    x, y = ((patch_centres(rows, columns, boxes.device).T - centres(boxes)[..., None]) / reach[..., None]).unbind(-2)
    ring = (-4 * (torch.maximum(x.abs(), y.abs()) - 1.5).square()).clamp(min=-20).softmax(-1)
    slopes = (inside * (axis - (inside * axis).sum(-1, keepdim=True)) for axis in (x, y))
    return torch.stack([ring - inside, *slopes], -2)


def colour_histograms(pixels: Tensor, rows: int, columns: int) -> Tensor:
    """B x patches x 64: soft histograms of brightness and two hue axes. DINOv2 itself is weak on colour."""
    sparse = pixels[:, ::4, ::4].permute(0, 3, 1, 2).float() / 255
    red, green, blue = functional.adaptive_avg_pool2d(sparse, (2 * rows, 2 * columns)).unbind(1)
    light = (red + green + blue) / 3
    hues = torch.stack([red - green, (red + green) / 2 - blue]) / (light + 0.15)
    axes = torch.cat([light[None], 0.5 + 0.5 * (2.5 * hues).tanh()]) * (COLOUR_LEVELS - 1)
    a, b, c = (1 - (axes[..., None] - torch.arange(COLOUR_LEVELS, device=axes.device)).abs()).clamp(min=0)
    joint = ((a[..., None] * b[..., None, :]).flatten(-2)[..., None] * c[..., None, :]).flatten(-2)
    return functional.avg_pool2d(joint.permute(0, 3, 1, 2), 2).flatten(2).mT
