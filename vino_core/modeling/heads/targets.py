"""What the region head should make of its views, for training it and for fitting it to a bank."""

from dataclasses import dataclass, replace

from torch import Tensor
from torch.nn import functional

from vino_core.data.tensors import Tensors, iou
from vino_core.modeling.fusion.attention import MAPS
from vino_core.modeling.heads.region import Refined
from vino_core.modeling.heads.views import Views
from vino_core.modeling.losses import Losses, box_losses, edge_loss, mask_losses


@dataclass(frozen=True, eq=False)
class RegionTargets(Tensors):
    positions: Tensor  # N, 4; the object's box, 0..1 of the frame
    masks: Tensor  # N, 48, 48
    positive: Tensor  # N
    presumed: Tensor  # N; the quality wanted of a view that is not positive. Zero on known background


def mirrored(views: Views, targets: RegionTargets, axis: int) -> tuple[Views, RegionTargets]:
    positions = targets.positions.clone()
    positions[:, [axis, axis + 2]] = 1 - positions[:, [axis + 2, axis]]
    return views.mirrored(axis), replace(targets, positions=positions, masks=targets.masks.flip(-1 - axis))


def transposed(views: Views, targets: RegionTargets) -> tuple[Views, RegionTargets]:
    order, edges = list(range(views.hints.shape[1])), [1, 0, 3, 2]
    order[MAPS - 2 : MAPS], order[-2:] = [MAPS - 1, MAPS - 2], order[:-3:-1]
    priors = views.priors[:, [0, 1, 2, 3, 4, 6, 5]] * views.priors.new_tensor([1, -1, 1, 1, 1, 1, 1])
    turned = Views(views.frames, views.pixels.mT, views.hints[:, order].mT, views.votes[:, edges], priors)
    return turned, replace(targets, positions=targets.positions[:, edges], masks=targets.masks.mT)


def region_terms(refined: Refined, targets: RegionTargets) -> Losses:
    positions, weights = refined.positions(), targets.positive.float()
    masked = targets.positive & (targets.masks.amax((1, 2)) > 0)
    quality = (
        ((iou(positions.detach(), targets.positions) - 0.3) / 0.7)
        .clamp(min=0)
        .where(targets.positive, targets.presumed)
    )
    return {
        **box_losses(positions, targets.positions, weights),
        "edge": 0.4 * (edge_loss(refined.edges, targets.positions) * weights).sum() / weights.sum().clamp(min=1),
        **mask_losses(refined.masks[masked], targets.masks[masked]),
        "quality": 2 * functional.binary_cross_entropy_with_logits(refined.quality, quality),
    }
