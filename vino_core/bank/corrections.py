"""What a bank's negatives were found to say, beyond the boxes that they mark."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from vino_core.bank.prepared import Group, PreparedBank
from vino_core.bank.slots import Slots, Vector

Marks = tuple[int | None, str]
"""The negatives of one label, or of none, in one scene."""


@dataclass(frozen=True, eq=False)
class Implied:
    """A detection that the user left standing while marking weaker ones as wrong."""

    label: int
    scene: str
    vector: Vector


@dataclass(frozen=True, eq=False)
class Corrections:
    heeded: frozenset[Marks] = frozenset()
    """Of the bank's `unsure` negatives, those that mean "nothing like this"."""
    implied: Sequence[Implied] = ()
    _applied: WeakKeyDictionary[PreparedBank, PreparedBank] = field(default_factory=WeakKeyDictionary)

    def applied_to(self, bank: PreparedBank) -> PreparedBank:
        """The bank to search with."""
        if not bank.mistakes:
            return bank
        if bank not in self._applied:
            groups = dict(bank.groups)
            for label, scene in bank.unsure - self.heeded:
                groups[label, "negative"] = groups[label, "negative"].without({scene})
            for example in self.implied:
                if group := groups.get((example.label, "positive")):
                    groups[example.label, "positive"] = _with_slot(group, example)
            self._applied[bank] = replace(bank, groups=groups)
        return self._applied[bank]


def _with_slot(group: Group, example: Implied) -> Group:
    vectors, counts, homes = group.slots.vectors, group.slots.counts, group.slots.homes
    slots = Slots((*vectors, example.vector), (*counts, 1), (*homes, len(vectors)))
    return replace(group, slots=slots, scenes=(*group.scenes, example.scene))
