"""The paper's ablations (its table 3). Each changes the served model without training it again."""

from dataclasses import dataclass, field, replace
from typing import Any

from vino_core.evaluation.kshot import PromptKind
from vino_core.modeling.config import Config, SlotRules

MANY = 300


@dataclass(frozen=True)
class Ablation:
    name: str
    shots: int
    changes: dict[str, Any] = field(default_factory=dict)
    kind: PromptKind = "box"

    def applied_to(self, config: Config) -> Config:
        return replace(config, **self.changes)


def _rules(name: str, slots: int = 5, **rules: Any) -> Ablation:
    return Ablation(name, MANY, {"slot_rules": SlotRules(slots, **rules)})


ABLATIONS = [
    *(_rules(f"{slots} slots", slots=slots, replace_after=100) for slots in (1, 5, 10, 20)),
    _rules("first in, first out", update="fifo"),
    _rules("averaging, no replacement", replace_after=None),
    *(_rules(f"replacement after {count}", replace_after=count) for count in (50, 100, 200)),
    Ablation("whole model", 5),
    Ablation("no fusion", 5, {"fusion": False}),
    Ablation("no trained alignment", 5, {"alignment": False}),
    Ablation("crops", 5, kind="crop"),
    Ablation("crops, no CLIP", 5, {"second_look": False}, "crop"),
]
