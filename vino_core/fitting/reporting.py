"""From trials to the report."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from vino_core.bank.calibration import Calibration
from vino_core.bank.report import Accuracy, Disagreement, Report
from vino_core.data.tensors import iou
from vino_core.fitting.trials import Trial

FEWEST_IMAGES = 3
DISAGREEMENTS = 50
DRAWS = 400


def report_on(trials: Sequence[Trial], calibration: Calibration, threshold: float) -> Report:
    if len({trial.image.scene for trial in trials}) < FEWEST_IMAGES:
        return Report()
    scores = [trial.calibrated(calibration, threshold) for trial in trials]
    shown = [trial.labels[own >= threshold] for trial, own in zip(trials, scores, strict=True)]
    ids = torch.cat([*shown, *(trial.true_labels for trial in trials)]).unique()
    tallies = np.zeros((len(trials), len(ids), 4))  # Hits, false ones, missed ones, and the count's error.
    disagreements = []
    for row, trial, own in zip(tallies, trials, scores, strict=True):
        parts = trial.labels[(own >= threshold) & trial.hits], trial.labels[own >= threshold], trial.true_labels
        hits, found, true = ((labels[:, None] == ids).sum(0).numpy() for labels in parts)
        row[:] = np.stack([hits, found - hits, true - hits, np.abs(found - true)], 1)
        disagreements += _disagreements(trial, own >= threshold, calibration.chances(own, threshold))
    labels = {label: _accuracy(tallies[:, index]) for index, label in enumerate(ids.tolist())}
    surest = sorted(disagreements, key=lambda item: -item.confidence)[:DISAGREEMENTS]
    return Report(len(trials), _accuracy(tallies.sum(1)), labels, surest)


def _accuracy(tallies: NDArray[np.float64]) -> Accuracy:
    """The intervals are a Bayesian bootstrap over images.

    Each draw also gets about half a case of every outcome, so that a few flawless images do not promise perfection.
    """
    rng, total = np.random.default_rng(0), tallies.sum(0)
    extra = rng.gamma(0.5, size=(DRAWS, 3))
    draws = rng.exponential(size=(DRAWS, len(tallies))) @ tallies + np.c_[extra, extra[:, 1:].sum(1)]
    figures = {name: round(float(top / bottom), 4) for name, (top, bottom) in _ratios(*total).items() if bottom}
    spans = {
        name: np.quantile(top / bottom, [0.05, 0.95]).round(4) for name, (top, bottom) in _ratios(*draws.T).items()
    }
    intervals = {
        name: [min(float(spans[name][0]), value), max(float(spans[name][1]), value)] for name, value in figures.items()
    }
    return Accuracy(int(total[0] + total[2]), intervals=intervals, **figures)


Counts = NDArray[np.float64]


def _ratios(hits: Counts, false: Counts, missed: Counts, error: Counts) -> dict[str, tuple[Counts, Counts]]:
    return {
        "f1": (2 * hits, 2 * hits + false + missed),
        "precision": (hits, hits + false),
        "recall": (hits, hits + missed),
        "miscount": (np.minimum(error, hits + missed), hits + missed),
    }


def _disagreements(trial: Trial, shown: torch.Tensor, chances: torch.Tensor) -> list[Disagreement]:
    """Detections where nothing, or another label, was marked; and marked objects that were not found."""
    overlap = iou(trial.boxes[:, None], trial.true_boxes)
    found: list[tuple[torch.Tensor, int | None, int | None, float]] = []
    missed = set(range(len(trial.true_boxes))) - set(trial.matches[shown, 0].tolist())
    for index in (shown & ~trial.hits).nonzero()[:DISAGREEMENTS, 0].tolist():
        under = next((other for other in (overlap[index] >= 0.5).nonzero()[:, 0].tolist() if other in missed), None)
        missed -= {under}
        box, label = (
            (trial.boxes[index], None) if under is None else (trial.true_boxes[under], int(trial.true_labels[under]))
        )
        found.append((box, label, int(trial.labels[index]), float(chances[index])))
    # The bank is only as sure that nothing is there as it is good at finding the image's other objects.
    recall = float((shown & trial.hits).sum()) / (len(trial.true_boxes) + 1)
    for index in sorted(missed)[:DISAGREEMENTS]:
        best = max(chances[overlap[:, index] > 0.3].tolist(), default=0)
        found.append((trial.true_boxes[index], int(trial.true_labels[index]), None, (1 - best) * recall))
    return [
        Disagreement(trial.image.id, tuple(round(edge, 2) for edge in box.tolist()), label, seen, round(sure, 3))
        for box, label, seen, sure in found
    ]
