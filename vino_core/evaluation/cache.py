"""The backbones' outputs on disk, so that repeated evaluations pay for each window once."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file

from vino_core.data.digests import digest_of
from vino_core.data.tensors import write_tensors
from vino_core.data.windows import Window
from vino_core.modeling.features import Features
from vino_core.runtime.jobs import Encoder


def cached_encoder(encoder: Encoder, folder: Path, device: torch.device) -> Encoder:
    folder.mkdir(parents=True, exist_ok=True)

    def read(window: Window) -> Features:
        path = folder / f"{digest_of(repr(window.key).encode())}.safetensors"
        if not path.exists():
            (features,) = encoder([window])
            write_tensors(vars(features.half()) | {"boxes": features.boxes}, path)
        return Features(**load_file(path)).to(device)

    def encode(windows: Sequence[Window]) -> list[Features]:
        return [read(window) for window in windows]

    return encode
