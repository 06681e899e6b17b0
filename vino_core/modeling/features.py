"""What the backbones hand to the rest of the model."""

from dataclasses import dataclass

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
