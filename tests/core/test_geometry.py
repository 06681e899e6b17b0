import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask
from torchvision.ops import box_iou

from vino_core.data.boxes import checked_box, relative_to, sides
from vino_core.data.masks import Mask
from vino_core.data.tensors import iou, offsets, shifted
from vino_core.data.tiling import OVERLAP, tile_grid, tile_holding
from vino_core.errors import InputError
from vino_core.inference import zoom
from vino_core.inference.candidates import Candidates
from vino_core.inference.merging import merged, placed

lengths, shares = st.integers(2, 9000), st.floats(0, 1)
boxes = st.tuples(shares, shares, st.floats(0.01, 1), st.floats(0.01, 1)).map(
    lambda b: (*b[:2], b[0] + b[2], b[1] + b[3])
)


def holds(outer, inner):
    return all(outer[i] <= inner[i] + 1e-6 and outer[i + 2] >= inner[i + 2] - 1e-6 for i in (0, 1))


@given(st.lists(st.floats() | st.floats(-20, 120), min_size=4, max_size=4))
def test_a_box_is_either_refused_or_sound(box):
    try:
        sound = checked_box(box, 100, 80)
    except InputError as error:
        assert "[x1, y1, x2, y2]" in str(error)
    else:
        assert holds((0, 0, 100, 80), sound) and min(sides(sound)) >= 1


@given(boxes, boxes)
def test_box_arithmetic(a, b):
    a, b = torch.tensor([a]), torch.tensor([b])
    assert iou(a, b).item() == pytest.approx(box_iou(a, b).item(), abs=1e-4)
    assert torch.allclose(shifted(b, offsets(a, b)), a, atol=1e-4)


@given(lengths, lengths, st.sampled_from(zoom.TILE_COUNTS), shares, shares)
def test_an_object_no_larger_than_the_overlap_lies_whole_in_some_tile(width, height, count, x, y):
    area = (0, 0, width, height)
    tiles = tile_grid(area, count)
    across, down = (OVERLAP * side for side in sides(tiles[0]))
    box = (left := x * (width - across), top := y * (height - down), left + across, top + down)
    assert len(tiles) <= count and all(holds(area, tile) for tile in tiles)
    assert any(holds(tile, box) for tile in tiles) and holds(tile_holding(box, area, count), box)


@given(lengths, lengths, st.floats(1e-4, 1))
def test_zoom_is_bounded_and_grows_with_quality(width, height, size):
    fast, auto, best = (
        len(zoom.tile_passes((0, 0, width, height), zoom.Sizes(size, size), quality))
        for quality in ("fast", "auto", "best")
    )
    assert 0 == fast <= auto <= best <= 180


def seen_through(where, objects):
    """What a perfect model would report: the visible part of each object."""
    visible = torch.tensor([relative_to(box, where.box) for box in objects]).clamp(0, 1)
    visible = visible[(visible[:, 2:] > visible[:, :2]).all(1)]
    if where.flipped:
        visible = torch.stack([1 - visible[:, 2], visible[:, 1], 1 - visible[:, 0], visible[:, 3]], 1)
    count = len(visible)
    return Candidates(visible, torch.full((count,), 0.8), torch.zeros(count).long(), torch.zeros(count, 2, 2), visible)


@given(st.sampled_from([(6000, 4000), (4000, 300), (300, 4000)]), st.sampled_from([4, 12, 42]), st.integers(0, 50))
def test_objects_on_seams_come_out_once_and_in_place(size, count, shift):
    area, (width, height) = (0, 0, *size), size
    objects = [
        (x, y, x + 20, y + 20)
        for x in range(shift, width - 20, width // 23)
        for y in range(shift, height - 20, height // 7)
    ]
    passes = [zoom.Pass(area), zoom.Pass(area, flipped=True), *map(zoom.Pass, tile_grid(area, count))]
    found = merged([(where, placed(seen_through(where, objects), where, area)) for where in passes], area)
    assert len(found.boxes) == len(objects)
    assert box_iou(torch.tensor(objects).float(), found.boxes).amax(1).min() > 0.95
    assert found.scores.tolist() == pytest.approx([0.8] * len(objects))


@given(arrays(bool, (6, 5)), st.integers(0, 3), st.sampled_from([(0, 6), (0, 9), (3, 9)]))
def test_run_lengths_are_pycocotools_own(patch, left, top_and_height):
    top, height = top_and_height
    box = (left, top, left + 5, top + 6)
    mask = Mask(np.where(patch, 1, -1).astype(np.float32), box, box, 8, height)
    assert (mask.array()[top : top + 6, left : left + 5] == patch).all() and mask.array().sum() == patch.sum()
    assert mask.rle()["counts"] == coco_mask.encode(np.asfortranarray(mask.array(), np.uint8))["counts"].decode()
    assert len(mask.outline()) >= 3
