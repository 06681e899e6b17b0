"""Which windows a detection looks through, from the size of the bank's examples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from vino_core.boxes import Box, sides
from vino_core.detections import Quality
from vino_core.tiling import tile_grid

SHARE = 0.75
"""The usual share of the backbones' patches."""
LARGE, LARGE_SHARE = 0.15, 0.45
"""Objects of at least this size need only this share."""
WANTED_SIZE = {"auto": 0.065, "best": 0.12}
"""Tiles are cut until the objects' side is this share of theirs."""
TILE_COUNTS = (1, 2, 4, 6, 9, 12, 16, 20, 30, 42, 56, 80, 120)
UNKNOWN_SIZE_TILES = 9
PYRAMID_STEP = 9


@dataclass(frozen=True)
class Pass:
    box: Box
    flipped: bool = False
    share: float = SHARE


def leading_size(sizes: Sequence[float | None]) -> float | None:
    """The lower quartile of the classes' sizes, so that small classes are served but one speck does not rule."""
    known = sorted(size for size in sizes if size is not None)
    return known[len(known) // 4] if known else None


def first_passes(area: Box, size: float | None, quality: Quality) -> list[Pass]:
    """The whole area. `size` is the objects' side as a share of the area's."""
    if quality == "best":
        return [Pass(area), Pass(area, flipped=True)]
    return [Pass(area, share=LARGE_SHARE if size is not None and size >= LARGE else SHARE)]


def tile_passes(area: Box, size: float | None, quality: Quality, limit: int = TILE_COUNTS[-1]) -> list[Pass]:
    """Tiles for the smallest objects, and coarser ones for objects that those would cut."""
    if quality == "fast":
        return []
    width, height = sides(area)
    wanted = max((WANTED_SIZE[quality] / size) ** 2 if size else 1, max(width / height, height / width) / 2.5)
    wanted, passes = min(wanted, limit, max(width * height / 96**2, 1)), []
    while (count := min(TILE_COUNTS, key=lambda count: abs(math.log(count / wanted)))) > 1:
        passes += [Pass(tile) for tile in tile_grid(area, count)]
        wanted /= PYRAMID_STEP
    return passes
