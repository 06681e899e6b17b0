"""Eight-bit transformer blocks, from activation ranges that ship with the weights, so users calibrate nothing.

The modules here stand for ONNX Runtime's operators. They are exported, never run by torch.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from vino_core.modeling.encoders.pixels import PatchEmbedding

# Without VNNI, x86 adds pairs of products in 16 bits. Seven-bit weights cannot overflow that.
WEIGHT_LIMIT = 63
LINEAR_LAYERS = ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")


class Int8Product(nn.Module):
    """Bytes times `levels`, which are outputs x inputs; then a scale and a bias for each output."""

    def __init__(self, levels: Tensor, scale: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.levels, self.scale = nn.Buffer(levels.T.contiguous().to(torch.int8)), nn.Buffer(scale[:, 0])
        self.one, self.zero = nn.Buffer(torch.tensor(1.0)), nn.Buffer(torch.tensor(0, dtype=torch.uint8))
        self.bias = nn.Buffer(bias)

    def multiply(self, x: Tensor) -> Tensor:
        inputs = (x, self.levels, self.one, self.scale, self.zero, None, self.bias)
        shape = (*x.shape[:-1], len(self.bias))
        return symbolic("com.microsoft::MatMulIntegerToFloat", inputs, dtype=torch.float32, shape=shape, version=1)


class Int8Patches(Int8Product):
    """Pixels are bytes already, so only the weights are rounded. The colour scaling is folded into them."""

    def __init__(self, patches: PatchEmbedding) -> None:
        side = patches.convolution.kernel_size[0]
        weight = patches.convolution.weight / (255 * torch.tensor(patches.colours[1]))[:, None, None]
        scale = _scale_of(weight.flatten(1))
        # Each rounding error is carried on to the next pixel, so the errors cancel on a smooth picture.
        sums = (weight.flatten(2) / scale[..., None]).cumsum(2).round()
        levels = sums.diff(prepend=torch.zeros_like(sums[..., :1])).mT.flatten(1)
        super().__init__(levels, scale, patches(torch.zeros(1, side, side, 3)).flatten())
        self.side = side

    def forward(self, pixels: Tensor) -> Tensor:
        batch, height, width, _ = pixels.shape
        lines = pixels.reshape(batch, height // self.side, self.side, width // self.side, 3 * self.side)
        return self.multiply(lines.transpose(2, 3).flatten(3))


class Int8Linear(Int8Product):
    """Each input channel has its own offset and step, which are folded into the weights (as in SmoothQuant)."""

    def __init__(self, linear: nn.Linear, ranges: Tensor, norm: nn.LayerNorm | None = None) -> None:
        """`norm`, the layer before, is changed in place to do the scaling of the input at no cost."""
        low, high, mean = ranges.float()
        spread = (high - low).clamp(min=1e-3)
        step = (spread / linear.weight.square().mean(0).sqrt().clamp(min=1e-5)).sqrt()
        step = step * (spread / step).max() / 255
        offset = (255 * -low / spread).round()  # Zero is exact, and spare levels go to both sides.
        weight = linear.weight * step
        scale = _scale_of(weight)
        levels = (weight / scale).round()
        # The bias is exact at the mean input, which removes the error that rounding the weights would add there.
        super().__init__(levels, scale, linear(mean) - (levels * scale) @ (mean / step + offset))
        self.comes_scaled = norm is not None
        if norm is not None:
            norm.weight = nn.Parameter(norm.weight / step, requires_grad=False)
            norm.bias = nn.Parameter(norm.bias / step + offset, requires_grad=False)
        self.gain, self.offset = nn.Buffer(1 / step), nn.Buffer(offset)

    def scale_outputs(self, gain: Tensor, offset: Tensor | float = 0) -> None:
        """Of the last channels, as many as there are gains."""
        self.scale[-len(gain) :] *= gain
        self.bias[-len(gain) :] = self.bias[-len(gain) :] * gain + offset

    def forward(self, x: Tensor) -> Tensor:
        x = x if self.comes_scaled else x * self.gain + self.offset
        return self.multiply(symbolic("QuantizeLinear", (x, self.one, self.zero), dtype=torch.uint8, shape=x.shape))


def _scale_of(weight: Tensor) -> Tensor:
    return weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / WEIGHT_LIMIT


class FusedAttention(nn.Module):
    def __init__(self, qkv: nn.Module, proj: nn.Module, heads: int) -> None:
        super().__init__()
        self.qkv, self.proj, self.heads = qkv, proj, heads

    def forward(self, x: Tensor, **_: object) -> Tensor:
        inputs = self.qkv(x).chunk(3, -1)
        attributes: dict[str, Any] = {"num_heads": self.heads}
        x = symbolic("com.microsoft::MultiHeadAttention", inputs, attributes, dtype=x.dtype, shape=x.shape, version=1)
        output: Tensor = self.proj(x)
        return output


def quantise(network: Any, ranges: Mapping[str, Tensor]) -> None:
    """Replace `network.patches`, and the linear layers in `network.blocks`, which are timm's."""
    network.patches = Int8Patches(network.patches)
    for index, block in enumerate(network.blocks):
        qkv, proj, block.mlp.fc1, block.mlp.fc2 = (
            Int8Linear(block.get_submodule(name), ranges[f"{index}.{name}"], norm)
            for name, norm in zip(LINEAR_LAYERS, (block.norm1, None, block.norm2, None), strict=True)
        )
        # Attention takes means of the values, so scaling them scales its output.
        qkv.scale_outputs(proj.gain, proj.offset)
        proj.comes_scaled = True
        for name, layer in (("ls1", proj), ("ls2", block.mlp.fc2)):
            if hasattr(layer_scale := block.get_submodule(name), "gamma"):
                layer.scale_outputs(layer_scale.gamma)
                block.set_submodule(name, nn.Identity())
        block.attn = FusedAttention(qkv, proj, block.attn.num_heads)


@torch.no_grad()
def measure_ranges(network: Any, batches: Iterable[Tensor]) -> dict[str, Tensor]:
    """For each linear layer in `network.blocks`, 3 x channels: its input's low, high and mean."""
    seen: dict[str, list[Tensor]] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        x = inputs[0].flatten(0, -2)
        seen.setdefault(name, []).append(torch.stack([x.amin(0), x.amax(0), x.mean(0)]))

    layers = [(name, layer) for name, layer in network.blocks.named_modules() if name.endswith(LINEAR_LAYERS)]
    hooks = [layer.register_forward_pre_hook(partial(record, name)) for name, layer in layers]
    for pixels in batches:
        network(pixels)
    for hook in hooks:
        hook.remove()
    ranges = {}
    for name, rows in seen.items():
        low, high, mean = torch.stack(rows, 1)
        ranges[name] = torch.stack([low.amin(0).clamp(max=0), high.amax(0).clamp(min=0), mean.mean(0)]).half()
    return ranges
