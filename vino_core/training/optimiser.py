"""One training loop for every stage, which can be stopped and resumed."""

import random
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from rich.progress import Progress
from safetensors.torch import load_file
from torch import Tensor, nn

from vino_core.data.tensors import under, within, write_tensors

SAVE_EVERY_SECONDS = 60


class Optimiser:
    """Muon for hidden matrices and AdamW for the rest.

    torch's own Muon takes no convolutions, and orthogonalises in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, parameters: Iterable[Tensor], decay: float) -> None:
        self.parameters, self.decay = list(parameters), decay
        self.state = {f"{i}.{name}": torch.zeros_like(p) for i, p in enumerate(self.parameters) for name in "mv"}

    @torch.no_grad()
    def step(self, rate: float, number: int) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 2.0)
        for index, parameter in enumerate(self.parameters):
            if (gradient := parameter.grad) is None:
                continue
            mean = self.state[f"{index}.m"].lerp_(gradient, 0.1)
            if parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= 16:
                update = _orthogonal(gradient.lerp(mean, 0.9).flatten(1)).view(parameter.shape)
            else:
                square = self.state[f"{index}.v"].lerp_(gradient.square(), 0.01) / (1 - 0.99**number)
                update = mean / (1 - 0.9**number) / (square.sqrt() + 1e-8)
            parameter.mul_(1 - rate * self.decay * (parameter.ndim > 1)).sub_(update, alpha=rate)
            parameter.grad = None


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, scaled to the size of an AdamW update."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    scaled: Tensor = (x.T if tall else x).contiguous() * 0.2 * max(matrix.shape) ** 0.5
    return scaled


def fit(
    module: nn.Module,
    losses: Callable[[random.Random], dict[str, Tensor]],
    checkpoint: Path,
    progress: Progress,
    *,
    steps: int,
    rate: float,
    decay: float,
    seed: int,
) -> None:
    """Minimise the sum of `losses`. Each step has its own seed, so a resumed run equals an unbroken one.

    The module ends as the mean of its states over the second half of the steps, which does better on new domains.
    """
    mean = {name: value.clone() for name, value in module.state_dict().items() if value.is_floating_point()}
    optimiser, done = Optimiser(module.parameters(), decay), 0
    if checkpoint.exists():
        saved = load_file(checkpoint, str(optimiser.parameters[0].device))
        module.load_state_dict(within(saved, "module"))
        optimiser.state, mean, done = within(saved, "optimiser"), within(saved, "mean"), int(saved["step"])
    task, saved_at = progress.add_task(checkpoint.stem, total=steps, completed=done), time.monotonic()
    smooth: dict[str, float] = {}
    module.train()
    for step in range(done + 1, steps + 1):
        torch.manual_seed(seed * 1_000_003 + step)
        with torch.enable_grad():
            terms = losses(random.Random(f"{seed} {step}"))
            torch.stack(list(terms.values())).sum().backward()
        optimiser.step(rate * min(step / 50, 1, 1.4 * (1 - step / steps) + 0.01), step)
        state = module.state_dict()
        mean = {name: value.lerp(state[name], 1 / max(step - steps // 2, 1)) for name, value in mean.items()}
        smooth = {name: 0.98 * smooth.get(name, term.item()) + 0.02 * term.item() for name, term in terms.items()}
        shown = " ".join(f"{name} {value:.3f}" for name, value in smooth.items())
        progress.update(task, completed=step, description=f"{checkpoint.stem}: {shown}")
        if step == steps or time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
            saved = under("module", state) | under("optimiser", optimiser.state) | under("mean", mean)
            write_tensors(saved | {"step": torch.tensor(step)}, checkpoint)
            saved_at = time.monotonic()
            if not progress.console.is_terminal:
                progress.console.print(f"{checkpoint.stem}: step {step} of {steps}, {shown}")
    module.load_state_dict(module.state_dict() | mean)
    module.eval()
