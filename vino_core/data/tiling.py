"""Overlapping tiles, which make small objects large enough for the backbones."""

import math

from vino_core.data.boxes import Box, sides

OVERLAP = 0.15


def tile_grid(area: Box, count: int) -> list[Box]:
    """At most `count` equal, overlapping tiles that cover `area`, as near square as the count allows."""
    width, height = sides(area)

    def longest_side(columns: int) -> float:
        return max(_tile_side(width, columns), _tile_side(height, count // columns))

    columns = min(range(1, count + 1), key=longest_side)
    return [
        (left, top, right, bottom)
        for top, bottom in _spans(area[1], area[3], count // columns)
        for left, right in _spans(area[0], area[2], columns)
    ]


def strip_tiles(area: Box) -> int:
    """How many tiles a long strip needs, since one pass would have to squeeze it. Zero for an ordinary shape."""
    length = max(sides(area)) / min(sides(area))
    return min(round(length / 1.5), 120) if length > 4 else 0


def tile_holding(box: Box, area: Box, count: int) -> Box:
    """The tile that has `box` nearest its middle, stretched where the box would stick out."""
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    tile = min(tile_grid(area, count), key=lambda t: math.hypot((t[0] + t[2]) / 2 - x, (t[1] + t[3]) / 2 - y))
    return min(tile[0], box[0]), min(tile[1], box[1]), max(tile[2], box[2]), max(tile[3], box[3])


def _tile_side(length: float, count: int) -> float:
    return length / (count - (count - 1) * OVERLAP)


def _spans(start: float, end: float, count: int) -> list[tuple[float, float]]:
    side = _tile_side(end - start, count)
    starts = [start + index * side * (1 - OVERLAP) for index in range(count)]
    return [(first, first + side) for first in starts[:-1]] + [(starts[-1], end)]
