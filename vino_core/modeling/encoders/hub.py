"""Pretrained files, fetched by name once and then read without the network."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file

from vino_core.errors import WeightsError


def pretrained_file(repository: str, name: str) -> Path:
    """`repository` is a Hugging Face name, or a folder that holds its files."""
    if Path(repository).is_dir():
        return Path(repository, name)
    cached = try_to_load_from_cache(repository, name)
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:  # The hub passes on its HTTP library's errors, which share no narrower base.
        raise WeightsError(
            f"cannot download {name} of {repository}; run `vino download` where huggingface.co can be reached, "
            "and if that is another machine, copy its model cache to the folder that HF_HOME names"
        ) from error


def read_tensors(path: Path, remedy: str) -> dict[str, torch.Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise WeightsError(f"{path} is missing or damaged; {remedy}") from error


def pretrained_tensors(repository: str, name: str = "model.safetensors") -> dict[str, torch.Tensor]:
    return read_tensors(pretrained_file(repository, name), "delete it, and it is downloaded again")
