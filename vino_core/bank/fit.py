"""All that is learned from a bank beyond its slots. It is derived data, and can always be made again."""

import copy
import json
from dataclasses import asdict, dataclass, field
from typing import Self

import torch
from safetensors.torch import load, save

from vino_core.bank.calibration import Calibration
from vino_core.bank.contents import Contents
from vino_core.bank.corrections import Corrections, Implied
from vino_core.bank.report import Report
from vino_core.data.tensors import under, within
from vino_core.modeling.close_look import CloseLook
from vino_core.modeling.heads.region import RegionHead
from vino_core.modeling.tuning import Probe, Tuning


@dataclass(frozen=True, eq=False)
class Fit:
    key: str = ""
    """Of the contents that it was made from."""
    witnesses: list[str] = field(default_factory=list)
    """A sample of those."""
    corrections: Corrections = field(default_factory=Corrections)
    tuning: Tuning | None = None
    close_look: CloseLook | None = None
    calibration: Calibration = field(default_factory=Calibration)
    report: Report = field(default_factory=Report)
    factors: list[float] = field(default_factory=list)
    """For each checked image that has objects, their size against their classes' usual share of a scene."""

    def suits(self, contents: Contents) -> bool:
        """Whether it can stand in for a later bank's own fit: that bank still holds most of what it was made from."""
        return 2 * len(contents.statements.intersection(self.witnesses)) > len(self.witnesses)

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self._tensors().values())

    def to_bytes(self) -> bytes:
        plain = {
            "key": self.key,
            "witnesses": self.witnesses,
            "factors": self.factors,
            "heeded": sorted(self.corrections.heeded, key=str),
            "implied": [(example.label, example.scene) for example in self.corrections.implied],
            "strength": self.tuning and self.tuning.strength,
        }
        text = json.dumps(plain | {"calibration": asdict(self.calibration), "report": asdict(self.report)})
        tensors = self._tensors() | {"json": torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}
        return save(
            {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
        )

    @classmethod
    def from_bytes(cls, data: bytes, shared_head: RegionHead, device: torch.device) -> Self:
        tensors = load(data)
        values = json.loads(tensors.pop("json").numpy().tobytes())
        implied = [
            Implied(label, scene, tensors.pop(f"implied.{n}").numpy())
            for n, (label, scene) in enumerate(values["implied"])
        ]
        tensors = {name: tensor.to(device) for name, tensor in tensors.items()}
        tuning = head = None
        if state := within(tensors, "region"):
            (head := copy.deepcopy(shared_head)).load_state_dict(state)
        if "labels" in tensors:
            presence = within(tensors, "presence")
            tuning = Tuning(tensors["labels"], Probe(**presence) if presence else None, head, values["strength"])
        close_look = CloseLook(**parts) if (parts := within(tensors, "close_look")) else None
        shifts = {int(label): shift for label, shift in values["calibration"]["shifts"].items()}
        calibration = Calibration(**values["calibration"] | {"shifts": shifts})
        return cls(
            values["key"],
            values["witnesses"],
            Corrections(frozenset(map(tuple, values["heeded"])), implied),
            tuning,
            close_look,
            calibration,
            Report.from_json(values["report"]),
            values["factors"],
        )

    def _tensors(self) -> dict[str, torch.Tensor]:
        tensors = under("close_look", vars(self.close_look)) if self.close_look else {}
        tensors |= {
            f"implied.{n}": torch.from_numpy(example.vector) for n, example in enumerate(self.corrections.implied)
        }
        if tuning := self.tuning:
            tensors |= {"labels": tuning.labels} | (under("presence", vars(tuning.presence)) if tuning.presence else {})
            tensors |= under("region", tuning.region.state_dict()) if tuning.region else {}
        return tensors


UNFITTED = Fit()
