"""Telling a negative that means "nothing like this" from one that marks a badly placed box on a right object.

A user who marks one detection as wrong leaves the others in that image standing. A negative that would weaken nearly
all of those is taken for a complaint about its own box.
"""

from collections.abc import Mapping, Sequence

from torch import Tensor
from torchvision.ops import nms

from vino_core.bank.prepared import Heeded, PreparedBank
from vino_core.data.tensors import areas, intersection
from vino_core.fitting.sample import NO_LABEL, Sheet
from vino_core.fitting.windows import Seen, look_through
from vino_core.modeling.fusion.evidence import unlike_negatives
from vino_core.modeling.weights import Weights
from vino_core.runtime.jobs import Job

UNHARMED = 0.8
"""Of its score, what a detection has to keep."""
SPARED_SHARE = 0.35
FAINT = 0.25
"""Of the best score in the window."""


def heed(weights: Weights, bank: PreparedBank, sheets: Sequence[Sheet], pictures: Mapping[str, bytes]) -> Job[Heeded]:
    verdicts: dict[tuple[int | None, str], bool] = {}
    for sheet in sheets:
        (seen,) = yield from look_through(sheet, pictures)
        own = {number: (None if number == NO_LABEL else number, sheet.scene) for number in sheet.labels}
        (labels, before), (_, after) = (_scores(weights, bank, seen, heeded) for heeded in ((), own.values()))
        for number, key in own.items():
            if (rows := (labels == number) | (number == NO_LABEL)).any():
                marks = seen.boxes[:-1][seen.labels[:-1] == number]
                spared = _spares(seen.features.boxes, before[rows].amax(0), after[rows].amax(0), marks)
                verdicts[key] = verdicts.get(key, True) and spared
    return frozenset(key for key, heeded in verdicts.items() if heeded)


def _scores(weights: Weights, bank: PreparedBank, seen: Seen, heeded: Heeded) -> tuple[Tensor, Tensor]:
    """The classes' label ids, and their scores for the proposals, which do not depend on the bank as the peaks do."""
    survey = seen.survey(weights, bank, heeded)
    return survey.labels, (survey.every.scores * unlike_negatives(survey.evidence.scalars))[
        :, : len(seen.features.boxes)
    ]


def _spares(boxes: Tensor, before: Tensor, after: Tensor, marks: Tensor) -> bool:
    """Whether a good part of the unmarked detections is unharmed, or fewer are harmed than were marked."""
    apart = (intersection(boxes[:, None], marks) < 0.3 * areas(boxes)[:, None]).all(1)
    others = nms(boxes, before, 0.4)
    others = others[apart[others] & (before[others] > FAINT * before.max())]
    unharmed = after[others] > UNHARMED * before[others]
    return bool((~unharmed).sum() < len(marks) or before[others][unharmed].sum() >= SPARED_SHARE * before[others].sum())
