"""How well each query matches each class.

The trained parts see only these similarities, never a raw feature, which lets them carry over to new domains.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from vino_core.data.tensors import Tensors
from vino_core.modeling.classes import Classes
from vino_core.modeling.fusion.fit import FITS, box_fits
from vino_core.modeling.fusion.peaks import peak_queries
from vino_core.modeling.fusion.spaces import Vectors, Whitened, blend, similarity
from vino_core.modeling.prompt_encoder import Prompts, log_shapes, unit_embeddings

MAPS = 6
SCALARS = 56 + FITS
FUSED = slice(1, 5)
"""The scalars that come from cross-attention."""
NEAREST_SLOTS, NEGATIVE_LEADS = slice(15, 18), slice(20, 23)
"""In each space, the cosine to the class's nearest slot, and how much nearer a negative is. Zero without negatives."""


@dataclass(frozen=True, eq=False)
class Evidence(Tensors):
    queries: Tensor  # Q, 4; the proposer's boxes, then the peaks
    scalars: Tensor  # C, Q, SCALARS; the first is the frozen similarity
    maps: Tensor  # C, MAPS, rows, columns
    facts: Tensor  # C, 4; log size in this window, log aspect, and their spreads
    aspect: Tensor  # of the window


def gather_evidence(image: Whitened, classes: Classes, aspect: float, scale: float) -> Evidence:
    """`scale` is the window's side over its image's."""
    features, mean = image.features, classes.mean
    slots, centres = Vectors.of(classes.slots, image.whitening), Vectors.of(mean, image.whitening)
    kernel = slots.cosines(slots)
    ridge = _ridge_weights(kernel, classes)
    maps = _similarity_maps(image, mean, centres, torch.einsum("cm,mld->lcd", ridge[0], slots.layers))

    # Cross-attention: each class's prompt attends to the image, and so learns how its objects look in this one.
    attention = (12 * similarity(centres.cosines(image.proposals))).softmax(1)
    fused = image.proposals.map(lambda value: normalize(torch.tensordot(attention, value, 1), dim=-1))
    seen_size = attention @ log_shapes(features.boxes, aspect)[:, 0]
    facts = _class_facts(mean, seen_size, scale)

    size, stretch = facts[:, :1], (facts[:, 1:2] - math.log(aspect)) / 2
    peaks = peak_queries(maps[:, 0] + maps[:, 1], torch.cat([size + stretch, size - stretch], 1).exp())
    peak_vectors, lenders, overlap = image.regions(peaks)
    queries, vectors = torch.cat([features.boxes, peaks]), Vectors.join([image.proposals, peak_vectors])
    proposals = torch.cat([torch.arange(len(features.boxes), device=peaks.device), lenders])

    to_mean, to_slots = centres.cosines(vectors), slots.cosines(vectors)  # 3, C or M, Q
    score, shapes = similarity(to_mean), log_shapes(queries, aspect)
    raw = normalize(mean.embeddings, dim=-1).transpose(0, 1) @ unit_embeddings(features)[proposals].T
    shift, gain = features.calibration[proposals].T
    to_class = torch.cat([score[None], to_mean])
    columns = [
        score,
        *fused.cosines(vectors),
        shapes[:, 0] - seen_size[:, None],
        *to_mean,
        *centres.by_layer(vectors)[[0, -1]],
        *raw,
        *(ridge @ to_slots),
        *_nearest(to_slots, classes),
        *(to_class - to_class.amax(2, keepdim=True)),
        *_margins(to_class),
        (score - score.mean(1, keepdim=True)) / (score.std(1, keepdim=True) + 0.02),
        (raw[0] + shift) * gain,
        shift,
        gain,
        features.embeddings.norm(dim=1).log()[proposals],
        pad(overlap - 2, (len(features.boxes), 0)),
        shapes[:, 0] + math.log(image.rows * image.columns) / 2,
        *shape_gaps(shapes, facts[:, None]).permute(2, 0, 1),
        shapes[:, 1].abs() - mean.shape[:, 4:],
        *facts[:, 2:].T[..., None],
        *_agreement(kernel, classes)[..., None],
        classes.examples.clamp(max=16).log()[:, None],
        mean.boxed,
        mean.cropped,
        score.amax(1, keepdim=True),
        score.new_tensor(math.log(min(len(score), 16))),
        image.patches[-1].norm(dim=-1).mean().log(),
        image.embeddings.norm(dim=-1).log()[proposals],
    ]
    scalars = torch.cat(
        [torch.stack(torch.broadcast_tensors(*columns), -1), box_fits(queries, maps, features.boxes)], -1
    )
    return Evidence(queries, scalars, maps, facts, queries.new_tensor(aspect))


