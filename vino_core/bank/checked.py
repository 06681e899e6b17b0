"""Checked images: pictures in which a user has marked every object, so that all else in them is known background."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from vino_core.bank.examples import VIEW_SIDE, Entry, Example, Pictures, View, stored_jpeg, windows_for
from vino_core.data.boxes import Box, checked_box, relative_to, same_object, share_inside, size_of
from vino_core.data.digests import digest_of
from vino_core.data.images import Picture
from vino_core.errors import InputError

FEWEST_PIXELS, MOST_PIXELS = 3_000_000, 16_000_000
LONGEST_SIDE = 60_000
"""JPEG holds no more than 65,500."""
SMALL_OBJECT_SIDE = 32
"""A stored picture keeps so many pixels across its small objects, as far as the upload had them."""


@dataclass(frozen=True)
class Checked:
    picture: str
    """The digest of the stored picture."""
    scene: str
    """The digest that the whole view of an example on the same upload has."""
    width: int
    height: int
    """Of the upload, in whose pixels `region` and `boxes` are."""
    region: Box
    boxes: tuple[Box, ...]
    label_ids: tuple[int, ...] = ()
    labels_known: int = 0
    """The image says nothing about a label whose id is this or more, since the bank did not have it yet."""

    @cached_property
    def id(self) -> str:
        return digest_of(ascii((self.scene, self.region)).encode())[:20]

    @cached_property
    def key(self) -> str:
        """Equal for equal content."""
        return digest_of(ascii(self).encode())

    @cached_property
    def best_boxes(self) -> dict[int, list[int]]:
        """By label, its boxes' indices. Whole objects come first, and near ones together, so that they share tiles."""
        left, top, right, bottom = self.region

        def rank(index: int) -> tuple[bool, float]:
            x1, y1, x2, y2 = self.boxes[index]
            return min(x1 - left, y1 - top, right - x2, bottom - y2) < 2, math.dist((x1, y1), self.boxes[0][:2])

        found = defaultdict(list)
        for index in sorted(range(len(self.boxes)), key=rank):
            found[self.label_ids[index]].append(index)
        return dict(found)

    def replaces(self, earlier: "Checked") -> bool:
        return self.scene == earlier.scene and share_inside(earlier.region, self.region) > 0.9

    def keeping(self, wanted: Callable[[Box, int], bool]) -> Self:
        kept = [(box, label) for box, label in zip(self.boxes, self.label_ids, strict=True) if wanted(box, label)]
        return replace(self, boxes=tuple(box for box, _ in kept), label_ids=tuple(label for _, label in kept))

    def speaks_of(self, mark: Entry) -> bool:
        """For a mark in the same scene."""
        return (
            mark.box is not None
            and share_inside(mark.box, self.region) > 0.5
            and (mark.label_id or 0) < self.labels_known
        )

    def contradicts(self, mark: Entry) -> bool:
        """For an earlier mark that this image `speaks_of`. An example may have been drawn loosely."""
        box = mark.box or self.region
        own = [other for other, label in zip(self.boxes, self.label_ids, strict=True) if mark.concerns(label)]
        if mark.negative:
            return any(same_object(box, other) for other in own)
        return not any(max(share_inside(box, other), share_inside(other, box)) > 0.5 for other in own)

    def corrected(self, mark: Entry) -> Self:
        """By a later mark that this image `speaks_of`."""
        box = mark.box or self.region
        rest = self.keeping(
            lambda other, label: not same_object(box, other) or (mark.negative and not mark.concerns(label))
        )
        if mark.negative or mark.label_id is None:
            return rest
        return replace(rest, boxes=(*rest.boxes, box), label_ids=(*rest.label_ids, mark.label_id))

    def entry(self, index: int) -> Entry:
        """One of the boxes as an example, whose views are windows of the stored picture."""
        whole, box = (0.0, 0.0, float(self.width), float(self.height)), self.boxes[index]
        views = [View(self.picture, relative_to(box, w), relative_to(w, whole)) for w in windows_for(box, whole)]
        return Entry(f"{self.id}-{index}", Example("box", tuple(views)), self.label_ids[index], False, box, self.scene)


def cut_checked(
    picture: Picture, boxes: Sequence[Sequence[float]], region: Sequence[float] | None = None
) -> tuple[Checked, Pictures]:
    """What is kept of a checked image, still without its labels."""
    area = picture.box if region is None else checked_box(region, picture.width, picture.height)
    drawn = tuple(checked_box(box, picture.width, picture.height) for box in boxes)
    if outside := [box for box in drawn if not share_inside(box, area)]:
        raise InputError(f"box {list(outside[0])} lies outside the region; both are in pixels of the whole image")
    small = sorted(map(size_of, drawn))[len(drawn) // 10] if drawn else math.inf
    side, longest = size_of(picture.box), max(picture.width, picture.height)
    scale = min(max(SMALL_OBJECT_SIDE / small, math.sqrt(FEWEST_PIXELS) / side), math.sqrt(MOST_PIXELS) / side)
    data = stored_jpeg(picture, picture.box, min(int(longest * scale), LONGEST_SIDE))
    scene = data if longest <= VIEW_SIDE else stored_jpeg(picture, picture.box, VIEW_SIDE)
    checked = Checked(digest_of(data), digest_of(scene), picture.width, picture.height, area, drawn)
    return checked, {checked.picture: data}
