"""A bank made ready to detect with. After a change, only what the change touches is worked out again."""

import heapq
import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
import torch

from vino_core.bank.compiling import ClassSlots, compile_bank
from vino_core.bank.derived import Embedded, example_key, scene_key, unpack_moments
from vino_core.bank.examples import Entry, Example
from vino_core.bank.places import Place
from vino_core.bank.slots import Slots, Vector
from vino_core.data.boxes import size_of
from vino_core.modeling.compiled import CompiledBank
from vino_core.modeling.config import Config, SlotRules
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


@dataclass(frozen=True, eq=False)
class Group:
    keys: tuple[str, ...] = ()
    slots: Slots = field(default_factory=Slots)
    crops: tuple[bytes, ...] = ()
    """Of the first few examples."""
    scenes: tuple[str, ...] = ()
    """Of every example. Empty for a crop or a text."""
    places: tuple[Place, ...] = ()
    """Of those that were marked as boxes."""

    def marked_only_in(self, scene: str) -> bool:
        return len(self.places) == len(self.keys) and all(place.scene == scene for place in self.places)

    def without(self, scenes: Collection[str]) -> "Group":
        marked = [index for index, scene in enumerate(self.scenes) if scene in scenes]
        return replace(self, slots=self.slots.without(marked)) if marked else self

    def at(self, level: int) -> Slots:
        return Slots(tuple(np.split(vector, 2)[level] for vector in self.slots.vectors), self.slots.counts)

    @cached_property
    def mean(self) -> np.ndarray:
        return np.average(self.slots.vectors, 0, self.slots.counts).astype(np.float32)

    @cached_property
    def size(self) -> float | None:
        sizes = [math.log(size_of(place.box)) for place in self.places]
        return math.exp(float(np.median(sizes))) if sizes else None


