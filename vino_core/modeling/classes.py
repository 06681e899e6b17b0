"""The slots of the classes that compete in one window, as tensors."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from vino_core.modeling.prompt_encoder import Prompts


@dataclass(frozen=True)
class Classes:
    slots: Prompts  # M slots
    weights: Tensor  # C, M; a slot's share in its class's mean
    examples: Tensor  # C
    own: Tensor  # C, S; indices of the class's slots, padded with M
    against: Tensor  # C, T; indices of the negative slots that apply to it, padded with M

    @cached_property
    def mean(self) -> Prompts:
        return self.slots.map(lambda value: (self.weights @ value.flatten(1)).unflatten(1, value.shape[1:]))
