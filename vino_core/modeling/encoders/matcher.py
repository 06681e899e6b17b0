"""The matcher: DINOv2, whose patch features tell one kind of object from another."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from vino_core.modeling.encoders.hub import pretrained_tensors
from vino_core.modeling.encoders.pixels import IMAGENET_COLOURS, PatchEmbedding

PATCH = 14


class Matcher(nn.Module):
    def __init__(self, vit: Any, layers: Sequence[int]) -> None:
        super().__init__()
        self.layers = tuple(layers)
        self.patches = PatchEmbedding(vit.patch_embed.proj, IMAGENET_COLOURS)
        self.blocks = vit.blocks[: max(layers)]
        positions = vit.pos_embed[0]
        if vit.reg_token is None:
            prefix, positions = vit.cls_token + positions[:1], positions[1:]
        else:
            prefix = torch.cat([vit.cls_token, vit.reg_token], 1)
        grid = math.isqrt(len(positions))
        self.prefix = nn.Buffer(prefix.detach())
        self.positions = nn.Buffer(positions.detach().T.reshape(1, -1, grid, grid))

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        """B x H x W x 3 bytes to B x layers x patches x width, each vector layer-normalised."""
        patches = self.patches(pixels)
        positions = nn.functional.interpolate(self.positions, patches.shape[1:3], mode="bilinear").permute(0, 2, 3, 1)
        tokens = torch.cat([self.prefix.expand(patches.shape[0], -1, -1), (patches + positions).flatten(1, 2)], 1)
        outputs = []
        for depth, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if depth in self.layers:
                outputs.append(nn.functional.layer_norm(tokens[:, self.prefix.shape[1] :], self.prefix.shape[2:]))
        return (torch.stack(outputs, 1),)


def load_matcher(source: str, architecture: str, layers: Sequence[int]) -> Matcher:
    import timm

    with torch.device("meta"):
        vit = timm.create_model(architecture, num_classes=0)
    vit.load_state_dict(pretrained_tensors(source), assign=True)
    return Matcher(vit, layers).eval().requires_grad_(False)
