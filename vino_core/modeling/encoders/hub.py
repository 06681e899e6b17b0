"""Pretrained files, fetched by name once and then read without the network."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file

from vino_core.errors import WeightsError


def pretrained_file(source: str, name: str) -> Path:
    """`source` is a folder, or `repository@commit` on Hugging Face. With no commit, it is the main branch."""
    if Path(source).is_dir():
        return Path(source, name)
    repository, _, commit = source.partition("@")
    revision = commit or "main"
    cached = try_to_load_from_cache(repository, name, revision=revision)
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # The hub passes on its HTTP library's errors, which share no narrower base.
        raise WeightsError(
            f"cannot download {name} of {source}; run `vino download` where huggingface.co can be reached, "
            "and if that is another machine, copy its model cache to the folder that HF_HOME names"
        ) from error


def read_tensors(path: Path, remedy: str) -> dict[str, torch.Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise WeightsError(f"{path} is missing or damaged; {remedy}") from error


def pretrained_tensors(source: str, name: str = "model.safetensors") -> dict[str, torch.Tensor]:
    return read_tensors(pretrained_file(source, name), "delete it, and it is downloaded again")
