"""A bank made ready to detect with. After a change, only what the change touches is worked out again."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from vino_core.bank.derived import Embedded, example_key, scene_key, unpack_moments
from vino_core.bank.examples import Entry, Example
from vino_core.bank.places import Place
from vino_core.bank.slots import Slots, Vector
from vino_core.bank.stacking import ClassSlots
from vino_core.data.boxes import size_of
from vino_core.modeling.config import SlotRules
from vino_core.modeling.prompt_encoder import Prompts
from vino_core.modeling.whitening import Whitening
from vino_core.runtime.jobs import Job

CLOSE, WHOLE = 0, 1
"""The two levels: tiles are compared with the examples' close views, and whole images with their scenes."""
SCENE_SAMPLE = 16
CROPS_A_CLASS = 8
STEP = 200

GroupKey = tuple[int | None, str]
"""A label id, and "positive", "negative" or "text"."""
Heeded = Collection[tuple[int | None, str]]
"""The labels and scenes of the negatives that were found to mean "nothing like this"."""


@dataclass(frozen=True, eq=False)
class Group:
    keys: tuple[str, ...] = ()
    slots: Slots = field(default_factory=Slots)
    crops: tuple[bytes, ...] = ()
    """Of the first few examples."""
    places: tuple[Place | None, ...] = ()
    """Of every example. Crops and texts have none."""

    @cached_property
    def scenes(self) -> set[str]:
        return {place.scene for place in self.places if place}

    def without(self, scenes: Collection[str]) -> "Group":
        if self.scenes.isdisjoint(scenes):
            return self
        marked = [index for index, place in enumerate(self.places) if place and place.scene in scenes]
        return replace(self, slots=self.slots.without(marked))

    def at(self, level: int) -> Slots:
        return Slots(tuple(np.split(vector, 2)[level] for vector in self.slots.vectors), self.slots.counts)

    @cached_property
    def mean(self) -> np.ndarray:
        return np.average(self.slots.vectors, 0, self.slots.counts).astype(np.float32)

    @cached_property
    def size(self) -> float | None:
        sizes = [math.log(size_of(place.box)) for place in self.places if place]
        return math.exp(float(np.median(sizes))) if sizes else None


@dataclass(frozen=True, eq=False)
class PreparedBank:
    groups: Mapping[GroupKey, Group]
    scenes: tuple[tuple[str, ...], ...]
    whitenings: tuple[Whitening | None, ...]
    """By level. None where no example has a scene."""
    dimensions: tuple[int, int, int]
    device: torch.device

    @cached_property
    def label_ids(self) -> list[int]:
        """The classes that have an example to look for."""
        return sorted(label for label, kind in self.groups if kind == "positive" and label is not None)

    @cached_property
    def described(self) -> dict[int, np.ndarray]:
        """The text embeddings of the classes that have no example yet."""
        texts = {label: group for (label, kind), group in self.groups.items() if kind == "text" and label is not None}
        return {label: group.mean for label, group in sorted(texts.items()) if (label, "positive") not in self.groups}

    @cached_property
    def means(self) -> tuple[Prompts, ...]:
        """By level, one prompt for each of `label_ids`."""
        halves = [np.split(self.positives(label).mean, 2) for label in self.label_ids]
        return tuple(self.prompts(level) for level in zip(*halves, strict=True))

    def prompts(self, vectors: Sequence[Vector]) -> Prompts:
        return Prompts.from_flat(torch.from_numpy(np.stack(vectors)).to(self.device), *self.dimensions)

    @cached_property
    def sizes(self) -> list[float]:
        """The usual size of each class that has boxes, as a share of its scenes' side."""
        return [size for label in self.label_ids if (size := self.positives(label).size)]

    @cached_property
    def mistakes(self) -> list[tuple[int | None, Place]]:
        """Every box that was marked as wrong, and for which label."""
        groups = [(label, group) for (label, kind), group in self.groups.items() if kind == "negative"]
        return [(label, place) for label, group in groups for place in group.places if place]

    def without(self, scene: str) -> tuple["PreparedBank", set[int]]:
        """The bank as if nothing had been marked in one scene, so that an example is not matched against itself.

        A class that would be left with nothing keeps its slots. Also returns the ids of those.
        """
        groups = {key: rest for key, group in self.groups.items() if (rest := group.without({scene})).slots.vectors}
        only_there = {label for label in self.label_ids if (label, "positive") not in groups}
        groups |= {(label, "positive"): self.positives(label) for label in only_there}
        return replace(self, groups=groups), only_there

    def positives(self, label: int) -> Group:
        return self.groups[label, "positive"]

    def unsure(self, label: int | None) -> set[str]:
        """The scenes whose negatives may only mean that one box lay badly.

        Beside an example of the same label, a negative is a contrast that the user drew on purpose.
        """
        beside = [self.positives(own).scenes for own in self.label_ids if label in (None, own)]
        return self.groups.get((label, "negative"), Group()).scenes.difference(*beside)

    def negatives(self, label: int | None, level: int, heeded: Heeded) -> Slots:
        if (group := self.groups.get((label, "negative"))) is None:
            return Slots()
        return group.without({scene for scene in self.unsure(label) if (label, scene) not in heeded}).at(level)

    def class_slots(self, label: int, level: int, heeded: Heeded) -> ClassSlots:
        return ClassSlots(self.positives(label).at(level), self.negatives(label, level, heeded))

    @property
    def nbytes(self) -> int:
        slots = sum(
            2 * group.slots.vectors[0].nbytes + sum(v.nbytes for v in group.slots.vectors)
            for group in self.groups.values()
        )
        return slots + sum(whitening.nbytes for whitening in self.whitenings if whitening)


