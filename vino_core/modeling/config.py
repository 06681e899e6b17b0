"""What a set of weights was trained with. It is stored beside them as `config.json`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter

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
class BiasPrior:
    """What is expected of the way that users draw boxes, in units of a box's sides."""

    shift: float = 0.02
    growth: float = 0.03
    bank_growth: float = 0.04
    noise: float = 0.05
    """Spreads: of shift and growth over classes, of growth over banks, and of one box round its class's bias."""
    largest: float = 0.35
    """An edge further off than this is about another object."""
    gain: float = 0.75
    """The region head takes up the rest by itself, from the class's maps and size."""


@dataclass(frozen=True)
class NetworkConfig:
    shortlist: int = 96
    """The most classes that compete in a window, beside those that were asked for."""
    rivals: int = 8
    """The most classes that compete for a query."""
    peaks: int = 160
    peak_overlap: float = 0.4
    fewest_queries: int = 16
    most_queries: int = 256
    query_overlap: float = 0.7
    query_floor: float = 0.015
    outshone: float = 0.15
    """A query with less than this share of the score of one that it overlaps is not worth a look."""
    decoder_gain: float = 0.5
    """Part of what the decoder learns holds only in the training domains, so its correction of a score is scaled."""
    class_power: float = 0.2
    """A score is presence times this power of the class's probability. In training it is the cube root."""
    copy_ratio: float = 0.5
    contrast_ratio: float = 0.7
    """A detection goes if its distance to a negative is under this share of that to its class. All things in one
    image are somewhat alike, so only a negative that is known to be another kind of object gets the looser ratio."""
    fusion: bool = True
    decoder: bool = True
    alignment: bool = True
    """The last three are switched off only in ablations."""


@dataclass(frozen=True)
class ScaleRules:
    """How an image's scale is found. A factor is its objects' share of it, over their examples' share of the scenes."""

    factors: tuple[float, ...] = (0.5, 2.4, 7)
    """To probe, beside the examples' size in pixels."""
    same_size: float = 1.35
    """Factors within this ratio of each other are searched alike."""
    credible: float = 2
    """The best matches' score, in units of the threshold."""
    gain: float = 1.05
    probe_gain: float = 1.6
    """How many times more a new look, and a probe, must find to count."""
    probes: int = 4
    """The most windows tried in a photo that is much larger than the examples' scenes."""
    restarts: int = 2
    fewest_pixels: float = 6


@dataclass(frozen=True)
class Config:
    backbones: BackboneConfig = field(default_factory=BackboneConfig)
    crop_encoder: str = "timm/vit_base_patch16_clip_224.openai@977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d"
    segmenter: str = "facebook/sam2.1-hiera-tiny@de431c4043854a71d8101e17995dfe596bf101a5"
    slot_rules: SlotRules = field(default_factory=SlotRules)
    bias_prior: BiasPrior = field(default_factory=BiasPrior)
    network: NetworkConfig = field(default_factory=NetworkConfig)
    scale_rules: ScaleRules = field(default_factory=ScaleRules)
    threshold: float = 0.15
    second_look: bool = True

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
            return TypeAdapter(cls).validate_json(path.read_bytes())
        except (OSError, ValueError) as error:
            raise WeightsError(
                f"{path} is missing or damaged; reinstall VINO, or name a whole weights folder"
            ) from error

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")
