"""Untrained networks of the default shapes, for checking a device where nothing can be downloaded."""

import json
from dataclasses import replace
from pathlib import Path

import timm
import torch
from open_clip import CLIP, get_model_config
from safetensors.torch import save_file
from torch import Tensor
from transformers import Sam2Config, Sam2Model

from vino_core.modeling.config import SHIPPED_WEIGHTS, BackboneConfig
from vino_core.modeling.encoders.proposer import Proposer
from vino_core.modeling.weights import Weights


def write_random_backbones(folder: Path) -> None:
    """Make `folder` a weights folder: the shipped heads, and random files in place of each pretrained model's."""
    weights = Weights.read(SHIPPED_WEIGHTS)
    shape = weights.config.backbones
    proposer, matcher, clip, sam = (folder.resolve() / name for name in ("proposer", "matcher", "clip", "sam"))
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        _write(_proposer(shape), proposer / "model.safetensors")
        # By default each block's output is scaled to almost nothing, which would hide its errors.
        vit = timm.create_model(shape.matcher_architecture, num_classes=0, init_values=0.3)
        _write(vit.state_dict(), matcher / "model.safetensors")
        clip_config = get_model_config("ViT-B-16")
        clip_config["text_cfg"] |= {"layers": 1, "vocab_size": 1}  # Only the image tower is used.
        _write(CLIP(**clip_config).state_dict(), clip / "open_clip_model.safetensors")
        (clip / "open_clip_config.json").write_text(json.dumps({"model_cfg": clip_config}))
        Sam2Model(Sam2Config()).save_pretrained(sam)
    backbones = replace(shape, proposer=str(proposer), matcher=str(matcher))
    config = replace(weights.config, backbones=backbones, crop_encoder=str(clip), segmenter=str(sam))
    replace(weights, config=config).write(folder)


def _proposer(shape: BackboneConfig) -> dict[str, Tensor]:
    """A checkpoint has the query, key and value apart."""
    state = Proposer(768, shape.proposer_depth, shape.proposer_grid, 512).state_dict()
    for name in [name for name in state if ".attn.qkv." in name]:
        for letter, part in zip("qkv", state.pop(name).chunk(3), strict=True):
            state[name.replace("attn.qkv", f"self_attn.{letter}_proj")] = part.clone()
    return state


def _write(state: dict[str, Tensor], file: Path) -> None:
    file.parent.mkdir(parents=True)
    save_file(state, file)
