"""Each object once, though up to four windows see it: it belongs to the window that owns its middle."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from vino_client.large.grid import Cell, Grid
from vino_client.replies import Detection

SAME_OBJECT = 0.5
"""The IoU of two windows' boxes, within the part of the image that both see."""
EDGE = 0.004
"""A box within this share of a window's side from its edge is cut by it."""


def objects_of(cell: Cell, grid: Grid, found_in: Callable[[Cell], Sequence[Detection]]) -> Iterator[Detection]:
    """Windows that see one object agree on its middle, since each takes that of all their boxes together."""
    views = [[(cell, found)] for found in found_in(cell)]
    for other in grid.neighbours(cell) if views else ():
        a, b = grid.area(cell), grid.area(other)
        shared = np.concatenate([np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:])])
        for own, theirs in _pairs(found_in(cell), found_in(other), shared):
            views[own].append((other, found_in(other)[theirs]))
    for group in views:
        left, top, right, bottom = zip(*(found.box for _, found in group), strict=True)
        if grid.owner(box := [min(left), min(top), max(right), max(bottom)]) == cell:
            whole = (found for window, found in group if not _is_cut(found.box, window, grid))
            yield next(whole, None) or _joined([found for _, found in group], box)


def _pairs(own: Sequence[Detection], theirs: Sequence[Detection], shared: NDArray[np.int64]) -> list[tuple[int, int]]:
    """Those that are each other's best match."""
    a, b = (
        np.array([found.box for found in side]).reshape(-1, 4).clip(np.tile(shared[:2], 2), np.tile(shared[2:], 2))
        for side in (own, theirs)
    )
    rows, columns = np.flatnonzero(_areas(a)), np.flatnonzero(_areas(b))
    if not (rows.size and columns.size):
        return []
    a, b = a[rows, None], b[None, columns]
    both = _areas(np.concatenate([np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], -1))
    iou = both / (_areas(a) + _areas(b) - both)
    best_row = iou.argmax(0)
    return [
        (rows[row], columns[column])
        for row, column in enumerate(iou.argmax(1))
        if iou[row, column] > SAME_OBJECT and best_row[column] == row
    ]


def _areas(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1))


def _is_cut(box: Sequence[float], cell: Cell, grid: Grid) -> bool:
    edges = zip(box, grid.area(cell), (0, 0, grid.width, grid.height), strict=True)
    return any(abs(own - edge) < EDGE * grid.side and edge != border for own, edge, border in edges)


def _joined(pieces: Sequence[Detection], box: list[float]) -> Detection:
    """An object that no window sees whole. Its pieces' measures are not its own."""
    best = max(pieces, key=lambda found: found.score)
    joined = Detection(label=best.label, label_id=best.label_id, score=best.score, box=box)
    if outlines := [shapely.Polygon(found.outline).buffer(0) for found in pieces if found.outline]:
        joined.outline = outline_of(shapely.get_parts(shapely.union_all(outlines)))
    return joined


def outline_of(pieces: Iterable[shapely.Geometry]) -> list[tuple[float, float]] | None:
    """Of the largest, without the steps of its pixels."""
    largest = max(pieces, key=shapely.area, default=None)
    return (
        None
        if largest is None
        else [
            (x, y)
            for x, y in shapely.get_coordinates(shapely.get_exterior_ring(shapely.simplify(largest, 0.75)))[
                :-1
            ].tolist()
        ]
    )
