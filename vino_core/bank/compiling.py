"""From a bank's slots to the tensors that the network takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.bank.slots import Slots
from vino_core.modeling.box_bias import likely_offsets
from vino_core.modeling.compiled import Classes, CompiledBank
from vino_core.modeling.config import Config
from vino_core.modeling.fusion.spaces import Details, Vectors, joined
from vino_core.modeling.prompt_encoder import Prompts
from vino_core.modeling.whitening import Whitening

RIDGES = 0.4, 0.4, 0.1
"""In the matcher's space, the proposer's, and colour."""

Compared = TypeVar("Compared", Vectors, Details)


@dataclass(frozen=True)
class ClassSlots:
    label: int
    positives: Slots
    negatives: Slots = field(default_factory=Slots)
    contrasted: bool = False
    """Whether one of the negatives is known to be another kind of object."""
    gain: float = 1


def compile_bank(
    classes: Sequence[ClassSlots], shared_negatives: Slots, whitening: Whitening, config: Config
) -> CompiledBank:
    prompts, counts, own, against = _stacked(classes, shared_negatives, whitening)
    examples, tensor = counts.sum(1), counts.new_tensor
    mean = prompts.map(lambda value: torch.tensordot(counts / examples[:, None], value, 1))
    slots, details, means = Vectors.of(prompts, whitening), Details.of(prompts, whitening), Vectors.of(mean, whitening)
    spaces = zip(vars(slots).values(), RIDGES, strict=True)
    discriminants = Vectors(*(_regression(x[1:], (counts[:, 1:] > 0).float(), ridge) for x, ridge in spaces))
    layout = joined(torch.einsum("ckld,lde->ckle", mean.layout, whitening.patch_matrix))
    agreement = _agreement(slots[own], own)
    ratios = config.network.copy_ratio, config.network.contrast_ratio
    compiled = Classes(
        labels=own.new_tensor([item.label for item in classes]),
        means=means,
        discriminants=discriminants,
        templates=torch.cat([means.matcher[:, None], discriminants.matcher[:, None], layout], 1),
        embeddings=normalize(mean.embeddings, dim=-1),
        shapes=_shapes(mean),
        cropped=mean.cropped[:, 0],
        traits=torch.cat([agreement[:, :2], examples.clamp(max=16).log()[:, None], mean.boxed], 1),
        detail_agreement=_agreement(details[own], own),
        own=own,
        against=against,
        offsets=likely_offsets(mean, examples, config.bias_prior),
        copy_ratios=tensor([ratios[item.contrasted] for item in classes]),
        gains=tensor([item.gain for item in classes]),
    )
    return CompiledBank(whitening, compiled, slots, details)


def _stacked(
    classes: Sequence[ClassSlots], shared_negatives: Slots, whitening: Whitening
) -> tuple[Prompts, Tensor, Tensor, Tensor]:
    """All M slots, after one for padding; each class's examples in each, C x M; and `own` and `against`."""
    vectors = [classes[0].positives.vectors[0], *shared_negatives.vectors]
    shared, own, against = list(range(1, len(vectors))), [], []
    for item in classes:
        own.append(list(range(len(vectors), len(vectors) + len(item.positives.vectors))))
        vectors += item.positives.vectors
        against.append(shared + list(range(len(vectors), len(vectors) + len(item.negatives.vectors))))
        vectors += item.negatives.vectors
    counts = np.zeros((len(classes), len(vectors)), np.float32)
    for row, (item, indices) in enumerate(zip(classes, own, strict=True)):
        counts[row, indices] = item.positives.counts
    device = whitening.patch_mean.device

    def padded(rows: list[list[int]]) -> Tensor:
        length = max(1, *map(len, rows))
        return torch.tensor([row + [0] * (length - len(row)) for row in rows], device=device)

    prompts = Prompts.from_flat(torch.from_numpy(np.stack(vectors)).to(device), *whitening.dimensions)
    return prompts, torch.from_numpy(counts).to(device), padded(own), padded(against)


def _regression(x: Tensor, targets: Tensor, ridge: float) -> Tensor:
    """C x D weights for M x D inputs and C x M targets, solved on whichever side of `x` is the shorter."""
    identity = ridge * torch.eye(min(x.shape), device=x.device)
    if len(x) <= x.shape[1]:
        return torch.cholesky_solve(targets.T, torch.linalg.cholesky(x @ x.T + identity)).T @ x
    return torch.cholesky_solve((targets @ x).T, torch.linalg.cholesky(x.T @ x + identity)).T


def _agreement(slots: Compared, own: Tensor) -> Tensor:
    """C x n: the mean cosines over each class's pairs of different slots, of which there are C x S."""
    cosines = slots.cosines(slots)
    pairs = (own[:, :, None] > own[:, None]) & (own[:, None] > 0)
    return (cosines * pairs[..., None]).sum((1, 2)) / pairs.sum((1, 2)).clamp(min=1)[:, None]


def _shapes(mean: Prompts) -> Tensor:
    size, square = mean.shape[:, [0, 2]].T / (1 - mean.cropped[:, 0]).clamp(min=1e-3)
    _, aspect, _, aspect_square, stretch = mean.shape.T
    spreads = torch.stack([square - size.square(), aspect_square - aspect.square()]).clamp(min=0).sqrt()
    return torch.stack([size, aspect, *spreads, stretch], 1)
