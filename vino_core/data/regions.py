"""Where to look, as users give it: a box, or a polygon as a list of points."""

from collections.abc import Sequence

import numpy as np
import shapely

from vino_core.data.boxes import Box
from vino_core.errors import InputError

Region = Sequence[float | Sequence[float]]

EXPECTED = "expected [x1, y1, x2, y2], or a polygon as [[x, y], [x, y], [x, y], ...], in pixels"


def box_and_polygon(region: Region | None) -> tuple[Box | None, shapely.Polygon | None]:
    """The box to search and, for a polygon, the polygon."""
    if region is None:
        return None, None
    try:
        values = np.asarray(region, float)
    except ValueError:
        values = np.zeros(0)
    if not (values.shape == (4,) or (values.shape[1:] == (2,) and len(values) > 2)) or not np.isfinite(values).all():
        raise InputError(f"region: {EXPECTED}")
    if values.ndim == 1:
        return tuple(values.tolist()), None
    if not (polygon := shapely.Polygon(values)).is_valid:
        raise InputError("region: the polygon crosses itself or has no area; give its corners in order round it")
    return polygon.bounds, polygon
