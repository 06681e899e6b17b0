"""One training loop for every stage, which can be stopped and resumed."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from rich.progress import Progress
from safetensors.torch import load_file
from timm.optim.muon import get_lr_scale, zeropower_via_newtonschulz
from torch import Tensor, nn
from torch.optim.adamw import adamw

from vino_core.data.tensors import under, within, write_tensors

SAVE_EVERY_SECONDS = 60
NEWTON_SCHULZ = [(3.4445, -4.775, 2.0315)]
ADAMW: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "amsgrad": False, "maximize": False}


class Optimiser:
    """Muon for hidden matrices and AdamW for the rest.

    timm's and torch's Muon classes orthogonalise only in bfloat16, which takes ten times as long on a CPU without it.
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
            mean, square = self.state[f"{index}.m"], self.state[f"{index}.v"]
            decay = self.decay * (parameter.ndim > 1)
            if parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= 16:
                ahead = gradient.lerp(mean.lerp_(gradient, 0.1), 0.9).flatten(1)
                update = zeropower_via_newtonschulz(ahead, 5, NEWTON_SCHULZ, dtype=torch.float32)
                parameter.mul_(1 - rate * decay)
                parameter.sub_(update.reshape(parameter.shape), alpha=rate * get_lr_scale(ahead.shape))
            else:
                done = torch.tensor(number - 1.0)
                adamw(
                    [parameter],
                    [gradient],
                    [mean],
                    [square],
                    [],
                    [done],
                    lr=rate,
                    weight_decay=decay,
                    beta1=0.9,
                    beta2=0.99,
                    eps=1e-8,
                    amsgrad=False,
                    maximize=False,
                )
            parameter.grad = None


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """Otherwise a CPU's threads add up the gradient of `tensor[indices]` in whichever order they get there.

    Other devices are left alone, since they lack repeatable kernels for some operations.
    """
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error" if device.type == "cpu" else before)
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


def fit(
    module: nn.Module,
    losses: Callable[[int, random.Random], dict[str, Tensor]],
    checkpoint: Path,
    progress: Progress,
    *,
    steps: int,
    rate: float,
    decay: float,
    seed: int,
) -> None:
    """Minimise the sum of `losses`. Each step has its own seed, so on a CPU a resumed run equals an unbroken one.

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
        with torch.enable_grad(), _repeatable(optimiser.parameters[0].device):
            terms = losses(step, random.Random(f"{seed} {step}"))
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
