"""The bank's three update rules (section 3.1), for training and serving alike."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vino_core.modeling.config import SlotRules

Vector = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Slots:
    """One class's slots. Only filled slots are held, and none is ever changed in place."""

    vectors: tuple[Vector, ...] = ()
    counts: tuple[int, ...] = ()
    """How many examples each slot stands for."""
    homes: tuple[int, ...] = ()
    """The slot that each example went to. Negative once that slot is gone."""

    def added(self, prompts: Iterable[Vector], rules: SlotRules, compared: int) -> "Slots":
        """Take in `prompts` in order. Similarity is the cosine of the first `compared` values, before whitening."""
        vectors, counts, homes = list(self.vectors), list(self.counts), list(self.homes)
        for prompt in prompts:
            if len(vectors) == rules.slots and rules.update == "fifo":
                del vectors[0], counts[0]
                homes = [home - 1 for home in homes]
            if len(vectors) < rules.slots:
                homes.append(len(vectors))
                vectors.append(prompt)
                counts.append(1)
                continue
            keys = np.stack([vector[:compared] for vector in vectors])
            nearest = int(np.argmax(keys @ prompt[:compared] / (np.linalg.norm(keys, axis=1) + 1e-6)))  # eq. 1
            replace = rules.replace_after is not None and sum(counts) >= rules.replace_after
            counts[nearest] += 1
            homes.append(nearest)
            average = vectors[nearest] + (prompt - vectors[nearest]) / counts[nearest]  # eq. 2
            vectors[nearest] = prompt if replace else average
        return Slots(tuple(vectors), tuple(counts), tuple(homes))

    def without(self, examples: Iterable[int]) -> "Slots":
        """Only the slots that none of these examples, counted in order of arrival, has touched."""
        kept = sorted(set(range(len(self.vectors))) - {self.homes[index] for index in examples})
        moved = {slot: index for index, slot in enumerate(kept)}
        homes = tuple(moved.get(home, -1) for home in self.homes)
        return Slots(tuple(self.vectors[slot] for slot in kept), tuple(self.counts[slot] for slot in kept), homes)