def distance_ratios(scalars: Tensor) -> Tensor:
    """Each query's distance to its nearest negative, over that to its class. 1 without negatives."""
    weights = scalars.new_tensor([0.5, 0.25, 0.25])
    to_class = (1 - scalars[..., NEAREST_SLOTS]) @ weights + 1e-3
    return 1 - scalars[..., NEGATIVE_LEADS] @ weights / to_class


def shape_gaps(shapes: Tensor, facts: Tensor) -> Tensor:
    """... x 4: log size and aspect against the class's, plainly and in units of their spread."""
    gaps = shapes - facts[..., :2]
    return torch.cat([gaps, (gaps.abs() / (facts[..., 2:4] + 0.15)).log1p()], -1)


def _class_facts(mean: Prompts, seen_size: Tensor, scale: float) -> Tensor:
    """Crops have no size, so a class of crops takes that of its best matches in this window."""
    boxes = 1 - mean.cropped[:, 0]
    size, square = mean.shape[:, [0, 2]].T / boxes.clamp(min=1e-3)
    spreads = torch.stack([square - size.square(), mean.shape[:, 3] - mean.shape[:, 1].square()], 1).clamp(min=0).sqrt()
    size = torch.where(boxes > 1e-3, size - math.log(scale), seen_size)
    return torch.cat([size[:, None], mean.shape[:, 1:2], spreads], 1)


def _ridge_weights(kernel: Tensor, classes: Classes) -> Tensor:
    """3 x C x M: kernel ridge regression of each class against all other slots, negatives among them."""
    identity = torch.eye(kernel.shape[1], device=kernel.device)
    ridges = kernel.new_tensor([0.4, 0.4, 0.1])[:, None, None]
    solved: Tensor = torch.linalg.solve_ex(kernel + ridges * identity, (classes.weights > 0).T.float()[None])[0]
    return solved.mT


def _similarity_maps(image: Whitened, mean: Prompts, centres: Vectors, discriminant: Tensor) -> Tensor:
    patches = normalize(image.patches, dim=-1).mT
    layout = normalize(image.whitening.directions(mean.layout[:, 0].transpose(0, 1)), dim=-1)
    slopes = normalize(image.whitening.directions(mean.layout[:, 1:].flatten(0, 1).transpose(0, 1)), dim=-1)
    across, down = blend(slopes @ patches).unflatten(0, (-1, 2)).unbind(1)
    templates = centres.layers.transpose(0, 1), discriminant, layout
    colour = centres.colour @ image.colours.sqrt().T
    maps = [*(blend(template @ patches) for template in templates), colour / 2, across, down]
    return torch.unflatten(torch.stack(maps, 1), 2, (image.rows, image.columns))


def _nearest(to_slots: Tensor, classes: Classes) -> list[Tensor]:
    """Cosines to the class's nearest two slots, and how far its nearest negative beats them."""
    padded = pad(to_slots, (0, 0, 0, 1), value=-1)
    first, second = padded[:, classes.own].topk(2, dim=2).values.unbind(2)
    negative = padded[:, classes.against].amax(2)
    has_negatives = (negative[0] > -1).float()
    second = torch.where(second > -1, second, first)
    return [*first, *second[:2], *((negative - first) * has_negatives), negative[0] * has_negatives, has_negatives]


def _margins(to_class: Tensor) -> Tensor:
    """The lead over the best other class. With no rival the lead is as large as it gets."""
    first, second = pad(to_class, (0, 0, 0, 1), value=-1).topk(2, dim=1).values.split(1, 1)
    return (to_class - torch.where(to_class == first, second, first)).clamp(-0.4, 0.3)


def _agreement(kernel: Tensor, classes: Classes) -> Tensor:
    """2 x C: the mean cosine between a class's different slots."""
    members = (classes.weights > 0).float()
    count = members.sum(1)
    return (((members @ kernel[:2]) * members).sum(2) - count) / (count * (count - 1)).clamp(min=1)
