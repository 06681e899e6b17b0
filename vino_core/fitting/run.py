"""A whole fit, as one job. Scenes are split into folds, so that every part is judged on scenes that it did not see."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from vino_core.bank.contents import Contents
from vino_core.bank.fit import Fit
from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import placed_in
from vino_core.data.tensors import iou
from vino_core.fitting.calibrating import calibrate, calibrate_roughly
from vino_core.fitting.classes import earned_trust, fit_classes
from vino_core.fitting.negatives import read_corrections
from vino_core.fitting.presence import ROWS, Rows, fit_presence
from vino_core.fitting.region import MOST_VIEWS_A_WINDOW, VIEWS, Pool, Schedule, fit_region
from vino_core.fitting.reporting import report_on
from vino_core.fitting.sample import Sheet, sample, sample_of_mistakes
from vino_core.fitting.trials import Trial, mean_precision
from vino_core.fitting.windows import Seen, look_through
from vino_core.inference.look_alikes import Doubtful, Matcher, read_crops
from vino_core.inference.merging import merged, placed
from vino_core.inference.search import search
from vino_core.modeling.close_look import CloseLook
from vino_core.modeling.encoders.clip import clip_crop
from vino_core.modeling.tuning import Tuning
from vino_core.modeling.vino import Candidates
from vino_core.modeling.weights import Weights
from vino_core.runtime.jobs import Job

FOLDS = 3
WITNESSES = 32
LIGHT = Schedule(steps=18, batch=32, rate=8e-4)
FULL = Schedule(steps=100, batch=64, rate=1.5e-3)
HANDICAP = 0.01
"""In AP. The tuning that is served has seen every fold, so it is this much better than those that are tried."""


@dataclass
class Progress:
    done: float = 0
    """0..1. Any thread may read it."""


class Fitting:
    def __init__(
        self,
        weights: Weights,
        matcher: Matcher,
        bank: PreparedBank,
        contents: Contents,
        pictures: Mapping[str, bytes],
        progress: Progress,
    ) -> None:
        self.weights, self.matcher, self.bank = weights, matcher, bank
        self.contents, self.pictures, self.progress = contents, pictures, progress
        self.sheets = sheets = sample(contents, bank)
        self.checked = [sheet for sheet in sheets if sheet.checked]
        scenes = list(dict.fromkeys(sheet.scene for sheet in sheets))
        self.fold_of = {scene: index % FOLDS for index, scene in enumerate(scenes)}
        self.windows: dict[Sheet, list[Seen]] = {}
        self.window_count = sum(len(sheet.passes) for sheet in sheets)

    def __call__(self) -> Job[Fit]:
        fit, threshold = (
            Fit(self.contents.key, sorted(self.contents.statements)[:WITNESSES]),
            self.weights.config.threshold,
        )
        if not (self.bank.label_ids or self.bank.described):
            return fit
        mistakes = sample_of_mistakes(self.contents, self.bank)
        fit = replace(fit, corrections=(yield from read_corrections(self.weights, self.bank, mistakes, self.pictures)))
        self.bank = fit.corrections.applied_to(self.bank)
        if not self.sheets:
            return fit
        tunings = yield from self._tune(*(yield from self._study()))
        if not self.checked:
            scores = yield from self._score_examples(tunings)
            return replace(
                fit, tuning=tunings[-1], calibration=calibrate_roughly(scores, self.bank.label_ids, threshold)
            )
        tuned, untuned = yield from self._detect(tunings)
        helps = mean_precision(self._trials(tuned)) + HANDICAP >= mean_precision(self._trials(untuned))
        close_look, found = yield from self._look_closely(tuned if helps else untuned)
        trials = self._trials(found)
        calibration = yield from calibrate(trials, threshold)
        report = report_on(trials, calibration, threshold)
        return replace(
            fit, tuning=tunings[-1] if helps else None, close_look=close_look, calibration=calibration, report=report
        )

    def _study(self) -> Job[tuple[list[Rows], Pool]]:
        """Look through every window with a bank that lacks that scene, and keep what there is to learn from."""
        random, rows, pools = torch.Generator(self.bank.device).manual_seed(0), [], []
        views = min(VIEWS // self.window_count, MOST_VIEWS_A_WINDOW)
        for sheet in self.sheets:
            bank, fold = self.bank.without(sheet.scene)[0], self.fold_of[sheet.scene]
            self.windows[sheet] = yield from look_through(sheet, self.pictures)
            for seen in self.windows[sheet]:
                survey = seen.survey(self.weights, bank)
                # In a bank of one scene, its objects are what can be left out.
                folds = torch.full_like(seen.labels, fold) if len(self.fold_of) > 1 else seen.objects % FOLDS
                pools.append(Pool.of(seen, survey, self.weights.network.region, folds, views, random))
                if self.checked:
                    rows.append(Rows.of(seen, survey, fold, ROWS // self.window_count, random))
                self._advance(0.4 / self.window_count)
                yield []
        return rows, Pool.join(pools)

    def _tune(self, rows: list[Rows], pool: Pool) -> Job[list[Tuning]]:
        """One for each fold, and a last one from all."""
        labels, schedule = pool.labels[pool.targets.positive].unique(), self._schedule()
        probes = (yield from fit_presence(Rows.join(rows), FOLDS)) if rows else None
        share = 0.25 if self.checked else 0.6
        tuned = yield from fit_region(
            self.weights.network.region, pool, FOLDS, schedule, lambda done: self._advance(share * done)
        )
        heads, strength = tuned or (None, 0)
        return [
            Tuning(labels, probes[i] if probes else None, heads[i] if heads else None, strength)
            for i in range(FOLDS + 1)
        ]

    def _schedule(self) -> Schedule:
        """Longer as there is more to learn from."""
        if not self.checked:
            return LIGHT
        objects = sum(len(sheet.boxes) for sheet in self.checked)
        return replace(FULL, steps=round(FULL.steps * min(max((objects * len(self.checked) / 1200) ** 0.25, 0.4), 2.5)))

    def _score_examples(self, tunings: list[Tuning]) -> Job[list[float]]:
        """Of those whose class is also known from another scene, with the tuning that left them out."""
        scores: list[float] = []
        for sheet, (seen,) in self.windows.items():
            bank, only_there = self.bank.without(sheet.scene)
            if fair := [index for index, label in enumerate(seen.labels[:-1].tolist()) if label not in only_there]:
                found, _ = search(
                    self.weights.network,
                    seen.survey(self.weights, bank),
                    tunings[self.fold_of[sheet.scene]],
                )
                scores += ((iou(seen.boxes[fair, None], found.boxes) > 0.4) * found.scores).amax(1).tolist()
                yield []
        return scores

    def _detect(self, tunings: list[Tuning]) -> Job[tuple[list[Candidates], list[Candidates]]]:
        """In each checked image, with the tuning that left it out, and with none."""
        results: tuple[list[Candidates], list[Candidates]] = [], []
        for sheet in self.checked:
            bank, windows = self.bank.without(sheet.scene)[0], self.windows.pop(sheet)
            area, found = windows[0].where.box, []
            for seen in windows:
                survey = seen.survey(self.weights, bank)
                both = [search(self.weights.network, survey, t)[0] for t in (tunings[self.fold_of[sheet.scene]], None)]
                found.append(
                    [(seen.where, placed(replace(one, masks=one.masks[:, :0]), seen.where, area)) for one in both]
                )
                self._advance(0.2 / self.window_count)
                yield []
            for result, passes in zip(results, zip(*found, strict=True), strict=True):
                result.append(merged(passes, area))
        return results

    def _look_closely(self, found: list[Candidates]) -> Job[tuple[CloseLook | None, list[Candidates]]]:
        """A close look, if the classes need one; and the checked images' candidates after it."""
        if len(self.bank.label_ids) < 2:
            return None, found
        looks = yield from fit_classes(self.matcher, self.bank, self.sheets, self.pictures, self.fold_of)
        self._advance(0.1)
        settle: dict[int, tuple[Doubtful, CloseLook, Tensor]] = {}
        opinions, classes = [], []
        for index, sheet in enumerate(self.checked):
            look, picture = looks[self.fold_of[sheet.scene]], sheet.decoded(self.pictures)
            doubtful = Doubtful.among(found[index], look.labels, len(sheet.passes))
            if not len(boxes := doubtful.objects.boxes):
                continue
            crops = yield from read_crops(self.matcher, [clip_crop(picture, box) for box in boxes.tolist()])
            settle[index] = doubtful, look, crops
            if sheet.boxes:
                overlap, nearest = iou(
                    boxes[:, None], boxes.new_tensor([placed_in(b, picture.box) for b in sheet.boxes])
                ).max(1)
                labels = look.labels.new_tensor(sheet.labels)[nearest]
                fair = (overlap > 0.5) & ~torch.isin(labels, labels.new_tensor(list(self.bank.without(sheet.scene)[1])))
                opinions.append(look.opinions(crops, doubtful.scores)[fair])
                classes.append(torch.searchsorted(look.labels, labels[fair]))
        if not opinions or (trust := (yield from earned_trust(torch.cat(opinions), torch.cat(classes)))) is None:
            return None, found
        settled = {
            i: doubtful.settled(replace(look, trust=trust), crops) for i, (doubtful, look, crops) in settle.items()
        }
        return replace(looks[-1], trust=trust), [settled.get(index, before) for index, before in enumerate(found)]

    def _trials(self, found: list[Candidates]) -> list[Trial]:
        return [
            Trial.of(
                own,
                image,
                placed_in(sheet.measured, (0, 0, image.width, image.height)),
                self.bank.without(sheet.scene)[1],
            )
            for sheet, own in zip(self.checked, found, strict=True)
            if (image := sheet.checked)
        ]

    def _advance(self, share: float) -> None:
        self.progress.done = min(self.progress.done + share, 0.99)
