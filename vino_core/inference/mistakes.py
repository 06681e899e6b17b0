"""A detection that was marked as wrong never comes back in that image, whatever the networks make of it."""

import numpy as np
import torch

from vino_core.bank.places import look_alike, look_of
from vino_core.bank.prepared import PreparedBank
from vino_core.data.images import Picture
from vino_core.data.tensors import iou
from vino_core.inference.candidates import Candidates

SAME_DETECTION = 0.6


def without_mistakes(found: Candidates, picture: Picture, bank: PreparedBank) -> Candidates:
    """A box stays if it fits an example that was marked there better than it fits the mistake."""
    if not bank.mistakes:
        return found
    boxes, kept = found.boxes / found.boxes.new_tensor(picture.box[2:] * 2), torch.ones_like(found.scores).bool()
    scenes = look_alike(np.stack([place.looks[0] for _, place in bank.mistakes]), look_of(picture))
    for label, place in (bank.mistakes[index] for index in np.flatnonzero(scenes)):
        if not look_alike(place.looks[1], look_of(picture, place.box)):
            continue
        labels = [own for own in bank.label_ids if label in (None, own)]
        right = [p.box for own in labels for p in bank.positives(own).places if p.scene == place.scene]
        overlap, nearest = iou(boxes[:, None], boxes.new_tensor([place.box, *right])).max(1)
        wrong = (overlap > SAME_DETECTION) & (nearest == 0)
        kept &= ~(wrong if label is None else wrong & (found.classes == label))
    return found[kept]
