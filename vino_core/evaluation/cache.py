"""The backbones' outputs on disk, so that repeated evaluations pay for each window once."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from uuid import uuid4

import torch
from safetensors.torch import load_file, save_file

from vino_core.encoders.backbones import Encoder, Features
from vino_core.engine import Window
from vino_core.examples import digest_of


def cached_encoder(build: Callable[[], Encoder], folder: Path, device: torch.device) -> Encoder:
    folder.mkdir(parents=True, exist_ok=True)
    encoder = cache(build)

    def read(window: Window) -> Features:
        path = folder / f"{digest_of(repr(window.key).encode())}.safetensors"
        if not path.exists():
            draft = folder / f"{uuid4().hex}.draft"
            (features,) = encoder()([window])
            save_file(vars(features.half()) | {"boxes": features.boxes}, draft)
            draft.replace(path)
        return Features(**load_file(path)).to(device)

    def encode(windows: Sequence[Window]) -> list[Features]:
        return [read(window) for window in windows]

    return encode
