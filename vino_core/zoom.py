"""Which windows a detection looks through, from the size of the bank's examples.

A size here is an object's side as a share of the side of the area searched.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from vino_core.boxes import Box, sides
from vino_core.detections import Quality
from vino_core.tiling import tile_grid

SHARE = 0.75
"""The usual share of the backbones' patches."""
FINE_SHARE = 1.33
TILE_COUNTS = (4, 6, 9, 12, 16, 20, 30, 42, 56, 80, 120)
SMALLEST_TILE = 96
"""Pixels. Cutting finer than this shows nothing new."""
SEEN_WHOLE = 0.04
"""From this size on, a tile is skipped if the whole pass saw nothing in it."""
MANY_CLASSES = 4
UNKNOWN_SIZE_TILES = 9


@dataclass(frozen=True)
class Pass:
    box: Box
    flipped: bool = False
    share: float = SHARE


@dataclass(frozen=True)
class Policy:
    tiled_below: float
    """Smaller objects get tiles."""
    tiled_below_with_many_classes: float
    """Telling many classes apart takes more detail than finding one."""
    wanted_size: float
    """Tiles are cut until the objects are this large in them."""
    step: float
    """Each coarser grid, for objects that the finer one would cut, has this many times fewer tiles."""


POLICIES: dict[Quality, Policy] = {"auto": Policy(0.05, 0.1, 0.034, 9), "best": Policy(0.13, 0.13, 0.05, 3)}


def leading_size(sizes: Sequence[float | None]) -> float | None:
    """The lower quartile of the classes' sizes, so that small classes are served but one speck does not rule."""
    known = sorted(size for size in sizes if size is not None)
    return known[(len(known) - 1) // 4] if known else None


def whole_passes(area: Box, quality: Quality) -> list[Pass]:
    return [Pass(area), Pass(area, True, FINE_SHARE)] if quality == "best" else [Pass(area)]


def tile_passes(area: Box, size: float, classes: int, quality: Quality, limit: int = TILE_COUNTS[-1]) -> list[Pass]:
    """The finest grid first. A long strip is tiled too, since one pass would have to squeeze it."""
    if quality == "fast":
        return []
    policy, (width, height) = POLICIES[quality], sides(area)
    small = size < (policy.tiled_below_with_many_classes if classes >= MANY_CLASSES else policy.tiled_below)
    wanted = max((policy.wanted_size / size) ** 2, TILE_COUNTS[0] * small, width / height / 1.5, height / width / 1.5)
    wanted, passes = min(wanted, limit, width * height / SMALLEST_TILE**2), []
    while wanted > 2.5:
        count = min(TILE_COUNTS, key=lambda count: abs(math.log(count / wanted)))
        passes += [Pass(tile) for tile in tile_grid(area, count)]
        wanted = count / policy.step
    return passes
