"""Queries at the examples' size wherever the image resembles them, for objects that the proposer never boxes."""

import torch
from torch import Tensor
from torchvision.ops import nms

from vino_core.data.tensors import around
from vino_core.modeling.encoders.regions import patch_centres

MAX_PEAKS = 160


def peak_queries(heat: Tensor, sides: Tensor) -> Tensor:
    """`heat` is classes x rows x columns; `sides` is each class's usual width and height, 0..1."""
    _, rows, columns = heat.shape
    sides = torch.maximum(sides, sides.new_tensor([1 / columns, 1 / rows])).clamp(max=1)
    smooth = _blur(rows, sides[:, 1]) @ heat @ _blur(columns, sides[:, 0]).mT
    best, classes = smooth.flatten(1).max(0)
    boxes = around(patch_centres(rows, columns, heat.device), sides[classes]).clamp(0, 1)
    peaks: Tensor = boxes[nms(boxes, best, 0.4)[:MAX_PEAKS]]
    return peaks


def _blur(count: int, side: Tensor) -> Tensor:
    steps = torch.arange(count, device=side.device) / count
    return (-0.5 * ((steps[:, None] - steps) / (side[:, None, None] / 4)).square()).clamp(min=-15).softmax(-1)
