"""Images in any of the forms that scripts hold them, as files to upload."""

import io
import os
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from PIL import Image, ImageOps

ImageLike = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]
"""Arrays are RGB, not OpenCV's BGR."""


def as_upload(image: ImageLike) -> tuple[str, bytes]:
    if isinstance(image, str | os.PathLike):
        return os.fsencode(Path(image).name).decode(errors="replace"), Path(image).read_bytes()
    if isinstance(image, bytes):
        return "image", image
    file = io.BytesIO()
    upright = ImageOps.exif_transpose(image) if isinstance(image, Image.Image) else Image.fromarray(image)
    # Lossless and quick. TIFF takes every mode, but would drop a palette's transparency.
    (upright.convert("RGBA") if upright.has_transparency_data else upright).save(file, "TIFF", compression="raw")
    return "image", file.getvalue()
