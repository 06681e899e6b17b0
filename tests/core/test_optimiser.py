import pytest
import torch
from rich.progress import Progress
from torch import nn

from vino_core.training import optimiser


def fitted(checkpoint, look=lambda: None):
    """A convolution's loss before and after, and its weights. `look` is called in every step."""
    torch.manual_seed(0)
    module, wanted = nn.Conv2d(4, 16, 3), nn.Conv2d(4, 16, 3).requires_grad_(False)

    def losses(*_):
        look()
        images = torch.randn(4, 4, 6, 6)
        return {"error": (module(images) - wanted(images)).square().mean()}

    before = losses(None)["error"].item()
    optimiser.fit(module, losses, checkpoint, Progress(disable=True), steps=100, rate=0.02, decay=0.01, seed=0)
    return before, losses(None)["error"].item(), module.weight


def test_a_broken_fit_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(optimiser, "SAVE_EVERY_SECONDS", -1)
    before, after, unbroken = fitted(tmp_path / "unbroken")
    assert after < before / 10
    with pytest.raises(StopIteration):
        fitted(tmp_path / "broken", iter(range(70)).__next__)
    assert torch.equal(fitted(tmp_path / "broken")[2], unbroken)


def test_only_the_steps_run_with_deterministic_algorithms(tmp_path):
    """The race that they prevent shows only on a busy machine, so the setting is what is checked."""
    seen = []
    fitted(tmp_path / "checkpoint", lambda: seen.append(torch.are_deterministic_algorithms_enabled()))
    assert seen == [False, *[True] * 100, False]