def needs(entries: Sequence[Entry], previous: PreparedBank | None) -> dict[str, Example]:
    wanted: dict[str, Example] = {}
    for key, members in _grouped(entries).items():
        wanted |= {example_key(new.example): new.example for new in members[len(_start(previous, key, members).keys) :]}
    for level, sample in enumerate(_scene_samples(entries)):
        if previous is None or previous.scenes[level] != tuple(sample):
            wanted |= {scene_key(picture): example for picture, example in sample.items()}
    return wanted


def prepare(
    entries: Sequence[Entry],
    derived: Mapping[str, bytes],
    previous: PreparedBank | None,
    rules: SlotRules,
    dimensions: tuple[int, int, int],
    variation: torch.Tensor,
) -> Job[PreparedBank]:
    groups, taken, device = {}, 0, variation.device
    for key, members in _grouped(entries).items():
        group = _start(previous, key, members)
        while batch := members[len(group.keys) :][:STEP]:
            group = _extended(group, batch, derived, rules, dimensions[0] * dimensions[1])
            if (taken := taken + len(batch)) >= STEP:
                taken = 0
                yield []
        groups[key] = group
    scenes = tuple(tuple(sample) for sample in _scene_samples(entries))
    known = dict(zip(previous.scenes, previous.whitenings, strict=True)) if previous else {}
    for sample in scenes:
        if sample and sample not in known:
            known[sample] = Whitening.of(unpack_moments([derived[scene_key(p)] for p in sample]).to(device), variation)
    return PreparedBank(groups, scenes, tuple(known.get(sample) for sample in scenes), dimensions, device)


def _grouped(entries: Sequence[Entry]) -> dict[GroupKey, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        kind = "text" if entry.example.kind == "text" else "negative" if entry.negative else "positive"
        groups[entry.label_id, kind].append(entry)
    return groups


def _start(previous: PreparedBank | None, key: GroupKey, members: list[Entry]) -> Group:
    """The earlier slots if examples were only added since. After a deletion they are replayed from nothing."""
    group = previous.groups.get(key, Group()) if previous else Group()
    return group if group.keys == tuple(entry.example.key for entry in members[: len(group.keys)]) else Group()


def _extended(
    group: Group, members: list[Entry], derived: Mapping[str, bytes], rules: SlotRules, compared: int
) -> Group:
    embedded = [Embedded.from_bytes(derived[example_key(entry.example)]) for entry in members]
    places = [
        Place(entry.scene, entry.example.views[0].box, item.looks) if entry.example.kind == "box" else None
        for entry, item in zip(members, embedded, strict=True)
    ]
    return Group(
        group.keys + tuple(entry.example.key for entry in members),
        group.slots.added((item.vector for item in embedded), rules, compared),
        (group.crops + tuple(item.crop for item in embedded))[:CROPS_A_CLASS],
        group.places + tuple(places),
    )


def _scene_samples(entries: Sequence[Entry]) -> list[dict[str, Example]]:
    """By level, the pictures with the lowest digests: a fair sample that seldom changes as a bank grows."""
    # The scenes of negatives are left out: whitening by them lowered the scores of true objects.
    boxed = [entry.example for entry in entries if entry.example.kind == "box" and not entry.negative]
    levels = [{example.views[view].key: example for example in boxed} for view in (-1, 0)]
    return [{picture: level[picture] for picture in heapq.nsmallest(SCENE_SAMPLE, level)} for level in levels]
