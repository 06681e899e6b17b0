"""Learning to tell a bank's classes apart from crops."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain, islice, zip_longest
from random import Random

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from vino_core.data.boxes import placed_in
from vino_core.data.images import load_picture
from vino_core.data.tensors import iou
from vino_core.fitting.sample import NO_LABEL
from vino_core.fitting.solving import minimise, training_masks
from vino_core.fitting.study import FOLDS, Study
from vino_core.fitting.windows import NOWHERE
from vino_core.inference.candidates import Candidates
from vino_core.inference.look_alikes import Doubtful, Matcher, read_crops
from vino_core.modeling.close_look import CloseLook
from vino_core.modeling.encoders.clip import clip_crop
from vino_core.modeling.whitening import whitening_matrix
from vino_core.runtime.jobs import Job

CROPS, CROPS_A_CLASS = 1000, 100
TURNS = Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_270
RIDGE = 0.03
LEAST_GAIN = 0.1
"""Of the left-out loss. A close look costs time in every detection, so it has to earn that."""

Crop = tuple[Image.Image, int, int]
"""With its label id and its fold."""


def fit_close_look(
    study: Study, matcher: Matcher, found: list[Candidates]
) -> Job[tuple[CloseLook | None, list[Candidates]]]:
    """A close look, if the classes need one; and what the checked images' left-out candidates are after it."""
    if len(study.bank.label_ids) < 2:
        return None, found
    *by_fold, whole = yield from _classifiers(study, matcher)
    study.progress.advance(0.1)
    looked: dict[int, tuple[Doubtful, CloseLook, Tensor]] = {}
    opinions, classes = [], []
    for index, sheet in enumerate(study.checked):
        look, picture = by_fold[study.folds[sheet.scene]], sheet.decoded(study.pictures)
        doubtful = Doubtful.among(found[index], look.labels, len(sheet.passes))
        if not len(boxes := doubtful.objects.boxes):
            continue
        crops = yield from read_crops(matcher, [clip_crop(picture, box) for box in boxes.tolist()])
        looked[index] = doubtful, look, crops
        truth = boxes.new_tensor([*(placed_in(box, picture.box) for box in sheet.boxes), NOWHERE])
        overlap, nearest = iou(boxes[:, None], truth).max(1)
        labels = look.labels.new_tensor([*sheet.labels, NO_LABEL])[nearest]
        fair = (overlap > 0.5) & ~torch.isin(labels, labels.new_tensor(list(study.bank.without(sheet.scene)[1])))
        opinions.append(look.opinions(crops, doubtful.scores)[fair])
        classes.append(torch.searchsorted(look.labels, labels[fair]))
    if not looked or (trust := (yield from _earned_trust(torch.cat(opinions), torch.cat(classes)))) is None:
        return None, found
    settled = list(found)
    for index, (doubtful, look, crops) in looked.items():
        settled[index] = doubtful.settled(replace(look, trust=trust), crops)
    return replace(whole, trust=trust), settled


def _classifiers(study: Study, matcher: Matcher) -> Job[list[CloseLook]]:
    """One for each fold and one from all, which do not yet know how far to trust the crops."""
    images, ids, in_fold = zip(*(yield from _crops(study)), strict=True)
    crops = yield from read_crops(matcher, images)
    labels, classes, sizes = torch.tensor(ids, device=crops.device).unique(return_inverse=True, return_counts=True)
    centred = (crops - crops.mean(0)).transpose(0, 1)
    whitening = whitening_matrix(centred.mT @ centred / len(crops), 3)
    weights = crops.new_zeros(crops[0].numel(), FOLDS + 1, len(labels))
    look = CloseLook(labels, crops.mean(0), whitening, weights, crops.new_ones(2))
    vectors, balance = look.vectors(crops), sizes[classes] ** -0.5
    masks = training_masks(classes.new_tensor(in_fold)) * (balance / balance.mean())[:, None]
    wanted = one_hot(classes, len(labels))[:, None] * masks[..., None]

    def loss() -> Tensor:
        logits = torch.einsum("nd,dkc->nkc", vectors, weights)
        return torch.sum(RIDGE * weights.square()) - torch.sum(logits.log_softmax(2) * wanted)

    yield from minimise(loss, [weights])
    return [replace(look, weights=own) for own in weights.unbind(1)]


def _earned_trust(opinions: Tensor, classes: Tensor) -> Job[Tensor | None]:
    """From left-out objects' `CloseLook.opinions` and true classes. None unless the crops add to what was known."""
    usual, trust = opinions.new_tensor([[1.5, 0], [1, 0.7]]), opinions.new_zeros(2, 2)
    heard = opinions.new_tensor([[1, 0], [1, 1]])

    def losses() -> Tensor:
        logits = opinions @ (usual + trust * heard).T
        return cross_entropy(logits, classes[:, None].expand(-1, 2), reduction="none").sum(0)

    yield from minimise(lambda: losses().sum() + trust.square().sum(), [trust], 15)
    without, with_crops = losses().tolist()
    return (usual + trust)[1] if with_crops < (1 - LEAST_GAIN) * without - 1 else None


def _crops(study: Study) -> Job[list[Crop]]:
    """As even a number for each class as there is. A class of few gets turned copies."""
    bank, checked = study.bank, study.checked
    most, rng = min(max(CROPS // len(bank.label_ids), 1), CROPS_A_CLASS), Random(0)
    objects = [(sheet, box, label) for sheet in checked for box, label in zip(sheet.boxes, sheet.labels, strict=True)]
    rng.shuffle(objects)
    by_label = defaultdict(list)
    for item in objects:
        by_label[item[2]].append(item)
    crops: dict[int, list[Crop]] = defaultdict(list)
    for sheet in checked:
        picture = sheet.decoded(study.pictures)
        for home, box, label in chain.from_iterable(items[:most] for items in by_label.values()):
            if home is sheet:
                crops[label].append((clip_crop(picture, placed_in(box, picture.box)), label, study.folds[sheet.scene]))
        yield []
    scenes = {sheet.scene for sheet in checked}
    for label in bank.label_ids:
        group = bank.positives(label)
        rest = [data for data, scene in zip(group.crops, group.scenes, strict=False) if scene not in scenes]
        own = [(load_picture(data).pixels, label, -1) for data in rest[:most]] + crops[label]
        turned = ((image.transpose(turn), label, fold) for turn in TURNS for image, _, fold in own)
        crops[label] = list(islice(chain(own, turned), most))
        yield []
    return list(islice((crop for turn in zip_longest(*crops.values()) for crop in turn if crop), 2 * CROPS))
