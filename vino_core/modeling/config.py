"""What a set of weights was trained with. It is stored beside them as `config.json`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from vino_core.data.digests import digest_of
from vino_core.errors import WeightsError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the weights inside the package; a checkout has them beside it.
SHIPPED_WEIGHTS = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


@dataclass(frozen=True)
class BackboneConfig:
    """A pretrained model is named as `repository@commit` on Hugging Face, or by a folder that holds its files."""

    proposer: str = "google/owlvit-base-patch32@cbc355fb364588351c5d51c7f74465e8e7ec6f72"
    proposer_depth: int = 10
    proposer_grid: int = 24
    proposer_patches: int = 432
    matcher: str = "timm/vit_small_patch14_reg4_dinov2.lvd142m@c04b5193082a8d5b0c4856c7937384a48136c5de"
    matcher_architecture: str = "vit_small_patch14_reg4_dinov2"
    matcher_layers: tuple[int, ...] = (6, 9, 12)
    matcher_patches: int = 768

    @property
    def digest(self) -> str:
        return digest_of(json.dumps(asdict(self), sort_keys=True).encode())[:12]


@dataclass(frozen=True)
class SlotRules:
    """How a class's slots take in examples (section 3.1)."""

    slots: int = 16
    """The paper has 5. Banks with more examples than that do better with more."""
    update: Literal["average", "fifo"] = "average"
    replace_after: int | None = None
    """The paper replaces after 100 examples. That made some large banks much worse, so it is off unless set."""


@dataclass(frozen=True)
class Config:
    backbones: BackboneConfig = field(default_factory=BackboneConfig)
    crop_encoder: str = "timm/vit_base_patch16_clip_224.openai@977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d"
    segmenter: str = "facebook/sam2.1-hiera-tiny@de431c4043854a71d8101e17995dfe596bf101a5"
    slot_rules: SlotRules = field(default_factory=SlotRules)
    threshold: float = 0.15
    fusion: bool = True
    alignment: bool = True
    second_look: bool = True
    """The last three are switched off only in ablations."""

    @property
    def pretrained_files(self) -> list[tuple[str, str]]:
        """The model and name of each file that the encoders read."""
        return [
            *((source, "model.safetensors") for source in (self.backbones.proposer, self.backbones.matcher)),
            *((self.crop_encoder, name) for name in ("open_clip_config.json", "open_clip_model.safetensors")),
            *((self.segmenter, name) for name in ("config.json", "model.safetensors")),
        ]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            values = json.loads(path.read_bytes(), object_hook=_pinned)
            backbones = values["backbones"] | {"matcher_layers": tuple(values["backbones"]["matcher_layers"])}
            parts = {"backbones": BackboneConfig(**backbones), "slot_rules": SlotRules(**values["slot_rules"])}
            return cls(**values | parts)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise WeightsError(
                f"{path} is missing or damaged; reinstall VINO, or name a whole weights folder"
            ) from error

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")


def _pinned(values: dict[str, Any]) -> dict[str, Any]:
    """Configs from before 0.4.0 name the default models without a commit."""
    pins = {source.partition("@")[0]: source for source, _ in Config().pretrained_files}
    return {name: pins.get(value, value) if isinstance(value, str) else value for name, value in values.items()}
