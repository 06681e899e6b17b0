"""Everything that a user has put into a bank."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from typing import Self

from vino_core.bank.checked import Checked
from vino_core.bank.examples import Entry
from vino_core.data.digests import digest_of

FEWEST_A_CLASS, MOST_A_CLASS, EXAMPLES_A_BANK = 2, 16, 1000
"""Checked images fill each class up with examples; less far in a bank of many classes."""


@dataclass(frozen=True, eq=False)
class Contents:
    marked: Sequence[Entry] = ()
    """In order of arrival."""
    checked: Sequence[Checked] = ()

    @classmethod
    def of(cls, statements: Sequence[Entry | Checked]) -> Self:
        """From marks and checked images in order of arrival. Where they disagree about a scene, the later is right."""
        marks: dict[str, list[Entry]] = defaultdict(list)
        images: dict[str, list[Checked]] = defaultdict(list)
        overruled: set[str] = set()
        for new in statements:
            earlier = images.get(new.scene, [])
            if isinstance(new, Checked):
                images[new.scene] = [*(image for image in earlier if not new.replaces(image)), new]
                overruled |= {mark.id for mark in marks[new.scene] if new.speaks_of(mark) and new.contradicts(mark)}
            else:
                earlier[:] = [image.corrected(new) if image.speaks_of(new) else image for image in earlier]
                marks[new.scene].append(new)
        marked = [item for item in statements if isinstance(item, Entry) and item.id not in overruled]
        return cls(marked, sorted((image for scene in images.values() for image in scene), key=lambda image: image.id))

    @cached_property
    def key(self) -> str:
        """Equal for banks that detect alike. The names and thresholds of labels are no part of it."""
        marked = [(entry.example.key, entry.label_id, entry.negative) for entry in self.marked]
        return digest_of(ascii((marked, [image.key for image in self.checked])).encode())

    @cached_property
    def statements(self) -> set[str]:
        """A name for each thing that the bank was told."""
        return {f"{e.example.key} {e.label_id} {e.negative}" for e in self.marked} | {
            image.key for image in self.checked
        }

    @cached_property
    def entries(self) -> list[Entry]:
        """The marked examples, then those taken from checked images, each class's from as many images as it can."""
        held = Counter(e.label_id for e in self.marked if not e.negative and e.example.kind == "box")
        offers = defaultdict(list)
        for image in self.checked:
            for label, indices in image.best_boxes.items():
                offers[label].append([(image, index) for index in indices[:MOST_A_CLASS]])
        wanted = min(max(EXAMPLES_A_BANK // max(len(offers), 1), FEWEST_A_CLASS), MOST_A_CLASS)
        entries = list(self.marked)
        for label, images in sorted(offers.items()):
            in_turns = (offer for turn in zip_longest(*images[:wanted]) for offer in turn if offer)
            entries += [image.entry(index) for image, index in islice(in_turns, max(wanted - held[label], 0))]
        return entries
