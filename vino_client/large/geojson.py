"""Objects as GeoJSON: on the map (RFC 7946) if their image is, and otherwise in its pixels."""

import json
import math
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.transform import xy
from rasterio.warp import transform
from shapely.geometry import mapping

from vino_client.errors import VinoError
from vino_client.large.raster import Raster
from vino_client.replies import Detection

LONGITUDE_LATITUDE, EARTH_CENTRED = "EPSG:4326", "EPSG:4978"
AT_A_TIME = 1000
"""Setting up a projection costs far more than a point does."""


class Placement:
    """Where an image's pixels lie, by its transform or its control points."""

    def __init__(self, raster: Raster) -> None:
        points, their_crs = raster.file.gcps
        self.crs, self.transform = (their_crs, points) if points else (raster.file.crs, raster.file.transform)
        if not points and self.transform.is_identity:
            self.crs = None
        elif not (self.crs and (self.crs.is_geographic or self.crs.is_projected)):
            raise VinoError(
                422, f"{raster.path.name} has coordinates, but does not say in which system; give it one with gdal_edit"
            )

    def placed(self, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._in(LONGITUDE_LATITUDE, pixels)[:, :2].round(9) if self.crs else pixels

    def in_metres(self, objects: Sequence[Detection]) -> list[dict[str, float]]:
        """On the ground, whatever the projection stretches."""
        if not (self.crs and any(found.area is not None for found in objects)):
            return [{} for _ in objects]
        corners = np.array([found.box[:2] for found in objects])
        here, right, up = (self._in(EARTH_CENTRED, corners + step) for step in ([0, 0], [1, 0], [0, -1]))
        return [_in_metres(*row) for row in zip(objects, right - here, up - here, strict=True)]

    def _in(self, crs: str, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        x, y = xy(self.transform, pixels[:, 1], pixels[:, 0], offset="ul")
        return np.transpose(transform(self.crs, crs, x, y, np.zeros(len(pixels))))


def write_geojson(path: Path, raster: Raster, objects: Iterable[Detection]) -> None:
    """A run that breaks off leaves an earlier file of that name as it was."""
    placement, rest, draft, comma = Placement(raster), iter(objects), Path(f"{path}.part"), ""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("w", encoding="ascii") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        while some := list(islice(rest, AT_A_TIME)):
            polygons = [shapely.Polygon(found.outline or _corners(*found.box)) for found in some]
            placed = shapely.orient_polygons(shapely.transform(polygons, placement.placed))
            for found, polygon, metres in zip(some, placed, placement.in_metres(some), strict=True):
                properties = found.model_dump(exclude={"outline"}, exclude_none=True) | metres
                feature: dict[str, Any] = {"type": "Feature", "geometry": mapping(polygon), "properties": properties}
                file.write(f"{comma}\n{json.dumps(feature)}")
                comma = ","
        file.write("\n]}\n")
    draft.replace(path)


def _corners(x1: float, y1: float, x2: float, y2: float) -> list[tuple[float, float]]:
    return [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]


def _in_metres(found: Detection, right: NDArray[np.float64], up: NDArray[np.float64]) -> dict[str, float]:
    """`right` and `up` are a pixel's sides."""
    if found.area is None or found.length is None or found.width is None or found.angle is None:
        return {}
    cos, sin = math.cos(math.radians(found.angle)), math.sin(math.radians(found.angle))
    pixel, along = math.hypot(*np.cross(right, up)), math.hypot(*(cos * right + sin * up))
    metres = {"area_m2": found.area * pixel, "length_m": found.length * along, "width_m": found.width * pixel / along}
    return {name: float(f"{value:.5g}") for name, value in metres.items()}
