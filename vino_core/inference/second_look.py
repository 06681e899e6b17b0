"""CLIP's second look at the detections in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.ops import nms

from vino_core.bank.prepared import CLOSE, PreparedBank
from vino_core.data.images import Picture, load_picture
from vino_core.data.tensors import iou
from vino_core.inference.candidates import Candidates
from vino_core.modeling.encoders.clip import clip_crop
from vino_core.modeling.fusion.spaces import Vectors
from vino_core.modeling.whitening import Whitening
from vino_core.runtime.jobs import Job

SHARPNESS = 4.0
EVEN_WEIGHT = 0.3
"""CLIP's weight when it tells a bank's examples apart just as well as the backbones do."""
MAX_CLASSES = 12
BATCH = 8


class SecondLook:
    def __init__(self, encode: Callable[[Sequence[Image.Image]], Tensor]) -> None:
        self.encode = encode
        self._example = lru_cache(4096)(lambda crop: encode([load_picture(crop).pixels])[0])

    def __call__(
        self, found: Candidates, picture: Picture, bank: PreparedBank, prior: Whitening, budget: int
    ) -> Job[Candidates]:
        """Move score between the classes that contend for a box, as far as CLIP has earned it on this bank."""
        objects = nms(found.boxes, found.scores, 0.6)[: 10 * budget]
        contends = (iou(found.boxes[objects, None], found.boxes) > 0.6) & (found.scores > 0.02)
        contends &= torch.isin(found.classes, found.classes.new_tensor(bank.label_ids))
        rivals = contends & (found.classes != found.classes[objects, None])
        doubt = (rivals * found.scores).amax(1) * found.scores[objects] if len(objects) else found.scores
        doubtful = doubt.topk(min(budget, int((doubt > 0.004).sum()))).indices
        if not len(doubtful):
            return found
        objects, contends = objects[doubtful], contends[doubtful]
        involved = contends.any(0).nonzero()[:, 0]
        labels = list(dict.fromkeys(found.classes[involved[found.scores[involved].argsort(descending=True)]].tolist()))
        labels = labels[:MAX_CLASSES]

        examples = []
        for label in labels:
            examples.append(torch.stack([self._example(crop) for crop in bank.positives(label).crops]))
            yield []
        centre = torch.cat(examples).mean(0)
        examples = [normalize(vectors - centre, dim=1) for vectors in examples]
        reliability, own = _reliability(examples), _reliability([_slot_vectors(bank, label, prior) for label in labels])
        weight = reliability * min(max(EVEN_WEIGHT + 3 * (reliability - own), 0), 1)
        if weight == 0:
            return found
        seen = []
        for boxes in found.boxes[objects].split(BATCH):
            seen.append(self.encode([clip_crop(picture, box) for box in boxes.tolist()]))
            yield []
        means = normalize(torch.stack([vectors.mean(0) for vectors in examples]), dim=1)
        liking = (SHARPNESS * weight * normalize(torch.cat(seen) - centre, dim=1) @ means.T).exp()  # objects, labels

        of_label = (found.classes == found.classes.new_tensor(labels)[:, None]).float()
        contends &= of_label.any(0)
        liking, held = liking @ of_label, contends * found.scores
        factors = liking * held.sum(1, keepdim=True) / (liking * held).sum(1, keepdim=True).clamp(min=1e-9)
        factor = torch.where(contends.any(0), (factors * contends).sum(0) / contends.sum(0).clamp(min=1), 1)
        return replace(found, scores=(found.scores * factor).clamp(max=float(found.scores.max())))


def _slot_vectors(bank: PreparedBank, label: int, prior: Whitening) -> Tensor:
    slots = Vectors.of(bank.prompts(bank.positives(label).at(CLOSE).vectors), bank.whitenings[CLOSE] or prior)
    return normalize(torch.cat([1.75 * slots.matcher, slots.proposer], 1), dim=1)


def _reliability(examples: list[Tensor]) -> float:
    """0 to 1: how far above chance these vectors tell each example's class, leaving that example out."""
    vectors, sums = torch.cat(examples), torch.stack([item.sum(0) for item in examples])
    counts = vectors.new_tensor([len(item) for item in examples]).long()
    own = torch.repeat_interleave(counts)
    testable = counts[own] > 1
    if len(examples) < 2 or not testable.any():
        return 0.5
    cosines = vectors @ normalize(sums, dim=1).T
    cosines[torch.arange(len(own), device=own.device), own] = (vectors * normalize(sums[own] - vectors, dim=1)).sum(1)
    accuracy, chance = float((cosines.argmax(1) == own)[testable].float().mean()), 1 / len(examples)
    return max(accuracy - chance, 0) / (1 - chance)
