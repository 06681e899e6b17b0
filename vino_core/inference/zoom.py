"""Which windows a detection looks through, from the size of the bank's examples.

A size here is an object's side as a share of the side of the area searched.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from vino_core.data.boxes import Box, checked_box, sides, size_of
from vino_core.data.tiling import strip_tiles, tile_grid
from vino_core.data.windows import SHARE
from vino_core.detections import Quality

# Shares of the backbones' patches.
FAINTEST, OVERVIEW, LIGHT, FINE = 0.2, 0.45, 0.5, 1.33
# Sizes. Small objects always get tiles; modest ones get them at `best`, or if they are the bank's usual kind.
SMALL, MODEST, LARGE = 0.05, 0.11, 0.15
WANTED_SIZE = {"auto": 0.034, "best": 0.05}
"""Tiles are cut until the objects are this large in them."""
CLEAR_SIZE = 0.08
TOO_SMALL = 0.02
"""In the closest window. Most objects of this size are missed."""
COARSER = {"auto": 9, "best": 3}
"""Each coarser grid, for objects that the finer one would cut, has this many times fewer tiles."""
TILE_COUNTS = (4, 6, 9, 12, 16, 20, 30, 42, 56, 80, 120)
GUESSED_TILES = 9
SMALLEST_TILE = 96
"""Pixels. Cutting finer than this shows nothing new."""


@dataclass(frozen=True)
class Pass:
    box: Box
    flipped: bool = False
    share: float = SHARE

    @property
    def aspect(self) -> float:
        width, height = sides(self.box)
        return width / height


@dataclass(frozen=True)
class Sizes:
    small: float
    """The lower quartile of the classes' sizes, so that small classes are served but one speck does not rule."""
    usual: float
    guessed: bool = False
    """Crops and texts have no size, so their banks go by what the first pass found, with fewer tiles."""
    clear: float = 0
    """The least size that the small objects should have in a tile, whatever the quality asks for."""
    share: float = FINE
    """The most patches for a whole pass. With more, objects far larger than their examples would look unlike them."""

    @classmethod
    def of(cls, sizes: Sequence[float], factor: float = 1) -> Self | None:
        """Objects that are `factor` times their examples' `sizes` are still seen about as closely as those would be."""
        if not sizes:
            return None
        taught = cls(sorted(sizes)[(len(sizes) - 1) // 4], statistics.median(sizes))
        clear = min(taught.small * (2 if wants_tiles(taught) else 1), CLEAR_SIZE) if factor < 1 else 0
        largest = max(2 * taught.usual, LARGE)
        share = min(max(SHARE * (largest / (taught.usual * factor)) ** 2, FAINTEST), FINE) if factor > 1 else FINE
        return cls(
            taught.small * factor, taught.usual * factor, clear=clear, share=round(share, 1) if share < 1 else FINE
        )


def area_of(width: int, height: int, region: Box | None) -> Box:
    return checked_box(region, width, height) if region else (0.0, 0.0, float(width), float(height))


def whole_passes(area: Box, sizes: Sizes | None, quality: Quality) -> list[Pass]:
    most = sizes.share if sizes else FINE
    if quality == "best":
        return [Pass(area, share=min(SHARE, most)), Pass(area, True, most)]
    if quality == "fast" or not sizes:
        return [Pass(area, share=min(SHARE, most))]
    return [Pass(area, share=min(OVERVIEW if tile_passes(area, sizes, quality) else FINE, most))]


def tile_passes(area: Box, sizes: Sizes, quality: Quality) -> list[Pass]:
    """The finest grid first."""
    if quality == "fast":
        return []
    width, height = sides(area)
    length = strip_tiles(area)
    wanted = max((max(WANTED_SIZE[quality], sizes.clear) / sizes.small) ** 2, _fewest_tiles(sizes, quality), length)
    wanted = min(wanted, GUESSED_TILES if sizes.guessed else TILE_COUNTS[-1], width * height / SMALLEST_TILE**2)
    share, passes = LIGHT if quality == "auto" and sizes.small >= SMALL and not length else SHARE, []
    while wanted > 2.5:
        count = min(TILE_COUNTS, key=lambda count: abs(math.log(count / wanted)))
        passes += [Pass(tile, share=share) for tile in tile_grid(area, count)]
        wanted = count / COARSER[quality]
    return passes


def closest(passes: Sequence[Pass]) -> list[Pass]:
    """Those of the finest grid, or of the whole area if there are no tiles."""
    least = min(size_of(where.box) for where in passes)
    return [where for where in passes if size_of(where.box) < 1.01 * least]


def finer_passes(passes: Sequence[Pass]) -> list[Pass]:
    """A grid of about half the side of the closest of `passes`, which begin with the whole area, if there is one."""
    area, side = passes[0].box, size_of(closest(passes)[0].box)
    count = min(round(5 * (size_of(area) / side) ** 2), TILE_COUNTS[-1], int((size_of(area) / SMALLEST_TILE) ** 2))
    tiles = tile_grid(area, max(count, 1))
    return [Pass(tile) for tile in tiles] if size_of(tiles[0]) < 0.8 * side else []


def wants_tiles(sizes: Sizes) -> bool:
    """At `auto`, in an image of ordinary shape."""
    return _fewest_tiles(sizes, "auto") > 0


def _fewest_tiles(sizes: Sizes, quality: Quality) -> int:
    if sizes.small < SMALL or sizes.usual < MODEST:
        return 12 if quality == "best" else 4
    return 4 if quality == "best" and sizes.small < MODEST else 0
