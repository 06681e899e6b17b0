from dataclasses import replace

import pytest
import torch

from tests.support.random_windows import random_batch
from vino_core.data.tensors import shifted
from vino_core.modeling.box_bias import biases_of, likely_offsets
from vino_core.modeling.config import BiasPrior, NetworkConfig
from vino_core.modeling.fusion.box_fit import box_fits
from vino_core.modeling.fusion.queries import Queries, select
from vino_core.modeling.fusion.spaces import Details
from vino_core.modeling.heads.views import Views
from vino_core.modeling.prompt_encoder import Prompts
from vino_core.modeling.whitening import Moments, Whitening, variation_of

BOX = torch.tensor([[0.25, 0.25, 0.75, 0.5]])
OUTWARDS = torch.tensor([-1.0, -1, 1, 1])


def learned_margin(margins, crops=0):
    """How far out a class's boxes go, after examples that were drawn with these margins."""
    biases = biases_of(shifted(BOX, torch.tensor(margins)[:, None] * OUTWARDS), BOX, BiasPrior())
    count, nothing = len(margins) + crops, torch.zeros(1, 0)
    mean = Prompts(*[nothing] * 5, biases.sum(0, keepdim=True) / count, nothing, torch.tensor([[crops / count]]))
    return float(likely_offsets(mean, torch.tensor([float(count)]), BiasPrior())[0] @ OUTWARDS / 4)


def test_a_bias_counts_as_far_as_the_examples_agree():
    one, five, scattered = (learned_margin(m) for m in ([0.1], [0.1] * 5, [0.3, -0.2, 0.3, -0.2, 0.3]))
    assert 0 < scattered < one < five < 0.1
    assert learned_margin([-0.1] * 5) == pytest.approx(-five, abs=1e-4)


def test_crops_neither_have_a_bias_nor_dilute_one():
    assert learned_margin([], crops=3) == 0
    assert learned_margin([0.1] * 5, crops=20) == pytest.approx(learned_margin([0.1] * 5), abs=1e-4)


def test_box_fits_are_means_of_the_maps():
    maps = torch.rand(2, 6, 8, 12, generator=torch.Generator().manual_seed(0))
    fits, under = box_fits(BOX[None], torch.tensor([[[1, 0]]]), maps[None])[0, 0], maps[[1, 0], :, 2:4, 3:9]
    assert torch.allclose(fits[:, :3], under[:, [0, 2, 3]].mean((2, 3)), atol=1e-4)
    assert torch.allclose(fits[:, -2], (under[:, 4, :, 3:] - under[:, 4, :, :3]).mean((1, 2)), atol=1e-4)
    assert torch.allclose(fits[:, -1], (under[:, 5, 1] - under[:, 5, 0]).mean(1), atol=1e-4)


def test_a_mirrored_view_is_the_view_of_the_mirrored_window():
    seen, maps, shapes = random_batch(1), torch.rand(1, 5, 6, 8, 12), torch.rand(1, 5, 4)
    boxes = torch.tensor([1, 0, 1, 0]) + seen.boxes[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
    other = replace(seen, pixels=seen.pixels.flip(2), boxes=boxes, patches=seen.patches.flip(3))
    other_maps = maps.flip(-1) * torch.tensor([1, 1, 1, 1, -1, 1])[:, None, None]
    turned = Views.cut(seen, seen.boxes[:, :5], maps, shapes).mirrored(0)
    direct = Views.cut(other, boxes[:, :5], other_maps, shapes)
    for name in ("pixels", "hints", "votes", "priors"):
        assert torch.allclose(getattr(turned, name), getattr(direct, name), atol=1e-3), name


def test_a_layout_is_known_again_when_turned_or_mirrored():
    torch.manual_seed(0)
    texture, (context, across, down) = torch.randn(3, 64), torch.randn(3, 64)
    layouts = [[context, across, down], [context, down, -across], [context, -across, down]]
    details = Details.unit(texture, torch.stack([torch.stack(layout) for layout in layouts]))
    as_it_is, in_a_mirror, at_any_turn, _ = (details.cosines(details)[0, :, 2:] > 0.99).T.tolist()
    assert (as_it_is, in_a_mirror, at_any_turn) == ([True, False, False], [False, False, True], [True, True, False])


def test_a_faint_query_is_dropped_only_beside_a_bright_one_and_a_duplicate_always():
    row = torch.tensor([[3.0 * step, 0, 3 * step + 2, 2] for step in range(20)])
    boxes, scores = torch.cat([row, row[:1] + 0.4, row[:1] + 0.01]), torch.tensor([0.9] * 19 + [0.05, 0.06, 0.8])
    queries = Queries(boxes, torch.zeros(22, 1).long(), scores.logit()[:, None], torch.zeros(22, 1))
    selected, wanted = select(queries[None], NetworkConfig(), 22)
    assert sorted(selected.boxes[wanted].tolist()) == row.tolist()


def test_whitening_plays_down_what_varies_within_a_kind_and_not_what_tells_kinds_apart():
    features, (pose, kind) = random_batch(1)[0], torch.eye(16)[:2]
    kinds = [(torch.randn(50, 3, 1) * pose + 9 * number * kind + 0.1 * torch.randn(50, 3, 16)) for number in range(3)]
    whitening = Whitening.of(Moments.of(features), variation_of(kinds))
    of_pose, of_kind = (torch.stack([pose, kind]) @ whitening.patch_matrix).norm(dim=-1).T
    assert (of_pose < 0.4 * of_kind).all()
