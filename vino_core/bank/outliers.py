"""Pointing out an example that looks unlike the rest of its class."""

import numpy as np

from vino_core.bank.prepared import CLOSE, PreparedBank
from vino_core.bank.slots import Vector
from vino_core.modeling.fusion.spaces import Vectors, similarity
from vino_core.modeling.whitening import Whitening

ODD_BELOW = 0.45
"""Of the similarity that the class's slots usually have to their nearest other."""


def are_odd(vectors: list[Vector], label: int, bank: PreparedBank, whitening: Whitening) -> list[bool]:
    """An example is compared with its nearest other, so the two looks of a class are not odd to each other."""
    slots = bank.positives(label).at(CLOSE)
    if len(slots.vectors) < 3:
        return [False] * len(vectors)

    own = Vectors.of(bank.prompts(slots.vectors), whitening)
    asked = Vectors.of(bank.prompts([np.split(vector, 2)[CLOSE] for vector in vectors]), whitening)
    usual = similarity(own.cosines(own)).fill_diagonal_(-1).amax(1).median()
    cosines = asked.cosines(own)
    nearest = similarity(cosines).masked_fill(cosines[..., 0] > 0.999, -1).amax(1)
    odd: list[bool] = (nearest < ODD_BELOW * usual).tolist()
    return odd
