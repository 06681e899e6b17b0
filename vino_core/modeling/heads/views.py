"""What the region head is shown of each query: a square of pixels, and coarser hints over the same frame."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from vino_core.data.tensors import Tensors, around, centres, extents, grown, iou, offsets
from vino_core.modeling.encoders.regions import pooling_weights
from vino_core.modeling.features import Features
from vino_core.modeling.fusion.evidence import MAPS
from vino_core.modeling.prompt_encoder import log_shapes

SIDE = 48
BINS = SIDE // 2
FRAME = 1.7
"""How much larger than its query the view is."""
HINTS = MAPS + 3 + 2
PRIORS = 7
VOTERS = 8


@dataclass(frozen=True, eq=False)
class Views(Tensors):
    frames: Tensor  # N, 4; 0..1 of the window
    pixels: Tensor  # N, 3, 48, 48
    hints: Tensor  # N, HINTS, 12, 12; the class's maps, each patch's likeness to the middle, and the window's ends
    votes: Tensor  # N, 4, 2, BINS; where the edges of nearby proposals lie, and those of the nearest
    priors: Tensor  # N, PRIORS; the first four are the class's size and aspect, and their spreads

    @classmethod
    def cut(cls, features: Features, boxes: Tensor, aspect: float, maps: Tensor, facts: Tensor) -> Self:
        """`maps` and `facts` are those of each box's class."""
        _, rows, columns, _ = features.patches.shape
        frames = grown(visible(boxes, rows, columns), FRAME)
        grid, shapes = sampling_grid(frames, SIDE // 4), log_shapes(frames, aspect)
        sampled = _sample(torch.cat([maps * 3, _likeness(features, boxes) * 2], 1), grid)
        hints = torch.cat([sampled, (grid.abs() < 1).permute(0, 3, 1, 2).float()], 1)
        sizes = [shapes[:, :1] / 2 + 1, extents(boxes) / extents(frames)]
        priors = torch.cat([(facts[:, :2] - shapes).clamp(-2, 2), facts[:, 2:], *sizes], 1)
        return cls(frames, _pixels(features, frames), hints, _votes(features.boxes, boxes, frames), priors)

    def mirrored(self, axis: int) -> Self:
        """Axis 0 is x. The examples are mirrored too, so their slope along that axis changes sign."""
        hints = self.hints.flip(-1 - axis)
        hints[:, MAPS - 2 + axis] *= -1
        return replace(self, pixels=self.pixels.flip(-1 - axis), hints=hints, votes=mirrored_edges(self.votes, axis))

    def blind(self) -> Self:
        """Without a word of the class, so that the head boxes whatever is there."""
        hints, priors = self.hints.clone(), self.priors.clone()
        hints[:, :MAPS] = priors[:, :4] = 0
        return replace(self, hints=hints, priors=priors)


def _likeness(features: Features, boxes: Tensor) -> Tensor:
    """N x 3 x rows x columns: how much each patch resembles the middle of each box, in three layers."""
    layers, rows, columns, _ = features.patches.shape
    patches = features.patches.flatten(1, 2)
    patches = functional.normalize(patches - patches.mean(1, keepdim=True), dim=-1)
    middles = functional.normalize(pooling_weights(grown(boxes, 0.7), rows, columns) @ patches, dim=-1)
    return torch.unflatten((middles @ patches.mT)[[0, layers // 2, -1]].transpose(0, 1), 2, (rows, columns))


def bin_shares(positions: Tensor) -> Tensor:
    """... x BINS: each position, 0..1 of the frame, shared between the two bins beside it."""
    return (1 - (positions[..., None] * (BINS - 1) - torch.arange(BINS, device=positions.device)).abs()).clamp(min=0)


def mirrored_edges(bins: Tensor, axis: int) -> Tensor:
    """N x 4 x ... x BINS: distributions of x1, y1, x2 and y2, as a mirror would show them."""
    mirrored = bins.clone()
    mirrored[:, axis::2] = bins[:, axis::2].flip(1, -1)
    return mirrored


def visible(boxes: Tensor, rows: int, columns: int) -> Tensor:
    """The boxes, grown to at least one patch: a peak places a smaller object no better than that."""
    return around(centres(boxes), torch.maximum(extents(boxes), boxes.new_tensor([1 / columns, 1 / rows])))


def sampling_grid(frames: Tensor, side: int) -> Tensor:
    """N x side x side x 2, for `grid_sample`."""
    steps = (torch.arange(side, device=frames.device) + 0.5) / side
    x, y = (2 * (frames[:, :2, None] + steps * extents(frames)[..., None]) - 1).unbind(1)
    return torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), -1)


def _sample(images: Tensor, grid: Tensor) -> Tensor:
    """Not `roi_align`, which is slower, and reads zeros where a frame overhangs the window instead of its border."""
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _votes(proposals: Tensor, boxes: Tensor, frames: Tensor) -> Tensor:
    """Histograms of the edges of each box's nearest proposals."""
    overlap, nearest = iou(boxes[:, None], proposals).topk(VOTERS, 1)
    edges = offsets(proposals[nearest], frames[:, None])  # N, VOTERS, 4
    edges[..., 2:] += 1
    weights = torch.stack([overlap**2, overlap * (12 * overlap).softmax(1)], 1)
    return 2 * torch.einsum("nkv,nveb->nekb", weights, bin_shares(edges)).log1p()


def _pixels(features: Features, frames: Tensor) -> Tensor:
    """Large frames are read from a smaller copy, against aliasing. Each view gets its own contrast."""
    image, grid = features.pixels.permute(2, 0, 1)[None].float(), sampling_grid(frames, SIDE)
    pixels = _sample(image.expand(len(grid), -1, -1, -1), grid)
    large = (extents(frames) * frames.new_tensor([image.shape[3], image.shape[2]])).amin(1) > 2.5 * SIDE
    if count := int(large.sum()):
        pixels[large] = _sample(functional.avg_pool2d(image, 4).expand(count, -1, -1, -1), grid[large])
    pixels -= pixels.mean((2, 3), keepdim=True)
    return pixels.div_(torch.linalg.vector_norm(pixels, dim=(1, 2, 3), keepdim=True) / (3 * SIDE**2) ** 0.5 + 4)
