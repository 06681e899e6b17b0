"""The box and segmentation head: a small network that looks at the pixels in and around each query."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from vino_core.data.tensors import Tensors, around, centres, extents
from vino_core.modeling.heads.views import BINS, HINTS, PRIORS, Views

SUMMARY = 32


@dataclass(frozen=True, eq=False)
class Refined(Tensors):
    edges: Tensor  # N, 4, BINS; log probabilities of x1, y1, x2, y2 across the frame
    masks: Tensor  # N, 48, 48; logits over the frame
    quality: Tensor  # N; a logit of the box's overlap with an object

    def positions(self) -> Tensor:
        """N x 4, 0..1 of the frame."""
        return self.edges.exp() @ torch.linspace(0, 1, BINS, device=self.edges.device)

    def boxes(self, frames: Tensor) -> Tensor:
        boxes = frames[..., :2].tile(2) + self.positions() * extents(frames).tile(2)
        return around(centres(boxes), extents(boxes)).clamp(0, 1)


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class RegionHead(nn.Module):
    """A small U-Net. Edges are read from the same fine features as the mask, so each teaches the other."""

    mixed_precision = False
    """Set from outside, where the device has bfloat16."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _convolution(3, 16, 4, 2)  # 24 x 24
        self.down = _convolution(16, 32, 3, 2)  # 12 x 12
        self.middle = _convolution(32 + HINTS + 5, 48)
        self.priors = nn.Linear(PRIORS, 5)
        self.deep = nn.Sequential(_convolution(48, 64, 3, 2), _convolution(64, 64))  # 6 x 6
        self.seen, self.votes = nn.Linear(64 * 36, 128), nn.Linear(8 * BINS, 128, bias=False)
        self.whole = nn.Sequential(nn.LayerNorm(128), nn.ReLU())
        self.lift, self.context = nn.Conv2d(64, 48, 1), nn.Linear(128, 48)
        self.up = nn.Sequential(_convolution(48, 32), nn.ConvTranspose2d(32, 16, 2, 2))
        self.fine = _convolution(16, 16)
        self.mask = nn.Sequential(nn.Conv2d(16, 4, 1), nn.PixelShuffle(2))
        self.lines, self.line_context = nn.Conv1d(32 + 4, 48, 3, padding=1), nn.Linear(128, 2 * 48)
        self.profile = nn.Sequential(nn.ReLU(), nn.Conv1d(48, 2, 3, padding=1))
        self.edge_prior = nn.Linear(128, 4 * BINS)
        self.summary, self.quality = nn.Sequential(nn.Linear(128, SUMMARY), nn.GELU()), nn.Linear(SUMMARY, 1)
        self.to(memory_format=torch.channels_last)

    def fold_norms(self) -> None:
        """For serving: each batch norm goes into its convolution. The head can then no longer be trained or saved."""
        for block in list(self.modules()):
            if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = nn.utils.fuse_conv_bn_eval(cast(nn.Conv2d, block[0]), block[1]), nn.Identity()

    def forward(self, views: Views) -> Refined:
        with torch.autocast(views.pixels.device.type, torch.bfloat16) if self.mixed_precision else nullcontext():
            edges, masks, quality = self._logits(views)
        return Refined(edges.float().log_softmax(2), masks.float(), quality.float())

    def _logits(self, views: Views) -> tuple[Tensor, Tensor, Tensor]:
        stem = self.stem(views.pixels.contiguous(memory_format=torch.channels_last))
        priors = self.priors(views.priors)[..., None, None].expand(-1, -1, *views.hints.shape[2:])
        hints = torch.cat([views.hints, priors], 1).contiguous(memory_format=torch.channels_last)
        middle = self.middle(torch.cat([self.down(stem), hints], 1))
        deep = self.deep(middle)
        whole = self.whole(self.seen(deep.flatten(1)) + self.votes(views.votes.flatten(1)))
        lifted = self.lift(deep) + self.context(whole)[..., None, None]
        fine = self.fine(self.up(functional.interpolate(lifted, scale_factor=2).add_(middle)).add_(stem))
        contexts, profiles = self.line_context(whole)[..., None].chunk(2, 1), []
        for axis, line in enumerate(((BINS, 1), (1, BINS))):
            pooled = [pool(fine, line).flatten(2) for pool in (functional.max_pool2d, functional.avg_pool2d)]
            lines = self.lines(torch.cat([*pooled, views.votes[:, axis::2].flatten(1, 2)], 1))
            profiles.append(self.profile(lines + contexts[axis]))
        edges = torch.stack(profiles, 2).flatten(1, 2) + self.edge_prior(whole).unflatten(1, (4, BINS))
        return edges, self.mask(fine)[:, 0], self.quality(self.summary(whole))[:, 0]
