"""The overlapping windows of a large image, sized so that each object lies whole in one of them."""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from vino_client.large.raster import Area

Cell = tuple[int, int]
"""A window's row and column."""
LEAST_OVERLAP, MOST_OVERLAP = 128, 2048
LEAST_SIDE, MOST_SIDE = 1024, 4096
UNKNOWN_OBJECT = 200
"""Pixels across, for a bank of crops or texts."""


class Grid:
    """Sides are powers of two, so that a few more examples do not move the windows."""

    def __init__(self, width: int, height: int, boxes: Iterable[Sequence[float]], side: int | None = None) -> None:
        """`boxes` show how large the objects are."""
        lengths = [max(abs(x2 - x1), abs(y2 - y1), 1) for x1, y1, x2, y2 in boxes] or [UNKNOWN_OBJECT]
        needed = 2 ** math.ceil(math.log2(1.25 * np.percentile(lengths, 90)))
        overlap = min(max(needed, LEAST_OVERLAP), MOST_OVERLAP)
        self.side: int = side or min(max(4 * overlap, LEAST_SIDE), MOST_SIDE)
        self.overlap: int = min(overlap, self.side // 2)
        self.width, self.height = width, height
        self._rows, self._columns = self._spans(height), self._spans(width)
        self._seams = [[(a[1] + b[0]) / 2 for a, b in pairwise(spans)] for spans in (self._rows, self._columns)]

    def __iter__(self) -> Iterator[Cell]:
        return product(range(len(self._rows)), range(len(self._columns)))

    def area(self, cell: Cell) -> Area:
        (top, bottom), (left, right) = self._rows[cell[0]], self._columns[cell[1]]
        return left, top, right, bottom

    def owner(self, box: Sequence[float]) -> Cell:
        """The window in which the middle of a box lies deepest."""
        return bisect(self._seams[0], (box[1] + box[3]) / 2), bisect(self._seams[1], (box[0] + box[2]) / 2)

    def neighbours(self, cell: Cell) -> list[Cell]:
        rows, columns = (
            range(max(at - 1, 0), min(at + 2, len(s))) for at, s in zip(cell, (self._rows, self._columns), strict=True)
        )
        return [other for other in product(rows, columns) if other != cell]

    def _spans(self, length: int) -> list[tuple[int, int]]:
        if length <= self.side:
            return [(0, length)]
        count = math.ceil((length - self.overlap) / (self.side - self.overlap))
        return [
            (start, start + self.side)
            for start in np.linspace(0, length - self.side, count).round().astype(int).tolist()
        ]
