"""Examples from a large image. Each is sent with the window in which a survey would find it."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from vino_client.client import Client, Mark
from vino_client.errors import VinoError
from vino_client.finder import ServerFinder
from vino_client.large.grid import Grid
from vino_client.large.raster import Area, Raster
from vino_client.replies import Added

MOST_CHECKED_WINDOWS = 100
SLIVER = 2
"""Pixels. A box or region that reaches no further into a window is not in it."""


def add_in_windows(
    client: Client,
    bank: str,
    path: str | os.PathLike[str],
    marks: Sequence[Mark],
    complete: bool,
    region: Sequence[float] | None,
    window: int | None,
) -> list[Added]:
    with Raster(path) as raster:
        whole, boxes = (0, 0, raster.width, raster.height), [_box_of(mark) for mark in marks]
        bounds = _clipped(whole if region is None else region, whole)
        if not bounds or (region is not None and not complete):
            raise VinoError(422, "a region goes with complete, and is [x1, y1, x2, y2] in pixels of the image")
        if outside := [box for box in boxes if not _clipped(box, bounds)]:
            raise VinoError(422, f"the mark at {outside[0]} is empty or lies outside {list(bounds)}; expected pixels")
        drawn = [box for box, mark in zip(boxes, marks, strict=True) if "box" in mark]
        grid = Grid(raster.width, raster.height, chain(drawn, _taught(client, bank)), window)

        def send(area: Area, own: Sequence[Mark], checked: Sequence[float] | None = None) -> Added:
            source = f"{os.fsencode(raster.path.name).decode(errors='replace')} at {area[0]},{area[1]}"
            moved, part = [_moved(mark, area) for mark in own], checked and _shifted(checked, area)
            return client.add(bank, raster.crop(area), moved, source, complete=complete, region=part)

        if not complete:
            by_window = defaultdict(list)
            for mark, box in zip(marks, boxes, strict=True):
                by_window[_window_for(box, grid)].append(mark)
            return [send(area, own) for area, own in by_window.items()]
        (top, left), (bottom, right) = grid.owner([*bounds[:2]] * 2), grid.owner([*bounds[2:]] * 2)
        areas = [grid.area(cell) for cell in grid if top <= cell[0] <= bottom and left <= cell[1] <= right]
        if len(areas) > MOST_CHECKED_WINDOWS:
            detail = f"over the limit of {MOST_CHECKED_WINDOWS} checked windows; give the region that you have marked"
            raise VinoError(413, detail)
        parts = [(area, part) for area in areas if (part := _clipped(bounds, area)) and raster.valid(area).any()]
        # A checked image speaks only of the labels that the bank has by then, so the first are sent again.
        added = [send(area, _within(marks, part), part) for area, part in parts]
        return [
            reply if reply.bank.label_count == added[-1].bank.label_count else send(area, _within(marks, part), part)
            for reply, (area, part) in zip(added, parts, strict=True)
        ]


def _taught(client: Client, bank: str) -> Iterator[Sequence[float]]:
    try:
        yield from ServerFinder(client, bank).boxes()
    except VinoError as error:
        if error.status != 404:
            raise


def _box_of(mark: Mark) -> list[float]:
    if "point" in mark:
        x, y = mark["point"]
        return [x - SLIVER, y - SLIVER, x + SLIVER, y + SLIVER]
    (x1, x2), (y1, y2) = sorted(mark["box"][0::2]), sorted(mark["box"][1::2])
    return [x1, y1, x2, y2]


def _window_for(box: Sequence[float], grid: Grid) -> Area:
    """The grid's own or, if that would cut the box, one round it."""
    if _clipped(box, area := grid.area(grid.owner(box))) == _clipped(box, (0, 0, grid.width, grid.height)):
        return area
    if max(box[2] - box[0], box[3] - box[1]) >= grid.side:
        raise VinoError(413, f"box {box} is larger than a window of {grid.side} pixels; scale the image down")
    left = max(min(round((box[0] + box[2] - grid.side) / 2), grid.width - grid.side), 0)
    top = max(min(round((box[1] + box[3] - grid.side) / 2), grid.height - grid.side), 0)
    return left, top, min(left + grid.side, grid.width), min(top + grid.side, grid.height)


def _within(marks: Sequence[Mark], part: Sequence[float]) -> list[Mark]:
    pieces = ((mark, _clipped(_box_of(mark), part)) for mark in marks)
    return [{**mark, "box": piece} if "box" in mark else mark for mark, piece in pieces if piece]


def _clipped(box: Sequence[float], area: Sequence[float]) -> tuple[float, ...] | None:
    x1, y1, x2, y2 = max(box[0], area[0]), max(box[1], area[1]), min(box[2], area[2]), min(box[3], area[3])
    return (x1, y1, x2, y2) if all(map(math.isfinite, box)) and min(x2 - x1, y2 - y1) > SLIVER else None


def _moved(mark: Mark, area: Area) -> Mark:
    if "point" in mark:
        return {**mark, "point": _shifted(mark["point"], area)}
    return {**mark, "box": _shifted(mark["box"], area)}


def _shifted(values: Sequence[float], area: Area) -> list[float]:
    return [float(value) - area[index % 2] for index, value in enumerate(values)]
