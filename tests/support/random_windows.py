"""Windows and banks of random numbers, for what holds of the network whatever its input."""

import torch

from vino_core.bank.compiling import ClassSlots, compile_bank
from vino_core.bank.slots import Slots
from vino_core.modeling.config import Config
from vino_core.modeling.features import Batch
from vino_core.modeling.prompt_encoder import encode_prompts
from vino_core.modeling.whitening import Moments, Whitening


def random_batch(count, seed=0):
    torch.manual_seed(seed)
    corners = torch.rand(count, 200, 2) * 0.7
    return Batch(
        pixels=torch.randint(256, (count, 64, 96, 3), dtype=torch.uint8),
        boxes=torch.cat([corners, corners + 0.05 + 0.25 * torch.rand_like(corners)], 2),
        embeddings=torch.randn(count, 200, 8),
        calibration=torch.ones(count, 200, 2),
        patches=torch.randn(count, 3, 8, 12, 16),
        aspect=torch.full([count], 1.5),
        scale=torch.ones(count),
    )


def random_bank(examples=(3, 1, 2)):
    """With so many examples of each class. The first class has a negative."""
    scene, config = random_batch(1, seed=1)[0], Config()
    prompts = iter(encode_prompts(scene, scene.boxes, 1.5, 1).flat().numpy())

    def slots(count):
        return Slots().added([next(prompts) for _ in range(count)], config.slot_rules, 48)

    classes = [ClassSlots(10 + n, slots(count), slots(n == 0)) for n, count in enumerate(examples)]
    return compile_bank(classes, Slots(), Whitening.of(Moments.of(scene), torch.zeros(3, 16, 16)), config)
