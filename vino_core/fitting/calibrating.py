"""Finding each label's best threshold, from trials or, failing those, from the examples."""

import math
import statistics
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import one_hot

from vino_core.bank.calibration import FAINT, Calibration, logit
from vino_core.fitting.solving import minimise
from vino_core.fitting.trials import Trial
from vino_core.runtime.jobs import Job

SLOPE_SPREAD, BANK_SPREAD, LABEL_SPREAD = 0.3, 1.0, 0.8
"""How far banks differ from the default calibration, and a bank's labels from each other, in logits."""
CUT_SPREAD, MISCOUNT_WEIGHT, SOFTNESS = 0.5, 0.25, 0.25
LOWEST_CUT, HIGHEST_CUT = -1.5, 0.7
"""The log odds of being right from which a detection is shown."""
SHARE_OF_EXAMPLES, LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.62, 0.05, 0.35
"""Without checked images, a lone object's best threshold is this share of what the better examples score left out."""
SURE_SHARE = 0.5
FEWEST_EXAMPLES = 3


def calibrate_roughly(example_scores: Sequence[float], labels: Iterable[int], threshold: float) -> Calibration:
    """From what each example scores, as any class, in a bank that lacks its scene."""
    if len(example_scores) < FEWEST_EXAMPLES:
        return Calibration()
    good = statistics.quantiles(example_scores, method="inclusive")[-1]
    shift = logit(threshold) - logit(min(max(SHARE_OF_EXAMPLES * good, LOWEST_THRESHOLD), HIGHEST_THRESHOLD))
    return Calibration(dict.fromkeys(labels, shift), sure=max(SURE_SHARE * good, threshold))


def calibrate(trials: Sequence[Trial], threshold: float) -> Job[Calibration]:
    """First how likely a detection of each label and score is to be right; then from which likelihood to show it."""
    usual, kept = Calibration(), [(trial.scores > FAINT / 3) & ~trial.lesser for trial in trials]
    scores, labels, hits = (
        torch.cat([getattr(t, name)[k] for t, k in zip(trials, kept, strict=True)])
        for name in ("scores", "labels", "hits")
    )
    true = torch.cat([trial.true_labels for trial in trials])
    ids = torch.cat([labels, true]).unique()
    if not len(scores):
        return usual
    above, members = (
        scores.logit(1e-6) - logit(threshold),
        one_hot(torch.searchsorted(ids, labels), len(ids)).float(),
    )
    steeper, shared, own = scores.new_zeros(()), scores.new_zeros(()), scores.new_zeros(len(ids))

    def odds() -> Tensor:
        return usual.slope * steeper.exp() * above + usual.offset + shared + members @ own

    def loss() -> Tensor:
        strays = (steeper / SLOPE_SPREAD) ** 2 + (shared / BANK_SPREAD) ** 2 + (own / LABEL_SPREAD).square().sum()
        return cross_entropy(odds(), hits.float(), reduction="sum") + strays / 2

    yield from minimise(loss, [steeper, shared, own])
    images = torch.cat([torch.full_like(t.labels[k], n) for n, (t, k) in enumerate(zip(trials, kept, strict=True))])
    counts = torch.stack([(trial.true_labels[:, None] == ids).sum(0) for trial in trials])
    cut = _best_cut(odds(), hits, images * len(ids) + members.argmax(1), counts.flatten())
    slope = usual.slope * math.exp(steeper)
    shifts = dict(zip(ids.tolist(), ((usual.offset + shared + own - cut) / slope).tolist(), strict=True))
    seen = sum(int(trial.hits[trial.calibrated(Calibration(shifts), threshold) > FAINT].sum()) for trial in trials)
    return Calibration(shifts, slope, cut, min((len(true) - seen + 5 * usual.unseen) / (seen + 5), 3))


def _best_cut(odds: Tensor, hits: Tensor, cells: Tensor, counts: Tensor) -> float:
    """The one with the best F1 and miscount. `cells` says into which of the true `counts` each detection goes."""
    cuts = torch.linspace(LOWEST_CUT, HIGHEST_CUT, 45, device=odds.device)
    shown = ((odds[:, None] - cuts) / SOFTNESS).sigmoid()  # A soft cut does not chase single detections.
    objects = counts.sum().clamp(min=1)
    f1 = 2 * shown[hits].sum(0) / (shown.sum(0) + objects)
    found = shown.new_zeros(len(counts), len(cuts)).index_add(0, cells, shown)
    miscount = (found - counts[:, None]).abs().sum(0) / objects
    return float(
        cuts[
            (objects * (f1 - MISCOUNT_WEIGHT * miscount) - ((cuts - Calibration.offset) / CUT_SPREAD) ** 2 / 2).argmax()
        ]
    )
