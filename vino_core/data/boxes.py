"""Boxes as users give them: `[x1, y1, x2, y2]` in pixels of the upright image."""

import math
from collections.abc import Sequence

from vino_core.errors import InputError

Box = tuple[float, float, float, float]

EXPECTED = "expected [x1, y1, x2, y2] in pixels"


def checked_box(box: Sequence[float], width: int, height: int) -> Box:
    """Order the corners and clip a box that is a little over the edge; refuse one that cannot be meant."""
    shown = list(box)
    if len(box) != 4 or not all(math.isfinite(value) for value in box):
        raise InputError(f"box {shown} is not four finite numbers; {EXPECTED}")
    if all(0 <= value <= 1 for value in box) and max(width, height) > 1:
        raise InputError(f"box {shown} looks normalised to 0..1; {EXPECTED} of the {width}x{height} image")
    (x1, x2), (y1, y2) = sorted(box[0::2]), sorted(box[1::2])
    if min(x2 - x1, y2 - y1) < 1:
        raise InputError(f"box {shown} is empty: a side is under one pixel; {EXPECTED}")
    left, top, right, bottom = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
    if min(right - left, bottom - top) < 1 or (right - left) * (bottom - top) < (x2 - x1) * (y2 - y1) / 2:
        raise InputError(f"box {shown} lies mostly outside the {width}x{height} image; {EXPECTED}")
    return float(left), float(top), float(right), float(bottom)


def sides(box: Box) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def size_of(box: Box) -> float:
    """The side of a square of the same area."""
    return math.sqrt(math.prod(sides(box)))


def relative_to(box: Box, window: Box) -> Box:
    """The same box in the frame where `window` spans 0..1."""
    (left, top), (width, height) = window[:2], sides(window)
    return (box[0] - left) / width, (box[1] - top) / height, (box[2] - left) / width, (box[3] - top) / height


def placed_in(box: Box, window: Box) -> Box:
    """The inverse of `relative_to`."""
    (left, top), (width, height) = window[:2], sides(window)
    return left + box[0] * width, top + box[1] * height, left + box[2] * width, top + box[3] * height


def share_inside(box: Box, window: Box) -> float:
    width, height = (min(box[axis + 2], window[axis + 2]) - max(box[axis], window[axis]) for axis in (0, 1))
    return max(width, 0) * max(height, 0) / math.prod(sides(box))


def same_object(a: Box, b: Box) -> bool:
    """Whether two boxes that a user drew are one, give or take a few pixels or a tenth of a side."""
    reach = [min(max(side / 8, 4), side / 2.5) for side in map(min, sides(a), sides(b))] * 2
    return all(abs(one - other) <= most for one, other, most in zip(a, b, reach, strict=True))
