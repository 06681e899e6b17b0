"""A whole fit, as one job. Scenes are split into folds, so that every part is judged on scenes that it did not see."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from vino_core.bank.contents import Contents
from vino_core.bank.fit import Fit
from vino_core.bank.prepared import PreparedBank
from vino_core.fitting.calibrating import calibrate, calibrate_roughly
from vino_core.fitting.classes import fit_close_look
from vino_core.fitting.left_out import score_examples, search_checked, trials_of
from vino_core.fitting.negatives import read_corrections
from vino_core.fitting.presence import ROWS, Rows, fit_presence
from vino_core.fitting.region import MOST_VIEWS_A_WINDOW, VIEWS, Pool, fit_region
from vino_core.fitting.reporting import report_on
from vino_core.fitting.sample import sample, sample_of_mistakes
from vino_core.fitting.study import FOLDS, Progress, Study
from vino_core.fitting.trials import mean_precision
from vino_core.fitting.windows import look_through
from vino_core.inference.look_alikes import Matcher
from vino_core.modeling.tuning import Tuning
from vino_core.modeling.weights import Weights
from vino_core.runtime.jobs import Job

WITNESSES = 32
HANDICAP = 0.01
"""In AP. The tuning that is served has seen every fold, so it is this much better than those that are tried."""


def fit_bank(
    weights: Weights,
    matcher: Matcher,
    bank: PreparedBank,
    contents: Contents,
    pictures: Mapping[str, bytes],
    progress: Progress,
) -> Job[Fit]:
    fit = Fit(contents.key, sorted(contents.statements)[:WITNESSES])
    if not (bank.label_ids or bank.described):
        return fit
    corrections = yield from read_corrections(weights, bank, sample_of_mistakes(contents, bank), pictures)
    study = Study(weights, corrections.applied_to(bank), sample(contents, bank), pictures, progress)
    if not study.sheets:
        return replace(fit, corrections=corrections)

    *by_fold, tuning = yield from _tune(study)
    fit, threshold = replace(fit, corrections=corrections, tuning=tuning), weights.config.threshold
    if not study.checked:
        scores = yield from score_examples(study, by_fold)
        return replace(fit, calibration=calibrate_roughly(scores, bank.label_ids, threshold))

    found, untuned = yield from search_checked(study, by_fold)
    if mean_precision(trials_of(study, found)) + HANDICAP < mean_precision(trials_of(study, untuned)):
        fit, found = replace(fit, tuning=None), untuned
    close_look, found = yield from fit_close_look(study, matcher, found)
    trials = trials_of(study, found)
    calibration = yield from calibrate(trials, threshold)
    report = report_on(trials, calibration, threshold)
    return replace(fit, close_look=close_look, calibration=calibration, report=report, factors=study.factors)


def _tune(study: Study) -> Job[list[Tuning]]:
    """One for each fold, and a last one from all."""
    rows, pool = yield from _gather(study)
    probes = (yield from fit_presence(Rows.join(rows))) if rows else None
    heads, strength = (yield from fit_region(study, pool)) or (None, 0)
    labels = pool.labels[pool.targets.positive].unique()
    return [
        Tuning(labels, probes[i] if probes else None, heads[i] if heads else None, strength) for i in range(FOLDS + 1)
    ]


def _gather(study: Study) -> Job[tuple[list[Rows], Pool]]:
    """Look through every window with a bank that lacks its scene, and keep what there is to learn from."""
    random, rows, pools = torch.Generator(study.bank.device).manual_seed(0), [], []
    views = min(VIEWS // study.window_count, MOST_VIEWS_A_WINDOW)
    for sheet in study.sheets:
        (bank, _), fold = study.bank.without(sheet.scene), study.folds[sheet.scene]
        study.windows[sheet] = yield from look_through(sheet, study.pictures)
        for seen in study.windows[sheet]:
            survey = seen.survey(study.weights, bank)
            # In a bank of one scene, its objects are what can be left out.
            folds = torch.full_like(seen.labels, fold) if len(study.folds) > 1 else seen.objects % FOLDS
            pools.append(Pool.of(seen, survey, folds, views, random))
            if study.checked:
                rows.append(Rows.of(seen, survey, fold, ROWS // study.window_count, random))
            study.progress.advance(0.4 / study.window_count)
            yield []
    return rows, Pool.join(pools)
