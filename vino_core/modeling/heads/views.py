"""What the region head is shown of each query: a square of pixels, and coarser hints over the same frame."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from vino_core.data.tensors import Tensors, around, centres, extents, grown, iou_matrix, offsets, pick
from vino_core.modeling.encoders.regions import pooling_weights
from vino_core.modeling.features import Batch
from vino_core.modeling.fusion.attention import MAPS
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
    def cut(cls, batch: Batch, boxes: Tensor, maps: Tensor, shapes: Tensor) -> Self:
        """N = B x K views of B x K boxes. `maps` and `shapes` are those of each box's class."""
        frames = grown(visible(boxes, *batch.grid), FRAME)
        grid, own = sampling_grid(frames, SIDE // 4).flatten(0, 1), log_shapes(frames, batch.aspect[:, None])
        sampled = _sample(torch.cat([maps * 3, _likeness(batch, boxes) * 2], 2).flatten(0, 1), grid)
        hints = torch.cat([sampled, (grid.abs() < 1).permute(0, 3, 1, 2).float()], 1)
        sizes = [own[..., :1] / 2 + 1, extents(boxes) / extents(frames)]
        priors = torch.cat([(shapes[..., :2] - own).clamp(-2, 2), shapes[..., 2:4], *sizes], 2)
        pixels, votes = _pixels(batch.pixels, frames), _votes(batch.boxes, boxes, frames)
        return cls(frames.flatten(0, 1), pixels.flatten(0, 1), hints, votes.flatten(0, 1), priors.flatten(0, 1))

    def mirrored(self, axis: int) -> Self:
        """Axis 0 is x. The examples are mirrored too, so their slope along that axis changes sign."""
        hints = self.hints.flip(-1 - axis)
        hints[:, MAPS - 2 + axis] *= -1
        votes = self.votes.clone()
        votes[:, axis::2] = votes[:, axis::2].flip(1, -1)
        return replace(self, pixels=self.pixels.flip(-1 - axis), hints=hints, votes=votes)

    def blind(self) -> Self:
        """Without a word of the class, so that the head boxes whatever is there."""
        hints, priors = self.hints.clone(), self.priors.clone()
        hints[:, :MAPS] = priors[:, :4] = 0
        return replace(self, hints=hints, priors=priors)


def _likeness(batch: Batch, boxes: Tensor) -> Tensor:
    """B x K x 3 x rows x columns: how much each patch resembles the middle of each box, in three layers."""
    patches = batch.patches.flatten(2, 3)
    patches = functional.normalize(patches - patches.mean(2, keepdim=True), dim=-1)
    middles = functional.normalize(pooling_weights(grown(boxes, 0.7), *batch.grid)[:, None] @ patches, dim=-1)
    layers = (middles @ patches.mT).unbind(1)
    return torch.unflatten(torch.stack([layers[0], layers[len(layers) // 2], layers[-1]], 2), 3, batch.grid)


def bin_shares(positions: Tensor) -> Tensor:
    """... x BINS: each position, 0..1 of the frame, shared between the two bins beside it."""
    return (1 - (positions[..., None] * (BINS - 1) - torch.arange(BINS, device=positions.device)).abs()).clamp(min=0)


def visible(boxes: Tensor, rows: int, columns: int) -> Tensor:
    """The boxes, grown to at least one patch: a peak places a smaller object no better than that."""
    width, height = extents(boxes).unbind(-1)
    return around(centres(boxes), torch.stack([width.clamp(min=1 / columns), height.clamp(min=1 / rows)], -1))


def sampling_grid(frames: Tensor, side: int) -> Tensor:
    """... x side x side x 2, for `grid_sample`."""
    steps = (torch.arange(side, device=frames.device) + 0.5) / side
    x, y = (2 * (frames[..., :2, None] + steps * extents(frames)[..., None]) - 1).unbind(-2)
    return torch.stack(torch.broadcast_tensors(x[..., None, :], y[..., None]), -1)


def _sample(images: Tensor, grid: Tensor) -> Tensor:
    """Not `roi_align`, which is slower, and reads zeros where a frame overhangs the window instead of its border."""
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _votes(proposals: Tensor, boxes: Tensor, frames: Tensor) -> Tensor:
    """Histograms of the edges of each box's nearest proposals."""
    overlap, nearest = iou_matrix(boxes, proposals).topk(VOTERS, 2)
    near, far = offsets(pick(proposals, nearest), frames[:, :, None]).chunk(2, -1)  # B, K, VOTERS, 2
    weights = torch.stack([overlap**2, overlap * (12 * overlap).softmax(2)], 2)
    return 2 * torch.einsum("bnkv,bnves->bneks", weights, bin_shares(torch.cat([near, far + 1], -1))).log1p()


def _pixels(windows: Tensor, frames: Tensor) -> Tensor:
    """Large frames are read from a smaller copy, against aliasing. Each view gets its own contrast."""
    images, grid = windows.permute(0, 3, 1, 2).float(), sampling_grid(frames, SIDE).flatten(1, 2)
    sharp, smooth = (
        _sample(copy, grid).unflatten(2, (-1, SIDE)).transpose(1, 2)
        for copy in (images, functional.avg_pool2d(images, 4))
    )
    width, height = extents(frames)[..., None, None, None].unbind(2)
    pixels = torch.where(torch.minimum(width * images.shape[3], height * images.shape[2]) > 2.5 * SIDE, smooth, sharp)
    pixels = pixels - pixels.mean((3, 4), keepdim=True)
    return pixels.div_(torch.linalg.vector_norm(pixels, dim=(2, 3, 4), keepdim=True) / (3 * SIDE**2) ** 0.5 + 4)
