"""An object's mask, held as a small patch so that its cost does not grow with the image."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np
import shapely
from contourpy import contour_generator
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as coco_mask

from vino_core.data.boxes import Box

Polygon = list[tuple[float, float]]


class Rle(TypedDict):
    size: list[int]
    counts: str


class Measures(NamedTuple):
    """In pixels. All but the area are of the tightest rotated rectangle."""

    area: int
    length: float
    width: float
    angle: float
    """Of the length, in degrees anticlockwise from the horizontal as the image is seen: over -90, and up to 90."""


@dataclass(frozen=True, eq=False)
class Mask:
    logits: NDArray[np.float32]
    """Positive inside the object; stretched over `frame`."""
    frame: Box
    box: Box
    """The detection's box, inside `frame`. The mask is cut to it."""
    width: int
    height: int
    """Of the whole image."""

    @property
    def pixel_box(self) -> tuple[int, int, int, int]:
        """The box in whole pixels, at least one each way."""
        left, top = min(round(self.box[0]), self.width - 1), min(round(self.box[1]), self.height - 1)
        return left, top, max(round(self.box[2]), left + 1), max(round(self.box[3]), top + 1)

    def patch(self) -> tuple[int, int, NDArray[np.bool_]]:
        """The left and top of the box's pixels, and the mask over them."""
        left, top, right, bottom = self.pixel_box
        rows, columns = self.logits.shape
        x, y = columns / (self.frame[2] - self.frame[0]), rows / (self.frame[3] - self.frame[1])
        source = (
            min(max((left - self.frame[0]) * x, 0), math.nextafter(columns, 0)),
            min(max((top - self.frame[1]) * y, 0), math.nextafter(rows, 0)),
            min((right - self.frame[0]) * x, columns),
            min((bottom - self.frame[1]) * y, rows),
        )
        stretched = Image.fromarray(self.logits).resize((right - left, bottom - top), Image.Resampling.BILINEAR, source)
        return left, top, np.asarray(stretched) > 0

    def array(self) -> NDArray[np.bool_]:
        """Height x width, true on the object."""
        left, top, patch = self.patch()
        whole = np.zeros((self.height, self.width), bool)
        whole[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
        return whole

    def outline(self) -> Polygon:
        left, top, patch = self.patch()
        return outline(patch, left, top, self.box)

    def measures(self) -> Measures:
        """Of all its pieces together."""
        *_, patch = self.patch()
        if not patch.any():
            return Measures(0, 0.0, 0.0, 0.0)
        rectangle = shapely.oriented_envelope(shapely.linestrings(np.concatenate(_rings(patch))))
        short, long = sorted(np.diff(shapely.get_coordinates(rectangle)[:3], axis=0).tolist(), key=np.linalg.norm)
        angle = 90 - round(90 + math.degrees(math.atan2(long[1], long[0])), 1) % 180
        return Measures(int(patch.sum()), round(math.hypot(*long), 2), round(math.hypot(*short), 2), round(angle, 1))

    def rle(self) -> Rle:
        """COCO's compressed run lengths."""
        left, top, patch = self.patch()
        padded = np.pad(patch.T, ((0, 0), (1, 1)))
        columns, rows = np.nonzero(padded[:, 1:] != padded[:, :-1])
        changes, times = np.unique((columns + left) * self.height + rows + top, return_counts=True)
        # A run that leaves one column at the bottom and enters the next at the top is a single run.
        runs = np.diff([0, *changes[times == 1], self.width * self.height]).tolist()
        size = [self.height, self.width]
        packed = coco_mask.frPyObjects({"size": size, "counts": runs if runs[-1] else runs[:-1]}, *size)
        return {"size": size, "counts": packed["counts"].decode()}


def _rings(patch: NDArray[np.bool_]) -> list[NDArray[np.float64]]:
    """The closed lines round a mask's pieces and holes, as x and y in the patch with a pixel added on each side."""
    return list(
        map(np.asarray, contour_generator(z=np.pad(patch, 1).astype(np.float32), line_type="Separate").lines(0.5))
    )


def outline(patch: NDArray[np.bool_], left: int, top: int, box: Box) -> Polygon:
    """The largest piece of a mask as one polygon. An empty mask gives its box, since readers drop an empty polygon."""
    if not (rings := _rings(patch)):
        return [(box[0], box[1]), (box[2], box[1]), (box[2], box[3]), (box[0], box[3])]
    ring = max(rings, key=lambda points: np.ptp(points, axis=0).prod())[:-1]
    before, after = ring - np.roll(ring, 1, 0), np.roll(ring, -1, 0) - ring
    corners = ring[before[:, 0] * after[:, 1] != before[:, 1] * after[:, 0]]
    return [(x + left - 0.5, y + top - 0.5) for x, y in corners[:: math.ceil(len(corners) / 200)].tolist()]
