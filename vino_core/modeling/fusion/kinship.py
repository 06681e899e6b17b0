"""What the other finds in a window say of each one: objects of a kind look more alike there than across images."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.tensors import areas, intersection, iou
from vino_core.modeling.encoders.regions import pooling_weights
from vino_core.modeling.features import Features
from vino_core.modeling.prompt_encoder import log_shapes, unit_embeddings

KINSHIPS = 13


def kinship(features: Features, boxes: Tensor, scores: Tensor) -> Tensor:
    """C x Q x KINSHIPS, from Q boxes and their C x Q scores. Boxes on one object do not speak for each other."""
    _, rows, columns, _ = features.patches.shape
    patches, embeddings = features.patches[-1].flatten(0, 1), unit_embeddings(features)
    looks = (
        pooling_weights(boxes, rows, columns) @ (patches - patches.mean(0)),
        (embeddings - embeddings.mean(0))[iou(boxes[:, None], features.boxes).argmax(1)],
    )
    area, shared = areas(boxes), intersection(boxes[:, None], boxes)
    apart = shared < 0.3 * torch.minimum(area[:, None], area)
    # The boxes on one object share one say.
    say = scores**2 / (shared > 0.35 * (area[:, None] + area)).sum(1).clamp(min=1)
    total = say @ apart.float()

    def over_others(values: Tensor) -> Tensor:
        return say @ (values * apart) / (total + 0.01)

    found = [(total + 0.01).log() / 2]
    for look in looks:
        cosines = (unit := normalize(look, dim=1)) @ unit.T
        nearness = (10 * (cosines - 1)).exp() * apart
        mass, alike = nearness.sum(0) + 1e-3, over_others(cosines)
        usual = (say * alike).sum(1, keepdim=True) / (say.sum(1, keepdim=True) + 0.01)
        found += [3 * alike, 5 * (alike - usual), 5 * scores @ nearness / mass, mass.log() / 2 + 1]
    for shape in log_shapes(boxes, 1).T:
        gaps = (shape - shape[:, None]).clamp(-2, 2)
        found += [2 * over_others(gaps), 2 * over_others(gaps.abs())]
    return torch.stack(torch.broadcast_tensors(*found), -1)
