"""The small convex problems of a fit."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from vino_core.fitting.study import FOLDS
from vino_core.runtime.jobs import Job

ITERATIONS_A_STEP = 5


def minimise(loss: Callable[[], Tensor], parameters: Sequence[Tensor], iterations: int = 30) -> Job[None]:
    """By L-BFGS, in place."""
    optimiser = torch.optim.LBFGS(
        [parameter.requires_grad_() for parameter in parameters],
        max_iter=ITERATIONS_A_STEP,
        max_eval=3 * ITERATIONS_A_STEP,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        (value := loss()).backward()
        return value.detach()

    for _ in range(iterations // ITERATIONS_A_STEP):
        optimiser.step(evaluate)
        yield []
    for parameter in parameters:
        parameter.requires_grad_(False)


def training_masks(folds: Tensor) -> Tensor:
    """N x (FOLDS + 1): a model for each fold, which leaves that fold's rows out; and a last one that takes all."""
    return (folds[:, None] != torch.arange(FOLDS + 1, device=folds.device)).float()
