"""Reading one vector for a box out of a grid of patches."""

import torch
from torch import Tensor
from torch.nn import functional

from vino_core.data.tensors import centres, extents
from vino_core.modeling.features import Features

COLOUR_LEVELS = 4
COLOURS = COLOUR_LEVELS**3


def patch_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """Patches x 2: x and y, 0..1."""
    y, x = ((torch.arange(count, device=device) + 0.5) / count for count in (rows, columns))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1)


def pooling_weights(boxes: Tensor, rows: int, columns: int) -> Tensor:
    """Boxes x patches, each row summing to 1: a Gaussian whose sigma is a quarter of the side."""
    centre, extent = centres(boxes), extents(boxes)
    along = []
    for axis, count in enumerate((columns, rows)):
        positions = (torch.arange(count, device=boxes.device) + 0.5) / count
        sigma = (extent[:, axis, None] / 4).clamp(min=0.3 / count)
        # The floor keeps the products clear of denormal numbers, which are very slow to multiply.
        along.append((-0.5 * ((positions - centre[:, axis, None]) / sigma).square()).clamp(min=-15).softmax(1))
    return (along[1][:, :, None] * along[0][:, None, :]).flatten(1)


def colour_histograms(features: Features) -> Tensor:
    """Patches x 64: a soft histogram of brightness and two hue axes. DINOv2 itself is weak on colour."""
    rows, columns = features.patches.shape[1:3]
    sparse = features.pixels[::4, ::4].permute(2, 0, 1)[None].float() / 255
    red, green, blue = functional.adaptive_avg_pool2d(sparse, (2 * rows, 2 * columns))[0]
    light = (red + green + blue) / 3
    hues = torch.stack([red - green, (red + green) / 2 - blue]) / (light + 0.15)
    axes = torch.cat([light[None], 0.5 + 0.5 * (2.5 * hues).tanh()]) * (COLOUR_LEVELS - 1)
    levels = torch.arange(COLOUR_LEVELS, device=axes.device)[:, None, None]
    a, b, c = (1 - (axes[:, None] - levels).abs()).clamp(min=0)
    joint = (a[:, None, None] * b[None, :, None] * c[None, None, :]).flatten(0, 2)
    return functional.avg_pool2d(joint, 2).flatten(1).T
