"""The slots of the classes that compete in one window, as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from vino_core.bank.prompts import Prompts
from vino_core.bank.slots import Slots
from vino_core.encoders.backbones import Features


@dataclass(frozen=True)
class ClassSlots:
    positives: Slots
    negatives: Slots = field(default_factory=Slots)


@dataclass(frozen=True)
class Classes:
    slots: Prompts  # M slots
    weights: Tensor  # C, M; a slot's share in its class's mean
    examples: Tensor  # C
    own: Tensor  # C, S; indices of the class's slots, padded with M
    against: Tensor  # C, T; indices of the negative slots that apply to it, padded with M

    @classmethod
    def stack(cls, classes: Sequence[ClassSlots], shared_negatives: Slots, like: Features) -> Self:
        vectors = list(shared_negatives.vectors)
        shared, own, against = list(range(len(vectors))), [], []
        for item in classes:
            own.append(list(range(len(vectors), len(vectors) + len(item.positives.vectors))))
            vectors += item.positives.vectors
            against.append(shared + list(range(len(vectors), len(vectors) + len(item.negatives.vectors))))
            vectors += item.negatives.vectors
        counts = np.zeros((len(classes), len(vectors)), np.float32)
        for row, (item, indices) in enumerate(zip(classes, own, strict=True)):
            counts[row, indices] = item.positives.counts
        device = like.patches.device

        def padded(rows: list[list[int]]) -> Tensor:
            length = max(2, *map(len, rows))
            return torch.tensor([row + [len(vectors)] * (length - len(row)) for row in rows], device=device)

        layers, _, _, width = like.patches.shape
        flat, tally = torch.from_numpy(np.stack(vectors)).to(device), torch.from_numpy(counts).to(device)
        slots = Prompts.from_flat(flat, layers, width, like.embeddings.shape[1])
        return cls(slots, tally / tally.sum(1, keepdim=True), tally.sum(1), padded(own), padded(against))

    @cached_property
    def mean(self) -> Prompts:
        return self.slots.map(lambda value: (self.weights @ value.flatten(1)).unflatten(1, value.shape[1:]))
