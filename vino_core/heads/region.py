"""The box and segmentation head: a small network that looks at the pixels in and around each query."""

from dataclasses import dataclass
from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from vino_core.bank.prompts import log_shapes
from vino_core.encoders.backbones import Features
from vino_core.encoders.regions import pooling_weights
from vino_core.fusion.evidence import MAPS, Evidence
from vino_core.tensors import Tensors, around, centres, extents, grown

SIDE = 48
BINS = SIDE // 2
FRAME = 1.7
"""How much larger than its query the view is."""
SUMMARY = 32
HINTS = MAPS + 3 + 2
PRIORS = 7


@dataclass(frozen=True, eq=False)
class Views(Tensors):
    frames: Tensor  # N, 4; 0..1 of the window
    pixels: Tensor  # N, 3, 48, 48
    hints: Tensor  # N, HINTS, 12, 12; the class's maps, and how much each patch resembles the query's middle
    priors: Tensor  # N, PRIORS

    @classmethod
    def cut(cls, features: Features, evidence: Evidence, boxes: Tensor, classes: Tensor) -> Self:
        layers, rows, columns, _ = features.patches.shape
        frames = grown(visible(boxes, rows, columns), FRAME)
        patches = features.patches.flatten(1, 2)
        patches = functional.normalize(patches - patches.mean(1, keepdim=True), dim=-1)
        middles = functional.normalize(pooling_weights(grown(boxes, 0.7), rows, columns) @ patches, dim=-1)
        likeness = (middles @ patches.mT)[[0, layers // 2, -1]].transpose(0, 1).unflatten(2, (rows, columns))
        coarse = sampling_grid(frames, SIDE // 4)
        maps = _sample(torch.cat([evidence.maps[classes] * 3, likeness * 2], 1), coarse)
        inside = (coarse.abs() < 1).permute(0, 3, 1, 2).float()

        shapes, facts = log_shapes(frames, float(evidence.aspect)), evidence.facts[classes]
        priors = [
            (facts[:, :2] - shapes).clamp(-2, 2),
            facts[:, 2:4],
            shapes[:, :1] / 2 + 1,
            extents(boxes) / extents(frames),
        ]
        return cls(frames, _pixels(features, frames), torch.cat([maps, inside], 1), torch.cat(priors, 1))


@dataclass(frozen=True, eq=False)
class Refined(Tensors):
    edges: Tensor  # N, 4, BINS; log probabilities of x1, y1, x2, y2 across the frame
    masks: Tensor  # N, 48, 48; logits over the frame
    quality: Tensor  # N; a logit of the box's overlap with an object
    summary: Tensor  # N, SUMMARY

    def positions(self) -> Tensor:
        """N x 4, 0..1 of the frame."""
        return self.edges.exp() @ torch.linspace(0, 1, BINS, device=self.edges.device)

    def boxes(self, frames: Tensor) -> Tensor:
        boxes = frames[:, :2].tile(2) + self.positions() * extents(frames).tile(2)
        return around(centres(boxes), extents(boxes)).clamp(0, 1)


def visible(boxes: Tensor, rows: int, columns: int) -> Tensor:
    """The boxes, grown to at least one patch: a peak places a smaller object no better than that."""
    return around(centres(boxes), torch.maximum(extents(boxes), boxes.new_tensor([1 / columns, 1 / rows])))


def sampling_grid(frames: Tensor, side: int) -> Tensor:
    """N x side x side x 2, for `grid_sample`."""
    steps = (torch.arange(side, device=frames.device) + 0.5) / side
    x, y = (2 * (frames[:, :2, None] + steps * extents(frames)[..., None]) - 1).unbind(1)
    return torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), -1)


def _sample(images: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _pixels(features: Features, frames: Tensor) -> Tensor:
    """Large frames are read from a smaller copy, against aliasing. Each view gets its own contrast."""
    image, grid = features.pixels.permute(2, 0, 1)[None].float(), sampling_grid(frames, SIDE)
    pixels = _sample(image.expand(len(grid), -1, -1, -1), grid)
    large = (extents(frames) * frames.new_tensor([image.shape[3], image.shape[2]])).amin(1) > 2.5 * SIDE
    if count := int(large.sum()):
        pixels[large] = _sample(functional.avg_pool2d(image, 4).expand(count, -1, -1, -1), grid[large])
    pixels = pixels - pixels.mean((2, 3), keepdim=True)
    return pixels / (pixels.square().mean((1, 2, 3), keepdim=True).sqrt() + 4)


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class RegionHead(nn.Module):
    """A small U-Net. Edges are read from the same fine features as the mask, so each teaches the other."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _convolution(3, 16, 4, 2)  # 24 x 24
        self.down = _convolution(16, 32, 3, 2)  # 12 x 12
        self.middle = _convolution(32 + HINTS + 5, 48)
        self.priors = nn.Linear(PRIORS, 5)
        self.deep = nn.Sequential(_convolution(48, 64, 3, 2), _convolution(64, 64))  # 6 x 6
        self.whole = nn.Sequential(nn.Flatten(), nn.Linear(64 * 36, 128), nn.LayerNorm(128), nn.ReLU())
        self.lift, self.context = nn.Conv2d(64, 48, 1), nn.Linear(128, 48)
        self.up = nn.Sequential(_convolution(48, 32), nn.ConvTranspose2d(32, 16, 2, 2))
        self.fine = _convolution(16, 16)
        self.mask = nn.Sequential(nn.Conv2d(16, 4, 1), nn.PixelShuffle(2))
        self.profile = nn.Sequential(nn.Conv1d(32, 32, 3, padding=1), nn.ReLU(), nn.Conv1d(32, 2, 3, padding=1))
        self.edge_prior = nn.Linear(128, 4 * BINS)
        self.summary, self.quality = nn.Sequential(nn.Linear(128, SUMMARY), nn.GELU()), nn.Linear(SUMMARY, 1)
        self.to(memory_format=torch.channels_last)

    def fold_norms(self) -> None:
        """For serving: each batch norm goes into its convolution. The head can then no longer be trained or saved."""
        for block in list(self.modules()):
            if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = nn.utils.fuse_conv_bn_eval(cast(nn.Conv2d, block[0]), block[1]), nn.Identity()

    def forward(self, views: Views) -> Refined:
        stem = self.stem(views.pixels.contiguous(memory_format=torch.channels_last))
        priors = self.priors(views.priors)[..., None, None].expand(-1, -1, SIDE // 4, SIDE // 4)
        hints = torch.cat([views.hints, priors], 1).contiguous(memory_format=torch.channels_last)
        middle = self.middle(torch.cat([self.down(stem), hints], 1))
        deep = self.deep(middle)
        whole = self.whole(deep)
        lifted = self.lift(deep) + self.context(whole)[..., None, None]
        fine = self.fine(stem + self.up(middle + functional.interpolate(lifted, scale_factor=2)))
        across, down = (
            self.profile(
                torch.cat([functional.max_pool2d(fine, line), functional.avg_pool2d(fine, line)], 1).flatten(2)
            )
            for line in ((BINS, 1), (1, BINS))
        )
        edges = torch.stack([across, down], 2).flatten(1, 2) + self.edge_prior(whole).unflatten(1, (4, BINS))
        summary = self.summary(whole)
        return Refined(edges.log_softmax(2), self.mask(fine)[:, 0], self.quality(summary)[:, 0], summary)
