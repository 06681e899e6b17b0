"""Which pictures and windows a fit looks at. Its time and memory are bounded here."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from vino_core.bank.checked import Checked
from vino_core.bank.contents import Contents
from vino_core.bank.examples import WHOLE_PICTURE, Entry
from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import Box, relative_to, share_inside, sides, size_of
from vino_core.data.images import Picture, load_picture
from vino_core.inference import zoom

MARKED_WINDOWS = 12
WINDOWS_AN_IMAGE, MOST_WINDOWS = 10, 240
"""On average, for checked images. A bank of few may spend the windows of `FEW_IMAGES` on them."""
FEW_IMAGES, MOST_IMAGES = 6, 80
PIXELS_A_WINDOW = 640
NO_LABEL = -1

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Sheet:
    """A stored picture, and what is known of it. Boxes are 0..1 of the picture."""

    picture: str
    scene: str
    boxes: Sequence[Box]
    labels: Sequence[int]
    passes: Sequence[zoom.Pass] = (zoom.Pass(WHOLE_PICTURE),)
    scale: float = 1
    """The picture's side over its scene's."""
    checked: Checked | None = None
    """Without this, the picture may hold objects that nobody marked."""
    measured: Box = WHOLE_PICTURE
    """The part of a checked image that the passes cover well."""

    def decoded(self, pictures: Mapping[str, bytes]) -> Picture:
        """In the pixels of the upload, for a checked image."""
        if not self.checked:
            return load_picture(pictures[self.picture])
        share = min(min(sides(where.box)) for where in self.passes)
        pixels = load_picture(pictures[self.picture], detail=lambda *_: round(PIXELS_A_WINDOW / share)).pixels
        return Picture(pixels, self.checked.width, self.checked.height)


def sample(contents: Contents, bank: PreparedBank) -> list[Sheet]:
    """What there is to learn from."""
    checked = {image.scene for image in contents.checked}
    examples = [entry for entry in contents.marked if not entry.negative and entry.scene not in checked]
    return _checked_sheets(contents.checked, bank.sizes) + _marked_sheets(examples, bank.sizes)


def sample_of_mistakes(contents: Contents, bank: PreparedBank) -> list[Sheet]:
    """Sheets whose boxes are the negatives whose meaning is unsure."""
    return _marked_sheets(
        [e for e in contents.marked if e.negative and (e.label_id, e.scene) in bank.unsure], bank.sizes
    )


def _checked_sheets(images: Sequence[Checked], sizes: Sequence[float]) -> list[Sheet]:
    images = _label_by_label({image.id: (image, list(image.best_boxes) or [NO_LABEL]) for image in images})[
        :MOST_IMAGES
    ]
    budget = min(WINDOWS_AN_IMAGE * max(len(images), FEW_IMAGES), MOST_WINDOWS)
    plans: list[tuple[Checked, list[zoom.Pass]]] = []
    for image in images:
        area, there = image.region, zoom.Sizes.of(sizes, math.sqrt(image.width * image.height) / size_of(image.region))
        passes = zoom.whole_passes(area, there, "auto") + (zoom.tile_passes(area, there, "auto") if there else [])
        if sum(min(len(plan), WINDOWS_AN_IMAGE) for _, plan in [*plans, (image, passes)]) <= budget:
            plans.append((image, passes))
    most = max(n for n in range(budget + 1) if sum(min(len(plan), n) for _, plan in plans) <= budget)
    return [_sheet_of(image, passes, most) for image, passes in plans]


def _sheet_of(image: Checked, passes: list[zoom.Pass], most: int) -> Sheet:
    measured, whole = image.region, (0.0, 0.0, float(image.width), float(image.height))
    if len(passes) > most:
        anchor = image.boxes[int(image.id, 16) % len(image.boxes)] if image.boxes else image.region
        passes, measured = _block_near(anchor, passes, most)
    passes = [zoom.Pass(relative_to(where.box, whole), share=where.share) for where in passes]
    boxes = [relative_to(box, whole) for box in image.boxes]
    return Sheet(
        image.picture, image.scene, boxes, image.label_ids, passes, checked=image, measured=relative_to(measured, whole)
    )


def _block_near(anchor: Box, passes: list[zoom.Pass], most: int) -> tuple[list[zoom.Pass], Box]:
    """At most `most` passes: a block of the finest tiles, and coarser ones over it. Also the part that they serve."""
    area, unit = passes[0].box, passes[1].box

    def distance(where: zoom.Pass) -> float:
        x1, y1, x2, y2 = relative_to(anchor, where.box)
        return max(abs(x1 + x2 - 1), abs(y1 + y2 - 1))

    def over(block: Box) -> list[zoom.Pass]:
        return [p for p in passes if share_inside(p.box, block) > 0.99 or share_inside(block, p.box) > 0.4]

    finest = sorted(zoom.closest(passes), key=distance)
    block = finest[0].box
    for x1, y1, x2, y2 in (where.box for where in finest):
        wider = min(block[0], x1), min(block[1], y1), max(block[2], x2), max(block[3], y2)
        block = wider if len(over(wider)) <= most else block
    x, y = (0.1 * side for side in sides(unit))
    x1, y1, x2, y2 = (
        edge if abs(edge - end) < 0.5 else edge + inwards
        for edge, end, inwards in zip(block, area, (x, y, -x, -y), strict=True)
    )
    return over(block), (x1, y1, x2, y2)


def _marked_sheets(marked: Sequence[Entry], sizes: Sequence[float]) -> list[Sheet]:
    """Each is a view that its examples were embedded in: the close one, if images are searched in tiles."""
    usual = zoom.Sizes.of(sizes)
    level = -1 if usual and zoom.wants_tiles(usual) else 0
    marks: dict[str, list[Entry]] = defaultdict(list)
    for entry in marked:
        if entry.example.kind == "box":
            marks[entry.example.views[level].picture].append(entry)
    fullest = sorted(marks, key=lambda picture: (-len(marks[picture]), picture))
    sheets = []
    for picture in _label_by_label({p: (p, [e.label_id for e in marks[p]]) for p in fullest})[:MARKED_WINDOWS]:
        entries = marks[picture]
        boxes, scene = [entry.example.views[level].box for entry in entries], entries[0].example.views[0]
        labels = [NO_LABEL if entry.label_id is None else entry.label_id for entry in entries]
        sheets.append(Sheet(picture, scene.picture, boxes, labels, scale=size_of(scene.box) / size_of(boxes[0])))
    return sheets


def _label_by_label(items: Mapping[str, tuple[T, Sequence[int | None]]]) -> list[T]:
    """The labels take turns to name their next item, so that the first few items show every label."""
    holders = defaultdict(list)
    for name, (_, labels) in items.items():
        for label in dict.fromkeys(labels):
            holders[label].append(name)
    turns = zip_longest(*sorted(holders.values(), key=len))
    return [items[name][0] for name in dict.fromkeys(name for turn in turns for name in turn if name)]
