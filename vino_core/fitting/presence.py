"""Learning from checked images which queries are objects, before the likeliest are selected."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from vino_core.data.tensors import Tensors
from vino_core.fitting.solving import minimise, training_masks
from vino_core.fitting.study import FOLDS
from vino_core.fitting.windows import Seen
from vino_core.inference.search import Survey
from vino_core.modeling.tuning import Probe
from vino_core.runtime.jobs import Job

ROWS = 6000
RIDGE = 0.5
STRENGTHS = 0, 0.5, 0.75, 1


@dataclass(frozen=True, eq=False)
class Rows(Tensors):
    vectors: Tensor  # N, D
    logits: Tensor  # N, 1
    targets: Tensor  # N, 1
    weights: Tensor  # N, 1; how many queries each stands for
    folds: Tensor  # N

    @classmethod
    def of(cls, seen: Seen, survey: Survey, fold: int, most: int, random: torch.Generator) -> Self:
        """A sample of a window's queries that favours objects, and what looks like one."""
        (vectors,), (logits,) = survey.network.probe_inputs(survey.encoded, survey.queries)
        queries = survey.queries[0]
        overlap, _ = seen.reach(queries.boxes)
        targets = ((overlap - 0.25) / 0.4).clamp(0, 1)
        known = (overlap > 0.4) | seen.vouches_for(queries.boxes, survey.bank.classes.labels[queries.classes])
        interest = known * (targets + logits[:, 0].sigmoid().sqrt() + 0.05)
        chances = (most * interest / interest.sum().clamp(min=1e-6)).clamp(max=1)
        taken = torch.rand(len(chances), generator=random, device=random.device) < chances
        return cls(
            vectors, logits, targets[:, None], 1 / chances[:, None], torch.full_like(taken, fold, dtype=torch.long)
        )[taken]


def fit_presence(rows: Rows) -> Job[list[Probe] | None]:
    """A probe for each fold and one from all, weakened as far as does best on left-out rows. None if nothing helps."""
    masks = training_masks(rows.folds) * rows.weights
    emphasis = rows.targets + 0.1
    centre, usual = (rows.vectors * emphasis).sum(0) / emphasis.sum(), rows.logits.mean()
    weights, gain, bias = (centre.new_zeros(*shape, FOLDS + 1) for shape in ([len(centre)], [], []))

    def probes() -> Probe:
        """One column for each. Centring and these scales only help the solver."""
        return Probe(weights, 0.1 * gain, 0.3 * bias - centre @ weights - 0.1 * gain * usual)

    def loss() -> Tensor:
        logits = rows.logits + probes()(rows.vectors, rows.logits)
        errors = cross_entropy(logits, rows.targets.expand_as(logits), masks, reduction="sum")
        return errors + RIDGE * weights.square().sum() + 0.05 * gain.square().sum() + 0.05 * bias.square().sum()

    yield from minimise(loss, [weights, gain, bias])
    left_out = probes()(rows.vectors, rows.logits).gather(1, rows.folds[:, None])
    strength = min(
        STRENGTHS, key=lambda share: float(cross_entropy(rows.logits + share * left_out, rows.targets, rows.weights))
    )
    if not strength:
        return None
    return [probes().map(lambda value: strength * value)[..., column : column + 1] for column in range(FOLDS + 1)]
