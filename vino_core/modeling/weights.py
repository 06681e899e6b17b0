"""A folder of trained weights."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import save
from torch import Tensor

from vino_core.data.digests import digest_of
from vino_core.data.tensors import under, within
from vino_core.errors import WeightsError
from vino_core.modeling.config import Config
from vino_core.modeling.crops import CropAdapter
from vino_core.modeling.encoders.hub import read_tensors
from vino_core.modeling.vino import Vino
from vino_core.modeling.whitening import Moments

REMEDY = "reinstall VINO, or name a whole weights folder"


@dataclass(frozen=True)
class Weights:
    config: Config
    network: Vino
    ranges: dict[str, Tensor]
    """Of the backbones' activations, for int8."""
    adapter: CropAdapter
    prior: Moments
    """Of all training scenes, for banks that have none of their own."""
    variation: Tensor
    """Of the matcher's features among objects of one kind."""
    digest: str = ""
    """Of the tensors' file."""

    @property
    def id(self) -> str:
        return f"vino-{digest_of(f'{self.digest}{self.config}'.encode())[:12]}"

    @classmethod
    def read(cls, folder: Path) -> Self:
        config, file = Config.read(folder / "config.json"), folder / "model.safetensors"
        tensors, network = read_tensors(file, REMEDY), Vino(config.network).eval().requires_grad_(False)
        try:
            adapter, prior = CropAdapter(**within(tensors, "adapter")), Moments(**within(tensors, "prior"))
            network.load_state_dict(within(tensors, "network"))
            variation = tensors["variation"]
        except (KeyError, RuntimeError, TypeError) as error:
            raise WeightsError(f"{file} does not fit this version of VINO; train it again") from error
        digest = digest_of(file.read_bytes())[:12]
        return cls(config, network, within(tensors, "ranges"), adapter, prior, variation, digest)

    def to(self, device: torch.device) -> Self:
        """The network moves in place."""
        self.network.to(device)
        variation = self.variation.to(device, torch.float32)
        return replace(self, adapter=self.adapter.to(device), prior=self.prior.to(device), variation=variation)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tensors = under("network", self.network.state_dict()) | under("ranges", self.ranges)
        tensors |= under("adapter", vars(self.adapter.half())) | under("prior", vars(self.prior.half()))
        tensors["variation"] = self.variation.half()
        (folder / "model.safetensors").write_bytes(save({name: value.contiguous() for name, value in tensors.items()}))
        self.config.write(folder / "config.json")
