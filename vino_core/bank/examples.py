"""What is kept of an example: small pictures and a box, from which any model can embed it again."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

from PIL import Image

from vino_core.data.boxes import Box, checked_box, placed_in, relative_to, same_object, sides, size_of
from vino_core.data.digests import digest_of
from vino_core.data.images import Picture, load_picture
from vino_core.data.tiling import strip_tiles, tile_holding

VIEW_SIDE = 1024
CROP_SIDE = 448
THUMBNAIL_SIDE = 160
# An example under this share of its scene's side also gets a close view, from a grid of so many tiles.
CLOSE_VIEWS = ((0.008, 64), (0.02, 16), (0.13, 4))

WHOLE_PICTURE: Box = (0.0, 0.0, 1.0, 1.0)

Pictures = dict[str, bytes]
"""JPEG files by `digest_of` their bytes. Examples from one scene share them."""


@dataclass(frozen=True)
class View:
    picture: str
    """The digest of a stored picture."""
    box: Box
    """The object in the window, 0..1."""
    window: Box = WHOLE_PICTURE
    """The part of the picture that is looked at, 0..1."""

    @cached_property
    def key(self) -> str:
        """Equal for views that share a pass of the backbones. It ends with the picture's digest."""
        return (
            self.picture if self.window == WHOLE_PICTURE else digest_of(ascii(self.window).encode())[:8] + self.picture
        )


@dataclass(frozen=True)
class Example:
    """A box has a view of its whole scene and, if it is small, a close one. A crop has one view; a text has none."""

    kind: Literal["box", "crop", "text"]
    views: tuple[View, ...] = ()
    text: str = ""

    @cached_property
    def key(self) -> str:
        """Equal for equal content, whatever the label."""
        views = [(view.key, [f"{value:.6f}" for value in view.box]) for view in self.views]
        return digest_of(ascii((self.kind, views, self.text)).encode())


@dataclass(frozen=True)
class Entry:
    """An example's place in a bank. A negative with no `label_id` counts against every class."""

    id: str
    example: Example
    label_id: int | None
    negative: bool = False
    box: Box | None = None
    """As the user gave it, in the pixels of their image."""
    checked_scene: str = ""
    """For an example that was taken from a checked image, that image's `scene`."""

    @property
    def scene(self) -> str:
        """Equal for all that was marked on one upload. Empty for a text."""
        return self.checked_scene or next((view.picture for view in self.example.views), "")

    def replaces(self, earlier: "Entry") -> bool:
        """A later mark on an object wins. But "not a nut" and "a washer", or "not a bolt", are both true."""
        if self.box and earlier.box:
            same = self.scene == earlier.scene and same_object(self.box, earlier.box)
            return same and (
                self.concerns(earlier.label_id) or earlier.label_id is None or not self.negative | earlier.negative
            )
        return self.id == earlier.id

    def concerns(self, label_id: int | None) -> bool:
        return self.label_id in (None, label_id)


def cut_boxes(picture: Picture, boxes: Sequence[Sequence[float]]) -> tuple[list[Example], Pictures]:
    """One example for each box in pixels, and the pictures that they refer to."""
    pictures: Pictures = {}

    @cache
    def keep(window: Box) -> str:
        data = stored_jpeg(picture, window, VIEW_SIDE)
        pictures[digest_of(data)] = data
        return digest_of(data)

    examples = []
    for box in [checked_box(box, picture.width, picture.height) for box in boxes]:
        views = [View(keep(window), relative_to(box, window)) for window in windows_for(box, picture.box)]
        examples.append(Example("box", tuple(views)))
    return examples, pictures


def windows_for(box: Box, scene: Box) -> list[Box]:
    """The scene and, for a small object, a tile of it."""
    share = size_of(box) / size_of(scene)
    count = max(strip_tiles(scene), *(count * (share < limit) for limit, count in CLOSE_VIEWS))
    return [scene, tile_holding(box, scene, count)] if count else [scene]


def cut_crop(picture: Picture) -> tuple[Example, Pictures]:
    """An example from a picture that shows the object alone."""
    data = stored_jpeg(picture, picture.box, CROP_SIDE)
    return Example("crop", (View(digest_of(data), WHOLE_PICTURE),)), {digest_of(data): data}


def thumbnail(view: View, data: bytes) -> bytes:
    """A JPEG of the object in `view`, whose picture is `data`. An example's last view is its sharpest."""
    picture = load_picture(data)
    return stored_jpeg(picture, view_box(view, picture), THUMBNAIL_SIDE)


def view_box(view: View, picture: Picture) -> Box:
    return placed_in(view.box, placed_in(view.window, picture.box))


def stored_jpeg(picture: Picture, window: Box, longest_side: int) -> bytes:
    width, height = sides(window)
    scale = min(1, longest_side / max(width, height))
    rendered = picture.render(window, (max(1, round(width * scale)), max(1, round(height * scale))))
    # A fresh image carries none of the upload's metadata.
    clean = Image.frombytes("RGB", rendered.size, rendered.tobytes())
    file = io.BytesIO()
    clean.save(file, "JPEG", quality=92, subsampling=0)
    return file.getvalue()
