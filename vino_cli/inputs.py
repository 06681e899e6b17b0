"""Telling which way a file is read: whole, in windows, or frame by frame."""

import warnings
from enum import Enum
from pathlib import Path

from vino_cli.common import DRAWN_SUFFIX, VIDEO_SUFFIXES

TIFF_MARKS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"


class Kind(Enum):
    """With the ending of its result in a folder, and the suffixes that its result can have."""

    photo = DRAWN_SUFFIX, (".jpg", ".jpeg", ".png", ".webp")
    large = ".found.geojson", (".geojson", ".jpg", ".jpeg", ".png", ".webp")
    video = ".found.mp4", (".mp4", ".mov", ".mkv")

    def __init__(self, ending: str, suffixes: tuple[str, ...]) -> None:
        self.ending, self.suffixes = ending, suffixes


def kind_of(path: Path, in_windows: bool) -> Kind:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return Kind.video
    return Kind.large if in_windows or _is_large_tiff(path) else Kind.photo


def _is_large_tiff(path: Path) -> bool:
    """Too large to send, or with bands that only GDAL reads."""
    from PIL import UnidentifiedImageError

    from vino_core.data.images import image_size
    from vino_core.errors import InputError, LimitError

    if not path.is_file():
        return False
    with path.open("rb") as file:
        try:
            if file.read(4) in TIFF_MARKS:
                with warnings.catch_warnings(action="ignore"):  # Pillow's, of its own limit.
                    image_size(file)
        except InputError as error:
            return isinstance(error, LimitError) or isinstance(error.__cause__, UnidentifiedImageError)
    return False
