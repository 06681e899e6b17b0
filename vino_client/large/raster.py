"""Reading any part of an image file as 8-bit RGB, without ever holding the whole."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from vino_client.errors import VinoError

Area = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""
DRIVERS = ["GTiff", "JP2OpenJPEG", "PNG", "JPEG"]
"""GDAL knows more formats, but some of those fetch from addresses that a file names."""
CACHE_BYTES = 128 << 20
SAMPLE_SIDE = 1024
OUTLIERS = 0.01
"""The percentage of values, at each end, that the stretch of a deep image leaves out."""


class Raster:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve(strict=True)
        with self._reading(), warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            self.file = DatasetReader(str(self.path), driver=DRIVERS)
        self.width: int = self.file.width
        self.height: int = self.file.height
        if self.file.tags().get("EXIF_Orientation", "1") not in ("0", "1"):
            self.file.close()
            raise VinoError(422, f"{self.path.name} is turned by its EXIF data; save it upright to read it in windows")
        kinds, rgb = self.file.colorinterp, (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
        plain = [1, 2, 3] if len([kind for kind in kinds if kind != ColorInterp.alpha]) > 2 else [1]
        self._bands = [kinds.index(colour) + 1 for colour in rgb] if set(rgb) <= set(kinds) else plain

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def crop(self, area: Area) -> Image.Image:
        with self._reading():
            return self._as_rgb(self.file.read(self._bands, window=_window(area)))

    def valid(self, area: Area) -> NDArray[np.bool_]:
        """False where there is no data, by a no-data value, an alpha band or a mask."""
        with self._reading():
            return np.asarray(self.file.read_masks(self._bands, window=_window(area)).any(0))

    def overview(self, side: int) -> Image.Image:
        with self._reading():
            return self._as_rgb(self._reduced(side).data)

    def _reduced(self, side: int) -> Any:
        scale = min(side / max(self.width, self.height), 1)
        shape = len(self._bands), max(round(self.height * scale), 1), max(round(self.width * scale), 1)
        return self.file.read(self._bands, out_shape=shape, masked=True)

    @cached_property
    def _range(self) -> tuple[float, float]:
        """One for the whole image, so that all windows and examples look alike."""
        values = np.ma.masked_invalid(self._reduced(SAMPLE_SIDE)).compressed()
        low, high = np.percentile(values, [OUTLIERS, 100 - OUTLIERS]) if values.size else (0, 0)
        return float(low), float(high if high > low else low + 1)

    def _as_rgb(self, bands: NDArray[Any]) -> Image.Image:
        if self.file.colorinterp[0] == ColorInterp.palette:
            palette = np.array([colour[:3] for _, colour in sorted(self.file.colormap(1).items())], np.uint8)
            return Image.fromarray(palette.take(bands[0], 0, mode="clip"))
        if bands.dtype != np.uint8:
            low, high = self._range
            levels = (np.nan_to_num(band).clip(low, high) - low for band in bands)
            bands = np.stack([(band * (255 / (high - low))).round().astype(np.uint8) for band in levels])
        return Image.merge("RGB", [Image.fromarray(band) for band in bands] * (3 // len(bands)))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
                yield
        except RasterioError as error:
            detail = (
                f"{self.path.name} is damaged, cut off, or of a kind that GDAL cannot read ({error.__cause__ or error})"
            )
            raise VinoError(422, detail) from error


def _window(area: Area) -> Window:
    return Window.from_slices(area[1::2], area[0::2])
