"""The objects that an episode asks for, and which queries count for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from vino_core.data.tensors import Tensors, areas, intersection, iou
from vino_core.modeling.heads.views import visible
from vino_core.training.scenes import Scene


@dataclass(frozen=True, eq=False)
class Targets(Tensors):
    """The objects of a bank's classes in a scene."""

    scene: Tensor
    objects: Tensor  # N; indices into the scene's truth
    classes: Tensor  # N


@dataclass(frozen=True, eq=False)
class Objects(Tensors):
    """An episode's targets, with one more that matches nothing so that there is always a best one."""

    boxes: Tensor
    classes: Tensor
    ignored: Tensor
    masks: Tensor


def objects_of(targets: Targets, scenes: Sequence[Scene], device: torch.device, masked: bool = False) -> Objects:
    scene = scenes[int(targets.scene)]
    truth = scene.truth[targets.objects]
    masks = truth.masks if masked else truth.masks[:, :0]
    nothing = Objects(
        torch.tensor([[-2.0, -2, -1, -1]]),
        torch.tensor([0]),
        torch.tensor([False]),
        masks.new_zeros(1, *masks.shape[1:]),
    )
    return Objects.join([Objects(truth.boxes, targets.classes, truth.ignored, masks), nothing]).to(device)


def reach(boxes: Tensor, objects: Objects, rows: int, columns: int) -> Tensor:
    """Queries x objects: the overlap from which the region head has to work."""
    return iou(visible(boxes, rows, columns)[:, None], visible(objects.boxes, rows, columns)) * ~objects.ignored


def in_ignored(boxes: Tensor, objects: Objects) -> Tensor:
    return (intersection(boxes[:, None], objects.boxes) > 0.5 * areas(boxes)[:, None]) & objects.ignored


def crowd_weight(objects: Objects) -> float:
    """A crowded scene counts for more than a sparse one, but not in proportion."""
    return float((len(objects.boxes) + 3) ** -0.5)
