"""A bank as the network takes it: all that does not depend on the image, worked out once."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from vino_core.data.tensors import Tensors
from vino_core.modeling.fusion.spaces import Details, Vectors
from vino_core.modeling.whitening import Whitening


@dataclass(frozen=True, eq=False)
class Classes(Tensors):
    labels: Tensor  # C; ids
    means: Vectors
    discriminants: Vectors  # ridge regression of the class against all other slots, negatives among them
    templates: Tensor  # C, 5, layers x D; the matcher's mean, discriminant, context and two slopes
    embeddings: Tensor  # C, 2, E; the proposer's, not whitened
    shapes: Tensor  # C, 5; log size against the scene, log aspect, their spreads, and the mean |log aspect|
    cropped: Tensor  # C; the share of examples that have no scene, and so no size
    traits: Tensor  # C, 4; how far the slots agree, the log of the examples' number, and how well they were proposed
    detail_agreement: Tensor  # C, DETAILS
    own: Tensor  # C, S; indices of the class's slots, padded with 0
    against: Tensor  # C, T; indices of the negative slots that apply to it, padded with 0
    offsets: Tensor  # C, 4; how its boxes are drawn
    copy_ratios: Tensor  # C; see `NetworkConfig`
    gains: Tensor  # C; of its scores


@dataclass(frozen=True, eq=False)
class CompiledBank(Tensors):
    whitening: Whitening
    classes: Classes
    slots: Vectors  # The first is padding.
    details: Details  # Of the slots.

    def narrowed(self, kept: Tensor) -> Self:
        """To the classes that are flagged in `kept`."""
        classes = self.classes[kept]
        used = torch.cat([classes.own.new_zeros(1), classes.own.flatten(), classes.against.flatten()]).unique()
        own, against = (torch.searchsorted(used, indices) for indices in (classes.own, classes.against))
        return type(self)(
            self.whitening, replace(classes, own=own, against=against), self.slots[used], self.details[used]
        )
