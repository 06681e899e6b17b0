"""Searching each sheet as if it were new: with a bank that lacks its scene, and the tuning that left its fold out."""

from collections.abc import Sequence

from vino_core.data.boxes import placed_in
from vino_core.data.tensors import iou
from vino_core.fitting.study import Study
from vino_core.fitting.trials import Trial
from vino_core.inference.candidates import Candidates
from vino_core.inference.merging import merged, placed
from vino_core.inference.zoom import Pass
from vino_core.modeling.tuning import Tuning
from vino_core.runtime.jobs import Job


def score_examples(study: Study, tunings: Sequence[Tuning]) -> Job[list[float]]:
    """Of those whose class is also known from another scene."""
    scores: list[float] = []
    for sheet, (seen,) in study.windows.items():
        (bank, only_there), tuning = study.bank.without(sheet.scene), tunings[study.folds[sheet.scene]]
        if fair := [index for index, label in enumerate(seen.labels[:-1].tolist()) if label not in only_there]:
            found = seen.survey(study.weights, bank).found(tuning)
            scores += ((iou(seen.boxes[fair, None], found.boxes) > 0.4) * found.scores).amax(1).tolist()
            yield []
    return scores


def search_checked(study: Study, tunings: Sequence[Tuning]) -> Job[tuple[list[Candidates], list[Candidates]]]:
    """Each checked image's candidates, with its tuning and with none. Its windows are let go."""
    tuned, untuned = [], []
    for sheet in study.checked:
        (bank, _), windows = study.bank.without(sheet.scene), study.windows.pop(sheet)
        area, own = windows[0].where.box, tunings[study.folds[sheet.scene]]
        passes: dict[Tuning | None, list[tuple[Pass, Candidates]]] = {own: [], None: []}
        for seen in windows:
            survey = seen.survey(study.weights, bank)
            for tuning, so_far in passes.items():
                so_far.append((seen.where, placed(survey.found(tuning), seen.where, area)))
            study.progress.advance(0.2 / study.window_count)
            yield []
        tuned.append(merged(passes[own], area))
        untuned.append(merged(passes[None], area))
    return tuned, untuned


def trials_of(study: Study, found: Sequence[Candidates]) -> list[Trial]:
    trials = []
    for sheet, candidates in zip(study.checked, found, strict=True):
        if image := sheet.checked:
            area = placed_in(sheet.measured, (0, 0, image.width, image.height))
            trials.append(Trial.of(candidates, image, area, unfair=study.bank.without(sheet.scene)[1]))
    return trials