@dataclass(frozen=True, eq=False)
class PreparedBank:
    groups: Mapping[GroupKey, Group]
    scenes: tuple[tuple[str, ...], ...]
    whitenings: tuple[Whitening | None, ...]
    """By level. None where no example has a scene."""
    dimensions: tuple[int, int, int]
    device: torch.device
    config: Config

    @cached_property
    def label_ids(self) -> list[int]:
        """The classes that have an example to look for."""
        return sorted(label for label, kind in self.groups if kind == "positive" and label is not None)

    @cached_property
    def described(self) -> dict[int, np.ndarray]:
        """The text embeddings of the classes that have no example yet."""
        texts = {label: group for (label, kind), group in self.groups.items() if kind == "text" and label is not None}
        return {label: group.mean for label, group in sorted(texts.items()) if (label, "positive") not in self.groups}

    def compiled(self, level: int) -> CompiledBank:
        """Made once. Only for a level that has a whitening."""
        if level not in self._compiled:
            whitening = cast(Whitening, self.whitenings[level])
            self._compiled[level] = compile_bank(
                self.classes(level), self.negatives(None, level), whitening, self.config
            )
        return self._compiled[level]

    @cached_property
    def _compiled(self) -> dict[int, CompiledBank]:
        return {}

    def prompts(self, vectors: Sequence[Vector]) -> Prompts:
        return Prompts.from_flat(torch.from_numpy(np.stack(vectors)).to(self.device), *self.dimensions)

    @cached_property
    def class_sizes(self) -> dict[int, float]:
        """By label, the usual size of each class that has boxes, as a share of its scenes' side."""
        return {label: size for label in self.label_ids if (size := self.positives(label).size)}

    @cached_property
    def sizes(self) -> list[float]:
        return list(self.class_sizes.values())

    @cached_property
    def size_spread(self) -> float:
        """The ratio by which an example's size typically differs from its class's. Only if there are `sizes`."""
        groups = [self.positives(label) for label in self.label_ids]
        gaps = [math.log(size_of(place.box) / group.size) for group in groups if group.size for place in group.places]
        return math.exp(math.sqrt(statistics.fmean(gap**2 for gap in gaps)))

    @cached_property
    def scene_side(self) -> float:
        """In pixels, the usual side of the images that the examples were marked in. Only if there are `sizes`."""
        return statistics.median(
            p.pixels / size_of(p.box) for label in self.label_ids for p in self.positives(label).places
        )

    @cached_property
    def mistakes(self) -> list[tuple[int | None, Place]]:
        """Every box that was marked as wrong, and for which label."""
        groups = [(label, group) for (label, kind), group in self.groups.items() if kind == "negative"]
        return [(label, place) for label, group in groups for place in group.places]

    @cached_property
    def unsure(self) -> set[tuple[int | None, str]]:
        """The labels and scenes of the negatives that may only mean that one box lay badly.

        In a scene that also has an example of its label, a negative is a contrast that the user drew on purpose.
        """
        taught = {(label, place.scene) for label in self.label_ids for place in self.positives(label).places}
        return (
            {(label, place.scene) for label, place in self.mistakes} - taught - {(None, scene) for _, scene in taught}
        )

    @cached_property
    def contrasted(self) -> set[int | None]:
        """The labels that have a negative which is not `unsure`."""
        negatives = [(label, group) for (label, kind), group in self.groups.items() if kind == "negative"]
        return {label for label, group in negatives if any((label, scene) not in self.unsure for scene in group.scenes)}

    def without(self, scene: str) -> tuple["PreparedBank", set[int]]:
        """The bank as if nothing had been marked in one scene, so that an example is not matched against itself.

        A class that would be left with nothing that the user marked keeps its slots. Also returns their ids.
        """
        groups = {key: rest for key, group in self.groups.items() if (rest := group.without({scene})).slots.vectors}
        only_there = {
            label
            for label in self.label_ids
            if (label, "positive") not in groups or self.positives(label).marked_only_in(scene)
        }
        groups |= {(label, "positive"): self.positives(label) for label in only_there}
        return replace(self, groups=groups), only_there

    def positives(self, label: int) -> Group:
        return self.groups[label, "positive"]

    def negatives(self, label: int | None, level: int) -> Slots:
        return self.groups.get((label, "negative"), Group()).at(level)

    def classes(self, level: int) -> list[ClassSlots]:
        return [
            ClassSlots(n, self.positives(n).at(level), self.negatives(n, level), bool(self.contrasted & {n, None}))
            for n in self.label_ids
        ]

    @property
    def nbytes(self) -> int:
        """A compiled slot is about half a stored one, and a compiled class about three."""
        slots = sum((1.5 * len(g.slots.vectors) + 3) * g.slots.vectors[0].nbytes for g in self.groups.values())
        return int(slots) + sum(whitening.nbytes for whitening in self.whitenings if whitening)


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
    config: Config,
    dimensions: tuple[int, int, int],
    variation: torch.Tensor,
) -> Job[PreparedBank]:
    groups, taken, device = {}, 0, variation.device
    for key, members in _grouped(entries).items():
        group = _start(previous, key, members)
        while batch := members[len(group.keys) :][:STEP]:
            group = _extended(group, batch, derived, config.slot_rules, dimensions[0] * dimensions[1])
            if (taken := taken + len(batch)) >= STEP:
                taken = 0
                yield []
        groups[key] = group
    scenes = tuple(tuple(sample) for sample in _scene_samples(entries))
    known = dict(zip(previous.scenes, previous.whitenings, strict=True)) if previous else {}
    for sample in scenes:
        if sample and sample not in known:
            known[sample] = Whitening.of(unpack_moments([derived[scene_key(p)] for p in sample]).to(device), variation)
    return PreparedBank(groups, scenes, tuple(known.get(sample) for sample in scenes), dimensions, device, config)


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
        Place(entry.scene, entry.example.views[0].box, size_of(entry.box), item.looks)
        for entry, item in zip(members, embedded, strict=True)
        if entry.example.kind == "box" and entry.box
    ]
    return Group(
        group.keys + tuple(entry.example.key for entry in members),
        group.slots.added((item.vector for item in embedded), rules, compared),
        (group.crops + tuple(item.crop for item in embedded))[:CROPS_A_CLASS],
        group.scenes + tuple(entry.scene if entry.example.kind == "box" else "" for entry in members),
        group.places + tuple(places),
    )


def _scene_samples(entries: Sequence[Entry]) -> list[dict[str, Example]]:
    """By level, the pictures with the lowest digests: a fair sample that seldom changes as a bank grows."""
    # The scenes of negatives are left out: whitening by them lowered the scores of true objects.
    boxed = [entry.example for entry in entries if entry.example.kind == "box" and not entry.negative]
    levels = [{example.views[view].key: example for example in boxed} for view in (-1, 0)]
    return [{picture: level[picture] for picture in heapq.nsmallest(SCENE_SAMPLE, level)} for level in levels]
