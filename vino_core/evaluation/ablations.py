"""The paper's ablations (its table 3). Each changes the served model without training it again."""

from dataclasses import dataclass, field, replace
from typing import Any

from vino_core.evaluation.kshot import PromptKind
from vino_core.modeling.config import Config

MANY = 300


@dataclass(frozen=True)
class Ablation:
    name: str
    shots: int
    changes: dict[str, Any] = field(default_factory=dict)
    kind: PromptKind = "box"

    def applied_to(self, config: Config) -> Config:
        """A dict among the changes holds those of one section."""
        changes = {
            name: replace(getattr(config, name), **value) if isinstance(value, dict) else value
            for name, value in self.changes.items()
        }
        return replace(config, **changes)


def _rules(name: str, **rules: Any) -> Ablation:
    return Ablation(name, MANY, {"slot_rules": rules})


ABLATIONS = [
    _rules("16 slots"),
    _rules("1 slot", slots=1),
    _rules("5 slots", slots=5),
    _rules("5 slots, first in, first out", slots=5, update="fifo"),
    _rules("5 slots, replacement after 50", slots=5, replace_after=50),
    Ablation("whole model", 5),
    Ablation("no cross-attention", 5, {"network": {"fusion": False}}),
    Ablation("no peak queries", 5, {"network": {"peaks": 1}}),
    Ablation("no decoder", 5, {"network": {"decoder": False}}),
    Ablation("no trained alignment", 5, {"network": {"alignment": False}}),
    Ablation("crops", 5, kind="crop"),
    Ablation("crops, no CLIP", 5, {"second_look": False}, "crop"),
]
