"""The proposer: OWL-ViT's image tower, which gives every 32-pixel patch a box and an embedding."""

import math
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from vino_core.modeling.encoders.hub import pretrained_tensors
from vino_core.modeling.encoders.pixels import CLIP_COLOURS, PatchEmbedding

PATCH = 32


class Proposer(nn.Module):
    """An image smaller than the pretrained square takes its top left corner, as OWL-ViT's padding did in training."""

    def __init__(self, width: int, depth: int, grid: int, embedding: int) -> None:
        from timm.layers import QuickGELU
        from timm.models.vision_transformer import Block

        super().__init__()
        self.grid = grid
        self.patches = PatchEmbedding(nn.Conv2d(3, width, PATCH, PATCH, bias=False), CLIP_COLOURS)
        self.class_token = nn.Parameter(torch.zeros(width))
        self.positions = nn.Parameter(torch.zeros(1 + grid * grid, width))
        self.pre_norm, self.post_norm, self.merge_norm = (nn.LayerNorm(width) for _ in range(3))
        self.blocks = nn.Sequential(
            *(
                Block(width, width // 64, qkv_bias=True, act_layer=QuickGELU, norm_layer=nn.LayerNorm)
                for _ in range(depth)
            )
        )
        self.embed = nn.Linear(width, embedding)
        self.shift, self.scale = nn.Linear(width, 1), nn.Linear(width, 1)
        self.box_head = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 4)
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """B x H x W x 3 bytes to boxes (cxcywh, 0..1 of the square), embeddings, and the logits' shift and scale."""
        patches = self.patches(pixels)
        batch, rows, columns, _ = patches.shape
        positions = self.positions[1:].view(self.grid, self.grid, -1)[:rows, :columns].flatten(0, 1)
        first = (self.class_token + self.positions[0]).expand(batch, 1, -1)
        tokens = self.blocks(self.pre_norm(torch.cat([first, patches.flatten(1, 2) + positions], 1)))
        with _in_float32(tokens.device.type):
            tokens = self.post_norm(tokens.float())
            tokens = self.merge_norm(tokens[:, 1:] * tokens[:, :1])
            boxes = (self.box_head(tokens) + self._box_prior(tokens.device)[:rows, :columns].flatten(0, 1)).sigmoid()
            scale = nn.functional.elu(self.scale(tokens)) + 1
            return boxes, self.embed(tokens), torch.cat([self.shift(tokens), scale], -1)

    def _box_prior(self, device: torch.device) -> Tensor:
        corners = torch.arange(1, self.grid + 1, device=device) / self.grid
        y, x = torch.meshgrid(corners, corners, indexing="ij")
        side = torch.full_like(x, 1 / self.grid)
        prior = torch.stack([x, y, side, side], -1)
        return (prior + 1e-4).log() - (1e-4 - prior).log1p()


def _in_float32(device: str) -> AbstractContextManager[object]:
    """bfloat16 has too few digits for box coordinates."""
    mixed = torch.amp.autocast_mode.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return torch.autocast(device, enabled=False) if mixed else nullcontext()


_OWN_NAMES = {
    "owlvit.vision_model.": "",
    "embeddings.patch_embedding": "patches.convolution",
    "embeddings.class_embedding": "class_token",
    "embeddings.position_embedding.weight": "positions",
    "pre_layernorm": "pre_norm",
    "post_layernorm": "post_norm",
    "encoder.layers": "blocks",
    "layer_norm1": "norm1",
    "layer_norm2": "norm2",
    "layer_norm": "merge_norm",
    "self_attn.out_proj": "attn.proj",
    "class_head.dense0": "embed",
    "class_head.logit_": "",
    "box_head.dense2": "box_head.4",
    "box_head.dense1": "box_head.2",
    "box_head.dense0": "box_head.0",
}


def load_proposer(source: str, depth: int) -> Proposer:
    """The first `depth` blocks of a transformers OWL-ViT checkpoint, with its heads."""
    state = {}
    for name, tensor in pretrained_tensors(source).items():
        for theirs, ours in _OWN_NAMES.items():
            name = name.replace(theirs, ours)
        state[name] = tensor
    for block in range(depth):
        for kind in ("weight", "bias"):
            parts = [state[f"blocks.{block}.self_attn.{part}_proj.{kind}"] for part in "qkv"]
            state[f"blocks.{block}.attn.qkv.{kind}"] = torch.cat(parts)
    embedding, width = state["embed.weight"].shape
    with torch.device("meta"):
        proposer = Proposer(width, depth, math.isqrt(len(state["positions"])), embedding)
    proposer.load_state_dict({name: state[name] for name in proposer.state_dict()}, assign=True)
    return proposer.eval().requires_grad_(False)
