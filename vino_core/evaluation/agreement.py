"""Whether an engine on one device, or in one precision, does what a reference does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from vino_core.bank.derived import Embedded, example_key
from vino_core.bank.examples import cut_crop
from vino_core.data.images import load_picture
from vino_core.data.tensors import iou
from vino_core.data.trays import tray
from vino_core.data.windows import Window
from vino_core.detections import Detections, Options
from vino_core.engine import Engine
from vino_core.evaluation.tray_bank import UNSEEN, TrayBank, objects
from vino_core.fitting.study import FOLDS
from vino_core.modeling.encoders.clip import clip_crop

VECTOR_LIMIT, INT8_VECTOR_LIMIT = 0.005, 0.12
"""On a CPU, bfloat16 turns the matcher's features by 0.0002, and int8 by 0.07."""
RESULT_LIMIT = 0.05
"""One object lost of a tray's eight is over it."""
FIT_LIMIT = 0.1
"""Wider, since each kind of device draws its own random numbers."""


@dataclass(frozen=True)
class Difference:
    step: str
    amount: float
    """0 where the two are the same, and 1 where they have nothing in common."""
    limit: float

    @property
    def passes(self) -> bool:
        return self.amount <= self.limit


def differences(engine: Engine, reference: Engine) -> Iterator[Difference]:
    """In the order of the data's flow, so the first that fails is nearest the fault."""
    engines, rounding = (engine, reference), INT8_VECTOR_LIMIT if engine.runtime.endswith("int8") else VECTOR_LIMIT
    yield Difference("backbones", _turned(*map(_features, engines)), rounding)
    yield Difference("CLIP", _turned(*map(_clip_vectors, engines)), VECTOR_LIMIT)
    ours, theirs = (TrayBank(one, FOLDS) for one in engines)
    yield Difference("teach", _turned(_prompts(ours), _prompts(theirs)), rounding)

    fit, auto, best = theirs.fit(), Options("auto", masks=True), Options("best", masks=True)
    expected = theirs.detect(fit, UNSEEN, auto)
    found = ours.detect(fit, UNSEEN, auto)
    yield Difference("detect", _unmatched(found, expected), RESULT_LIMIT)
    yield Difference("masks", _masks_apart(found, expected), RESULT_LIMIT)
    yield Difference("fit", _unmatched(ours.detect(ours.fit(), UNSEEN, auto), expected), FIT_LIMIT)
    found, expected = (bank.detect(fit, UNSEEN, best) for bank in (ours, theirs))
    yield Difference("detect at best", _unmatched(found, expected), RESULT_LIMIT)
    yield Difference("masks at best", _masks_apart(found, expected), RESULT_LIMIT)


def _features(engine: Engine) -> list[Tensor]:
    """A batch with two shapes in it."""
    picture = load_picture(tray(0)[0])
    windows = [Window(picture, picture.box), Window(picture, (0, 0, 240, 480)), Window(picture, picture.box, True)]
    return [part for seen in engine.encode(windows) for part in (seen.embeddings, seen.patches)]


def _clip_vectors(engine: Engine) -> list[Tensor]:
    picture = load_picture(tray(0)[0])
    return list(engine.run(engine.second_look.get()).encode([clip_crop(picture, box) for _, box in objects(0)]))


def _prompts(bank: TrayBank) -> list[Tensor]:
    """Of the bank's boxes, and of one crop."""
    crop, pictures = cut_crop(load_picture(tray(0)[0].crop(objects(0)[0][1])))
    derived = bank.derived | bank.engine.run(bank.engine.embed([crop], pictures))
    examples = [crop, *(entry.example for entry in bank.contents.entries)]
    return [torch.from_numpy(Embedded.from_bytes(derived[example_key(example)]).vector) for example in examples]


def _turned(ours: list[Tensor], theirs: list[Tensor]) -> float:
    """One less the lowest cosine."""
    pairs = zip(ours, theirs, strict=True)
    cosines = [cosine_similarity(a.cpu().flatten(), b.cpu().flatten(), 0) for a, b in pairs]
    return float((1 - torch.stack(cosines).min()).clamp(0, 1))


def _pairs(found: Detections, expected: Detections) -> list[tuple[int, int, float]]:
    """Detections of one label that are each other's nearest, and the IoU of their boxes."""
    if not len(found) or not len(expected):
        return []
    overlaps = iou(torch.from_numpy(found.boxes)[:, None], torch.from_numpy(expected.boxes)).numpy()
    overlaps *= found.label_ids[:, None] == expected.label_ids
    nearest = enumerate(overlaps.argmax(1))
    return [(i, j, overlaps[i, j]) for i, j in nearest if overlaps[i, j] > 0 and overlaps[:, j].argmax() == i]


def _unmatched(found: Detections, expected: Detections) -> float:
    """The share of all scores that the other side lacks, or has for a box elsewhere. Finding nothing proves nothing."""
    shared = sum(overlap * min(found.scores[i], expected.scores[j]) for i, j, overlap in _pairs(found, expected))
    return max(float(1 - 2 * shared / (found.scores.sum() + expected.scores.sum())), 0) if shared else 1


def _masks_apart(found: Detections, expected: Detections) -> float:
    """One less the IoU of the paired detections' masks."""
    ours, theirs = found.masks or [], expected.masks or []
    masks = [(ours[i].array(), theirs[j].array()) for i, j, _ in _pairs(found, expected)]
    return float(1 - np.sum([a & b for a, b in masks]) / max(np.sum([a | b for a, b in masks]), 1))
