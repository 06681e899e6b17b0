"""From a bank's slots to the tensors that the model takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from vino_core.bank.slots import Slots
from vino_core.modeling.classes import Classes
from vino_core.modeling.features import Features
from vino_core.modeling.prompt_encoder import Prompts


@dataclass(frozen=True)
class ClassSlots:
    positives: Slots
    negatives: Slots = field(default_factory=Slots)


def stack_classes(classes: Sequence[ClassSlots], shared_negatives: Slots, like: Features) -> Classes:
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
    return Classes(slots, tally / tally.sum(1, keepdim=True), tally.sum(1), padded(own), padded(against))
