"""Image intake: any file as people save it becomes the upright RGB picture that a viewer shows."""

import hashlib
import io
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from vino_core.data.boxes import Box
from vino_core.data.rgb import reduced_rgb
from vino_core.errors import InputError, LimitError

pi_heif.register_heif_opener()

ImageFile = str | os.PathLike[str] | bytes | IO[bytes]
ImageSource = ImageFile | Image.Image | NDArray[Any]

# Pillow knows more formats, but some of those run outside programs. JPEG covers MPO.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "HEIF")
MAX_PIXELS = 80_000_000
_DECODER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright RGB image. Boxes refer to `width` and `height`; `pixels` may be a smaller copy."""

    pixels: Image.Image
    width: int
    height: int

    @property
    def box(self) -> Box:
        return 0.0, 0.0, float(self.width), float(self.height)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.pixels.size}".encode() + self.pixels.tobytes()).hexdigest()[:32]

    def render(self, box: Box, size: tuple[int, int]) -> Image.Image:
        """The part under `box`, resampled to `size`."""
        x, y = self.pixels.width / self.width, self.pixels.height / self.height
        right, bottom = min(box[2] * x, self.pixels.width), min(box[3] * y, self.pixels.height)
        area = (max(box[0] * x, 0), max(box[1] * y, 0), right, bottom)
        return self.pixels.resize(size, Image.Resampling.BICUBIC, area, reducing_gap=2)


def image_size(file: ImageFile, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """The upright width and height, read without decoding."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:  # noqa: PTH123
            return image_size(stream, max_pixels)
    return _upright_size(_open(file, max_pixels))


def load_picture(
    source: ImageSource, max_pixels: int = MAX_PIXELS, detail: Callable[[int, int], int | None] | None = None
) -> Picture:
    """Decode `source`. `detail`, given its width and height, may name the fewest pixels that its shorter side needs."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as stream:  # noqa: PTH123
            return load_picture(stream if stream.seekable() else stream.read(), max_pixels, detail)
    if isinstance(source, np.ndarray):
        image = _from_array(source)
    elif isinstance(source, Image.Image):
        image = source.copy()
    else:
        image = _open(source, max_pixels)
    width, height = _upright_size(image)
    side = detail(width, height) if detail else None
    try:
        if side:
            image.draft(None, (side, side))
        image.load()
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        image = reduced_rgb(image, max(min(image.size) // side, 1) if side else 1)
        image.getexif()[ExifTags.Base.Orientation] = orientation
        ImageOps.exif_transpose(image, in_place=True)
    except _DECODER_ERRORS as error:
        raise _damaged() from error
    return Picture(image, width, height)


def _damaged() -> InputError:
    return InputError("the image is damaged or cut off; save or send it again")


def _open(file: bytes | IO[bytes], max_pixels: int) -> Image.Image:
    stream_or_bytes = io.BytesIO(file) if isinstance(file, bytes) else file
    if not stream_or_bytes.seek(0, os.SEEK_END):
        raise InputError("the file is empty; send the image itself")
    stream_or_bytes.seek(0)
    too_large = LimitError(
        f"the image has more than the limit of {max_pixels:,} pixels; have it read in windows, as `vino detect` and "
        "`vino add` do (for other formats than TIFF, with --window 1024), or scale it down if its objects are large"
    )
    try:
        image = Image.open(stream_or_bytes, formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise InputError("the file is not an image; send JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF or HEIC") from error
    except _DECODER_ERRORS as error:
        raise _damaged() from error
    if image.width * image.height > max_pixels:
        raise too_large
    if isinstance(image, TiffImageFile) and _has_more_pages(image):
        raise InputError("the TIFF has several pages, and a result is of one image; save each page as its own file")
    if image.format == "PNG" and "exif" not in image.info and (exif := _late_exif(stream_or_bytes)):
        image.info["exif"] = exif
    return image


def _has_more_pages(tiff: TiffImageFile) -> bool:
    """Thumbnails, the levels of a pyramid and transparency masks are no pages."""
    with suppress(*_DECODER_ERRORS, TypeError, Image.DecompressionBombError):
        for index in range(1, 64):
            tiff.seek(index)
            if not tiff.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 0b101:
                return True
    tiff.seek(0)
    return False


def _late_exif(png: IO[bytes]) -> bytes | None:
    """Some programs write it after the pixels, which Pillow would decode to get there."""
    png.seek(8)
    while len(head := png.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        if kind == b"eXIf":
            return png.read(min(length, 1 << 16))
        if kind == b"IEND" or not kind.isalpha():
            break
        png.seek(length + 4, os.SEEK_CUR)
    return None


def _upright_size(image: Image.Image) -> tuple[int, int]:
    if image.format == "TIFF":  # Pillow reports a TIFF's size after turning it.
        return image.size
    try:
        # Not `image.getexif()`, which decodes a PNG that has none.
        turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    except _DECODER_ERRORS as error:
        raise _damaged() from error
    return (image.height, image.width) if turned else image.size


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.size == 0 or not (array.ndim == 2 or (array.dtype == np.uint8 and array.shape[2:] in ((3,), (4,)))):
        raise InputError(
            f"cannot read a {array.dtype} array of shape {array.shape}; give height x width x 3, uint8, RGB"
        )
    return Image.fromarray(array)
