"""What SAM is asked: the finest masks for detections, and the object under a click."""

from collections import defaultdict

import numpy as np
import torch

from vino_core.data.boxes import Box, relative_to, sides, size_of
from vino_core.data.images import Picture
from vino_core.data.masks import Mask
from vino_core.data.tiling import tile_grid
from vino_core.errors import InputError
from vino_core.modeling.encoders.segmenter import SIDE, Segmenter
from vino_core.runtime.jobs import Job

CLEAR_SIZE = 0.1
BATCH = 16


def finest_masks(segmenter: Segmenter, picture: Picture, boxes: list[Box]) -> Job[list[Mask]]:
    """Small objects are segmented in tiles, since SAM's masks are coarse."""
    grids = [tile_grid(picture.box, count) for count in (1, 4, 16)]
    windows = defaultdict(list)
    for index, box in enumerate(boxes):
        holders = [tile for grid in grids for tile in grid if _holds(tile, box)] or [picture.box]
        windows[next((tile for tile in holders if size_of(box) > CLEAR_SIZE * size_of(tile)), holders[-1])].append(
            index
        )
    masks = {}
    for window, indices in windows.items():
        embedding = segmenter.embed(picture.render(window, (SIDE, SIDE)))
        for start in range(0, len(indices), BATCH):
            yield []
            batch = indices[start : start + BATCH]
            logits = segmenter.masks_in(
                embedding, torch.tensor([relative_to(boxes[i], window) for i in batch], device=segmenter.device)
            )
            for index, patch in zip(batch, logits.cpu().numpy(), strict=True):
                masks[index] = Mask(patch, window, boxes[index], picture.width, picture.height)
    return [masks[index] for index in range(len(boxes))]


def box_under(segmenter: Segmenter, picture: Picture, point: tuple[float, float]) -> Job[Box]:
    """A small object is looked at again from closer."""
    x, y = point
    if not (0 <= x <= picture.width and 0 <= y <= picture.height):
        raise InputError(
            f"point {list(point)} lies outside the {picture.width}x{picture.height} image; expected [x, y] in pixels"
        )
    box = _box_in(segmenter, picture, picture.box, point)
    reach = max(2 * max(sides(box)), size_of(picture.box) / 16, 16)
    if reach < size_of(picture.box) / 3:
        yield []
        window = max(x - reach, 0), max(y - reach, 0), min(x + reach, picture.width), min(y + reach, picture.height)
        box = _box_in(segmenter, picture, window, point)
    if min(sides(box)) < 1:
        raise InputError(f"no object was found at point {list(point)}; draw a box instead")
    return box


def _box_in(segmenter: Segmenter, picture: Picture, window: Box, point: tuple[float, float]) -> Box:
    from scipy.ndimage import find_objects, label

    x, y, *_ = relative_to((*point, *point), window)
    inside = (segmenter.mask_at(segmenter.embed(picture.render(window, (SIDE, SIDE))), (x, y)) > 0).cpu().numpy()
    pieces, count = label(inside)
    if not count:
        return *point, *point
    side = len(inside)
    piece = pieces[min(int(y * side), side - 1), min(int(x * side), side - 1)] or np.bincount(pieces[inside]).argmax()
    (rows, columns), (width, height) = find_objects(pieces)[piece - 1], sides(window)
    left, right = (window[0] + edge * width / side for edge in (columns.start, columns.stop))
    top, bottom = (window[1] + edge * height / side for edge in (rows.start, rows.stop))
    return left, top, right, bottom


def _holds(tile: Box, box: Box) -> bool:
    return tile[0] <= box[0] and tile[1] <= box[1] and tile[2] >= box[2] and tile[3] >= box[3]
