import pytest
import torch

from vino_core.data.tensors import shifted
from vino_core.modeling.features import Features
from vino_core.modeling.fusion.fit import box_fits
from vino_core.modeling.fusion.kinship import kinship
from vino_core.modeling.fusion.selection import MIN_QUERIES, select_queries
from vino_core.modeling.habits import habits_of, likely_offsets
from vino_core.modeling.heads.views import Views
from vino_core.modeling.prompt_encoder import Prompts
from vino_core.modeling.whitening import Moments, Whitening, variation_of

BOX = torch.tensor([[0.25, 0.25, 0.75, 0.5]])
OUTWARDS = torch.tensor([-1.0, -1, 1, 1])


def learned_margin(margins, crops=0):
    """How far out a class's boxes go, after examples that were drawn with these margins."""
    habits = habits_of(shifted(BOX, torch.tensor(margins)[:, None] * OUTWARDS), BOX)
    count, nothing = len(margins) + crops, torch.zeros(1, 0)
    mean = Prompts(*[nothing] * 5, habits.sum(0, keepdim=True) / count, nothing, torch.tensor([[crops / count]]))
    return float(likely_offsets(mean, torch.tensor([float(count)]))[0] @ OUTWARDS / 4)


def test_a_habit_counts_as_far_as_the_examples_agree():
    one, five, scattered = (learned_margin(m) for m in ([0.1], [0.1] * 5, [0.3, -0.2, 0.3, -0.2, 0.3]))
    assert 0 < scattered < one < five < 0.1
    assert learned_margin([-0.1] * 5) == pytest.approx(-five, abs=1e-4)


def test_crops_neither_have_a_habit_nor_dilute_one():
    assert learned_margin([], crops=3) == 0
    assert learned_margin([0.1] * 5, crops=20) == pytest.approx(learned_margin([0.1] * 5), abs=1e-4)


def test_box_fits_are_means_of_the_maps():
    maps = torch.rand(2, 6, 8, 12, generator=torch.Generator().manual_seed(0))
    fits, under = box_fits(BOX, maps, BOX.expand(2, 4))[:, 0], maps[:, :, 2:4, 3:9]
    assert torch.allclose(fits[:, :3], under[:, [0, 2, 3]].mean((2, 3)), atol=1e-4)
    assert torch.allclose(fits[:, -2], (under[:, 4, :, 3:] - under[:, 4, :, :3]).mean((1, 2)), atol=1e-4)
    assert torch.allclose(fits[:, -1], (under[:, 5, 1] - under[:, 5, 0]).mean(1), atol=1e-4)


def random_features():
    torch.manual_seed(0)
    corners = torch.rand(40, 2) * 0.6
    boxes = torch.cat([corners, corners + 0.1 + 0.3 * torch.rand(40, 2)], 1)
    pixels = torch.randint(256, (64, 96, 3), dtype=torch.uint8)
    return Features(pixels, boxes, torch.randn(40, 8), torch.ones(40, 2), torch.randn(3, 8, 12, 16))


def test_a_mirrored_view_is_the_view_of_the_mirrored_window():
    def mirror(boxes):
        return torch.stack([1 - boxes[:, 2], boxes[:, 1], 1 - boxes[:, 0], boxes[:, 3]], 1)

    seen, maps, facts = random_features(), torch.rand(5, 6, 8, 12), torch.rand(5, 4)
    other = Features(seen.pixels.flip(1), mirror(seen.boxes), seen.embeddings, seen.calibration, seen.patches.flip(2))
    other_maps = maps.flip(-1) * torch.tensor([1, 1, 1, 1, -1, 1])[:, None, None]
    turned = Views.cut(seen, seen.boxes[:5], 1.5, maps, facts).mirrored(0)
    direct = Views.cut(other, other.boxes[:5], 1.5, other_maps, facts)
    for name in ("pixels", "hints", "votes", "priors"):
        assert torch.allclose(getattr(turned, name), getattr(direct, name), atol=1e-3), name


def test_boxes_on_one_object_do_not_speak_for_each_other():
    features, boxes = random_features(), torch.cat([BOX, BOX + 0.01, BOX + torch.tensor([0, 0.4, 0, 0.4])])

    def of_first(*scores):
        return kinship(features, boxes, torch.tensor([scores]))[0, 0]

    assert torch.allclose(of_first(0.5, 0.1, 0), of_first(0.5, 0.9, 0))
    assert not torch.allclose(of_first(0.5, 0.1, 0), of_first(0.5, 0.1, 0.9))


def test_a_faint_query_is_dropped_only_beside_a_bright_one():
    row = torch.tensor([[3.0 * step, 0, 3 * step + 2, 2] for step in range(MIN_QUERIES + 1)])
    boxes = torch.cat([row, row[:1] + 0.4])
    kept = select_queries(boxes, torch.tensor([0.9] * MIN_QUERIES + [0.05, 0.06]))
    assert sorted(kept.tolist()) == list(range(MIN_QUERIES + 1))


def test_whitening_plays_down_what_varies_within_a_kind_and_not_what_tells_kinds_apart():
    features, (pose, kind) = random_features(), torch.eye(16)[:2]
    kinds = [(torch.randn(50, 3, 1) * pose + 9 * number * kind + 0.1 * torch.randn(50, 3, 16)) for number in range(3)]
    whitening = Whitening.of(Moments.of(features), variation_of(kinds))
    of_pose, of_kind = whitening.directions(torch.stack([pose, kind])).norm(dim=-1).T
    assert (of_pose < 0.4 * of_kind).all()
