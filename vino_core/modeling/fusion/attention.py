"""Fusion: the image's patches are compared with each class's prompt, and each prompt attends to the image."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.tensors import Tensors
from vino_core.modeling.compiled import Classes
from vino_core.modeling.fusion.spaces import Regions, Vectors, Whitened, joined, similarity

MAPS = 6
SHARPNESS = 12


@dataclass(frozen=True, eq=False)
class Fused(Tensors):
    """Each class, as each window shows it."""

    maps: Tensor  # B, C, MAPS, rows, columns; the mean, discriminant, context, colour, and the two slopes
    prompts: Vectors  # B, C; how its likeliest objects look here
    seen_sizes: Tensor  # B, C; and their log size
    shapes: Tensor  # B, C, 5; the examples', with the size as it would be in this window
    best: Tensor  # B, C, 4; the best proposal's similarity, and the best cosine in each space
    levels: Tensor  # B, C, 3; the mean and spread of the proposals' similarities, and the best patch's


def fuse(image: Whitened, proposals: Regions, classes: Classes) -> Fused:
    matched = (classes.templates.flatten(0, 1) @ joined(image.patches).mT).unflatten(1, classes.templates.shape[:2])
    colour = classes.means.colour @ image.colours.sqrt().mT / 2
    maps = torch.cat([matched[:, :, :3], colour[:, :, None], matched[:, :, 3:]], 2)

    cosines = classes.means.cosines(proposals.vectors)  # B, C, P, 3
    scores = similarity(cosines)
    attention = (SHARPNESS * scores).softmax(2)
    seen_sizes = (attention @ proposals.shapes[..., :1])[..., 0]
    # Crops have no size, so a class of crops takes that of its best matches.
    sizes = torch.where(classes.cropped > 0.999, seen_sizes, classes.shapes[:, 0] - image.batch.scale.log()[:, None])
    return Fused(
        maps.unflatten(3, image.batch.grid),
        proposals.vectors.map(lambda vectors: normalize(attention @ vectors, dim=-1)),
        seen_sizes,
        torch.cat([sizes[..., None], classes.shapes[:, 1:].expand(len(sizes), -1, -1)], 2),
        torch.cat([scores[..., None], cosines], 3).amax(2),
        torch.stack([scores.mean(2), scores.std(2), maps[:, :, 0].amax(2)], 2),
    )
