"""Reading what a user meant by marking detections as wrong, from the detections that they left standing.

A negative that would weaken nearly all of those is taken for a complaint about its own box, not its object.
And those that score above the marked ones are taken for right, and join the examples.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor
from torchvision.ops import nms

from vino_core.bank.corrections import Corrections, Implied, Marks
from vino_core.bank.prepared import PreparedBank
from vino_core.data.tensors import areas, intersection, iou
from vino_core.fitting.sample import NO_LABEL, Sheet
from vino_core.fitting.windows import Seen, look_through
from vino_core.inference.candidates import Candidates
from vino_core.inference.search import Survey, level_of
from vino_core.modeling.fusion.evidence import gather_evidence
from vino_core.modeling.prompt_encoder import encode_prompts
from vino_core.modeling.vino import unlike_negatives
from vino_core.modeling.weights import Weights
from vino_core.runtime.jobs import Job

UNHARMED = 0.9
"""Of its score, what a detection has to keep."""
SPARED_SHARE = 0.45
FAINT = 0.25
"""Of the best score in the window."""
IMPLIED_A_WINDOW, IMPLIED_A_CLASS = 3, 10
FEWEST_MISTAKES = 2
"""Of a label. One click is no sign that the user went through its detections."""
DETECTED, IMPLIED_FLOOR = 0.01, 0.05
"""A negative that scores under the first was drawn, not found, and implies nothing."""


def read_corrections(
    weights: Weights, bank: PreparedBank, sheets: Sequence[Sheet], pictures: Mapping[str, bytes]
) -> Job[Corrections]:
    verdicts: dict[Marks, bool] = {}
    wrong: dict[int, list[float]] = defaultdict(list)
    standing: dict[int, list[tuple[float, Implied]]] = defaultdict(list)
    unheeding = Corrections().applied_to(bank)
    for sheet in sheets:
        (seen,) = yield from look_through(sheet, pictures)
        own = {number: (None if number == NO_LABEL else number, sheet.scene) for number in sheet.labels}
        before, after = (
            seen.survey(weights, b) for b in (unheeding, Corrections(frozenset(own.values())).applied_to(bank))
        )
        found = before.found()
        for number, marks in own.items():
            boxes = seen.boxes[:-1][seen.labels[:-1] == number]
            verdicts[marks] = verdicts.get(marks, True) and _spares(before, after, number, boxes)
            scores = (found.scores * (found.classes == number) * (iou(boxes[:, None], found.boxes) > 0.5)).amax(1)
            wrong[number] += scores[scores > DETECTED].tolist()
        for score, example in _left_standing(found, seen, after, bank):
            standing[example.label].append((score, example))
    implied = [
        example
        for label, offers in standing.items()
        for score, example in sorted(offers, key=lambda offer: -offer[0])[:IMPLIED_A_CLASS]
        if len(wrong[label]) >= FEWEST_MISTAKES and score > statistics.median(wrong[label])
    ]
    return Corrections(frozenset(marks for marks, spared in verdicts.items() if spared), implied)


def _left_standing(
    found: Candidates, seen: Seen, heeding: Survey, bank: PreparedBank
) -> Iterator[tuple[float, Implied]]:
    """Each class's best whole detections that are neither marked nor near copies of a marked one."""
    found = found[nms(found.boxes, found.scores, 0.4)]
    bank_now, encoded = heeding.bank, heeding.encoded
    own = (found.classes[:, None] == bank_now.classes.labels).int().argmax(1)[None, :, None]
    evidence = gather_evidence(encoded.image.read(found.boxes[None]), own, encoded.fused, bank_now)
    unlike = unlike_negatives(evidence, own, bank_now)[0, :, 0]
    whole = ((found.boxes > 0.005) & (found.boxes < 0.995)).all(1)
    found = found[whole & _apart(found.boxes, seen.boxes) & (unlike > 0.5) & (found.scores > IMPLIED_FLOOR)]
    level = level_of(seen.scale)
    for label in sorted(set(found.classes.tolist()) & set(bank.label_ids)):
        best, usual = found[found.classes == label][:IMPLIED_A_WINDOW], np.split(bank.positives(label).mean, 2)
        prompts = encode_prompts(encoded.image.batch[0], best.boxes, seen.where.aspect, seen.scale)
        # It was seen at one level only, and nobody drew its box. For the rest it takes the class's mean.
        prompts = replace(prompts, bias=bank.prompts([usual[level]] * len(best.scores)).bias)
        for score, vector in zip(best.scores.tolist(), prompts.flat().cpu().numpy(), strict=True):
            yield score, Implied(label, seen.sheet.scene, np.concatenate([*usual[:level], vector, *usual[level + 1 :]]))


def _spares(before: Survey, after: Survey, label: int, marks: Tensor) -> bool:
    """Whether a good part of the unmarked detections is unharmed, or fewer are harmed than were marked.

    It goes by the proposals, which do not depend on the bank as the peaks do.
    """

    def scores(survey: Survey) -> Tensor:
        queries, bank = survey.queries, survey.bank
        own = (bank.classes.labels[queries.rivals] == label) | (label == NO_LABEL)
        return (queries.scores * unlike_negatives(survey.encoded.evidence, queries.rivals, bank) * own)[0].amax(1)

    boxes = before.encoded.image.batch.boxes[0]
    old, new = (scores(survey)[: len(boxes)] for survey in (before, after))
    others = nms(boxes, old, 0.4)
    others = others[_apart(boxes[others], marks) & (old[others] > FAINT * old.max())]
    unharmed = new[others] > UNHARMED * old[others]
    return bool((~unharmed).sum() < len(marks) or old[others][unharmed].sum() >= SPARED_SHARE * old[others].sum())


def _apart(boxes: Tensor, marks: Tensor) -> Tensor:
    return (intersection(boxes[:, None], marks) < 0.3 * areas(boxes)[:, None]).all(1)
