"""Where an example was marked, in a form by which the same image is known again however it was saved."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vino_core.data.boxes import Box, placed_in, sides
from vino_core.data.images import Picture

SIDE = 8
LEAST_SHARE = 0.03
"""Of the image's side. A smaller part would look different in a smaller copy."""
SAME_LOOK = 3
"""The mean difference, in levels of 255, that saving or resizing a picture stays under."""

Look = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Place:
    scene: str
    box: Box
    """0..1 of the scene."""
    pixels: float
    """The object's side in the upload."""
    looks: Look
    """Of the whole scene and of the box, stacked."""


def look_of(picture: Picture, box: Box = (0, 0, 1, 1)) -> Look:
    x, y = (max(LEAST_SHARE - side, 0) / 2 for side in sides(box))
    wide = box[0] - x, box[1] - y, box[2] + x, box[3] + y
    return np.asarray(picture.render(placed_in(wide, picture.box), (SIDE, SIDE))).ravel()


def look_alike(looks: Look, look: Look) -> NDArray[np.bool_]:
    alike: NDArray[np.bool_] = np.abs(looks.astype(np.int16) - look).mean(-1) < SAME_LOOK
    return alike
