"""The parts of the model that are fitted to one bank."""

from dataclasses import dataclass

from torch import Tensor

from vino_core.data.tensors import Tensors
from vino_core.modeling.heads.region import RegionHead


@dataclass(frozen=True, eq=False)
class Probe(Tensors):
    """A linear correction of C logits, from vectors of raw features that the shared networks never see."""

    weights: Tensor  # D, C
    gain: Tensor  # C; of the logits themselves
    bias: Tensor  # C

    def __call__(self, vectors: Tensor, logits: Tensor) -> Tensor:
        """N x C, to add to the N x C `logits`."""
        return vectors @ self.weights + logits * self.gain + self.bias


@dataclass(frozen=True, eq=False)
class Tuning:
    labels: Tensor
    """The ids of the labels whose objects the fit saw. `presence` says nothing of the others."""
    presence: Probe | None = None
    region: RegionHead | None = None
    strength: float = 0
    """How far `region` lies from the shared head towards the fitted one. It takes over from the box bias as far."""

    def covers(self, labels: Tensor) -> Tensor:
        return (labels[..., None] == self.labels).any(-1)
