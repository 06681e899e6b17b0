"""What the backbones hand to the rest of the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from vino_core.data.tensors import Tensors


@dataclass(frozen=True, eq=False)
class Features(Tensors):
    """One window, as the backbones see it."""

    pixels: Tensor  # height, width, 3; bytes
    boxes: Tensor  # P, 4; xyxy, 0..1 of the window
    embeddings: Tensor  # P, E
    calibration: Tensor  # P, 2; the shift and scale of the proposer's own logits
    patches: Tensor  # layers, rows, columns, D


@dataclass(frozen=True, eq=False)
class Batch(Features):
    """B windows of one shape. Every field has B in front."""

    aspect: Tensor  # B; width over height
    scale: Tensor  # B; the window's side over that of the examples' scenes

    @classmethod
    def of(cls, windows: Sequence[Features], aspects: Sequence[float], scales: Sequence[float]) -> Self:
        stacked = Features.join(windows, torch.stack) if len(windows) > 1 else windows[0][None]
        return cls(**vars(stacked), aspect=stacked.boxes.new_tensor(aspects), scale=stacked.boxes.new_tensor(scales))

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of patches."""
        return self.patches.shape[2], self.patches.shape[3]
