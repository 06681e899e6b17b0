"""Finding a bank's objects in a large image, a window at a time."""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.features import shapes
from shapely.geometry import shape

from vino_client.client import DetectOptions
from vino_client.errors import VinoError
from vino_client.finder import BATCH, Finder, succeeded
from vino_client.images import as_upload
from vino_client.journal import Journal, stamp_of
from vino_client.large.geojson import write_geojson
from vino_client.large.grid import LEAST_SIDE, Cell, Grid
from vino_client.large.raster import Raster
from vino_client.large.seams import objects_of, outline_of
from vino_client.replies import Detection, Result


class Survey:
    """Results wait on disk, so memory does not grow with the image, and a survey that is stopped carries on.

    Use it in a `with` block, and iterate over it for the objects. Leaving the block without an error forgets it.
    """

    def __init__(
        self, finder: Finder, path: str | os.PathLike[str], options: DetectOptions, window: int | None = None
    ) -> None:
        with ExitStack() as opened:
            self.raster = raster = opened.enter_context(Raster(path))
            self.finder, self.options = finder, options.copy()
            self.region = _region(self.options, raster)
            size = options.get("object_size")
            self.grid = Grid(raster.width, raster.height, [(0, 0, 2 * size, 0)] if size else finder.boxes(), window)
            pin = {"file": str(raster.path), "stamp": stamp_of(raster.path), **finder.pin, **options}
            pin |= {"region": self.region.wkt, "windows": (self.grid.side, self.grid.overlap)}
            cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "vino", "surveys")
            name = hashlib.sha256(ascii(sorted(pin.items())).encode()).hexdigest()[:32]
            self._journal = opened.enter_context(Journal(cache / name, pin))
            self._opened = opened.pop_all()
        self._cells = [cell for cell in self.grid if self.region.intersects(shapely.box(*self.grid.area(cell)))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self._journal.finish()
        self._opened.close()

    def run(self, progress: Callable[[int, int], object] = lambda done, total: None) -> None:
        """Search the windows that are left. `progress` is told how many are done, and of how many."""
        left = [cell for cell in self._cells if not self._journal.has(_key(cell))]
        done = len(self._cells) - len(left)

        def advance() -> None:
            nonlocal done
            progress(done := done + 1, len(self._cells))

        def windows() -> Iterator[tuple[Cell, bytes, NDArray[np.bool_]]]:
            for cell in left:
                if (valid := self.raster.valid(area := self.grid.area(cell))).any():
                    yield cell, as_upload(self.raster.crop(area))[1], valid  # As a file, it waits in less memory.
                else:
                    self._journal.put(_key(cell), _NOTHING)
                    advance()

        progress(done, len(self._cells))
        batch_size = BATCH if self.grid.side <= LEAST_SIDE else 1
        for (cell, _, valid), outcome in self.finder.each(windows(), lambda item: item[1], self.options, batch_size):
            result = succeeded(outcome)
            on_data = (found for found in result.detections if valid[_pixels(found)].mean() >= 0.5)
            result.detections = [_placed(found, *self.grid.area(cell)[:2]) for found in on_data]
            self._journal.put(_key(cell), result)
            advance()

    def __iter__(self) -> Iterator[Detection]:
        """In the pixels of the whole image, row by row of windows."""
        self.run()
        found_in = lru_cache(maxsize=12)(lambda cell: self._result(cell).detections)
        for cell in self._cells:
            for found in objects_of(cell, self.grid, found_in):
                x1, y1, x2, y2 = found.box
                if shapely.intersects_xy(self.region, (x1 + x2) / 2, (y1 + y2) / 2):
                    yield found

    @cached_property
    def counts(self) -> dict[str, int]:
        return dict(Counter(found.label for found in self).most_common())

    @cached_property
    def truncated(self) -> bool:
        """Whether any window was too crowded to see all of."""
        self.run()
        return any(self._result(cell).truncated for cell in self._cells)

    def write_geojson(self, file: str | os.PathLike[str]) -> None:
        """In longitude and latitude if the image is on a map, and otherwise in its pixels."""
        write_geojson(Path(file), self.raster, self)

    def _result(self, cell: Cell) -> Result:
        return succeeded(self._journal.get(_key(cell)) or _NOTHING)


_NOTHING = Result(name="", width=0, height=0, counts={}, truncated=False, detections=[])


def _region(options: DetectOptions, raster: Raster) -> shapely.Polygon:
    """It is taken out of the options, since it is in the pixels of the whole image."""
    whole = shapely.box(0, 0, raster.width, raster.height)
    if (given := options.pop("region", None)) is None:
        return whole
    points = np.asarray(given, float)
    region = shapely.box(*points) if points.ndim == 1 else shapely.Polygon(points)
    if not region.is_valid or region.intersection(whole).area <= 1:
        raise VinoError(
            422, f"the region crosses itself, or is not in pixels of the {raster.width}x{raster.height} image"
        )
    shapely.prepare(region)
    return region


def _placed(found: Detection, left: int, top: int) -> Detection:
    """In the whole image, where a polygon takes the place of its mask."""
    box = [round(edge + shift, 2) for edge, shift in zip(found.box, (left, top) * 2, strict=True)]
    outline = None
    if found.mask:
        rows, columns = _pixels(found)
        patch, corner = found.mask.array()[rows, columns], Affine.translation(left + columns.start, top + rows.start)
        outline = outline_of([shape(piece) for piece, _ in shapes(patch.astype(np.uint8), patch, transform=corner)])
    return found.model_copy(update={"box": box, "mask": None, "outline": outline})


def _pixels(found: Detection) -> tuple[slice, slice]:
    x1, y1, x2, y2 = found.box
    return slice(max(int(y1), 0), math.ceil(y2)), slice(max(int(x1), 0), math.ceil(x2))


def _key(cell: Cell) -> bytes:
    return f"{cell[0]} {cell[1]}".encode()
