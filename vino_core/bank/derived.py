"""Derived values as bytes: what the model makes of an example or a scene, and can always make again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from safetensors import numpy as safe_numpy
from safetensors import torch as safe_torch
from torch import Tensor

from vino_core.bank.examples import Example
from vino_core.bank.places import Look
from vino_core.bank.slots import Vector
from vino_core.modeling.whitening import Moments

VERSION = 5
"""Part of the fingerprint. Raise it whenever an example would be embedded, or a bank fitted, differently."""


def example_key(example: Example) -> str:
    return f"e{example.key}"


def scene_key(view_key: str) -> str:
    return f"s{view_key}"


@dataclass(frozen=True, eq=False)
class Embedded:
    vector: Vector
    """The flat prompts of the close view and of the whole scene, end to end; or a text's embedding."""
    crop: bytes = b""
    """A small JPEG of the object, for closer looks."""
    looks: Look = field(default_factory=lambda: np.zeros(0, np.uint8))
    """For a box; see `Place`."""

    @classmethod
    def of(cls, prompts: list[Tensor], crop: bytes, looks: Sequence[Look] = ()) -> Self:
        return cls(torch.cat([prompts[-1], prompts[0]]).cpu().numpy(), crop, np.array(looks, np.uint8))

    def to_bytes(self) -> bytes:
        return safe_numpy.save(
            {"vector": self.vector.astype(np.float16), "crop": np.frombuffer(self.crop, np.uint8), "looks": self.looks}
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = safe_numpy.load(data)
        return cls(arrays["vector"].astype(np.float32), arrays["crop"].tobytes(), arrays["looks"])


def pack_moments(moments: Moments) -> bytes:
    """A covariance is symmetric, so half of it is kept."""
    tensors = dict(vars(moments.map(Tensor.cpu).half()))
    for name in ("patch_covariance", "embedding_covariance"):
        tensors[name] = tensors[name][..., _upper(tensors[name].shape[-1])].contiguous()
    return safe_torch.save(tensors)


def unpack_moments(scenes: list[bytes]) -> Moments:
    """The pooled moments of packed scenes."""
    packed = [safe_torch.load(data) for data in scenes]
    shared = {}
    for space in ("patch", "embedding"):
        mean = torch.stack([scene[f"{space}_covariance"] for scene in packed]).mean(0, dtype=torch.float32)
        side = packed[0][f"{space}_mean"].shape[-1]
        upper = mean.new_zeros(*mean.shape[:-1], side, side).masked_scatter(_upper(side), mean)
        shared[f"{space}_covariance"] = upper + upper.triu(1).mT
    return Moments.pooled([Moments(**scene | shared) for scene in packed])


def _upper(side: int) -> Tensor:
    return torch.ones(side, side, dtype=torch.bool, device="cpu").triu()
