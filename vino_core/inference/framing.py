"""Finding how large the objects are in an image that may be framed otherwise than the examples' scenes.

They may have the examples' share of the image, their size in pixels, or neither. The search first assumes the same
share. Single windows then probe smaller factors, and larger ones too if nothing credible was found. Where the finds
have another size than was assumed, it starts again at theirs, and keeps the look that found more.
"""

import math
import statistics
from dataclasses import dataclass, replace

from torchvision.ops import nms

from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import Box, size_of
from vino_core.data.tensors import areas, intersection
from vino_core.detections import Options
from vino_core.inference import zoom
from vino_core.inference.candidates import Candidates
from vino_core.inference.looking import Look, Looking
from vino_core.runtime.jobs import Job


@dataclass(frozen=True)
class Matches:
    strength: float
    """Of the best few, in units of the threshold."""
    mass: float
    """The sum of the squared scores."""
    factor: float
    """That their own sizes point to."""
    doubt: float
    """The ratio by which chance alone moves `factor`."""

    @classmethod
    def among(cls, found: Candidates, looking: Looking, assumed: float) -> "Matches":
        found, threshold = found[nms(found.boxes, found.scores, 0.4)], looking.bank.config.threshold
        scores = looking.fit.calibration.scores(found.scores, found.classes, found.scores < 0, threshold)
        if not scores.any():
            return cls(0, 0, assumed, math.inf)
        usual = scores.new_tensor([looking.bank.class_sizes.get(label, math.nan) for label in found.classes.tolist()])
        logs = (areas(found.boxes).sqrt() / size_of(looking.area) / usual).log().nan_to_num(math.log(assumed))
        weights, best = scores * (scores >= 0.4 * scores.max()), scores.sort(descending=True).values[:3]
        count = float(weights.sum() ** 2 / weights.square().sum())
        return cls(
            float(best.square().sum() / best.sum()) / threshold,
            float(scores.square().sum()),
            math.exp(weights @ logs / weights.sum()),
            looking.bank.size_spread ** (2 / math.sqrt(count)),
        )


def given_factor(area: Box, bank: PreparedBank, options: Options) -> float:
    """To start from."""
    if options.object_size is None or not bank.sizes:
        return 1
    return options.object_size / size_of(area) / statistics.median(bank.sizes)


def other_factors(area: Box, bank: PreparedBank, options: Options) -> list[float]:
    """Those worth a probe, at which objects would neither be specks nor overflow the area."""
    if options.object_size is not None or not bank.sizes:
        return []
    in_pixels, rules = _in_pixels(area, bank), bank.config.scale_rules
    factors = [] if _alike(in_pixels, 1, rules.same_size) else [in_pixels]
    if options.quality != "fast":
        factors += [factor for factor in rules.factors if not _alike(factor, in_pixels, rules.same_size)]
    return [factor for factor in factors if factor == _plausible(factor, area, bank)]


def look_at_any_scale(looking: Looking) -> Job[Look]:
    area, bank, options, rules = looking.area, looking.bank, looking.options, looking.bank.config.scale_rules
    assumed = given_factor(area, bank, options)
    look = yield from looking.everywhere(assumed)
    if options.object_size is not None or not bank.sizes:
        return look
    matches = Matches.among(look.found, looking, assumed)
    if matches.strength > 1 and _is_checked_framing(matches, looking):
        return look
    lead = (yield from _probe(looking, look, matches)) or matches
    # `fast` looks again only where its one probe, which needs no new pass, did better.
    for _ in range(rules.restarts if options.quality != "fast" else int(lead is not matches)):
        factor = _plausible(lead.factor, area, bank)
        if lead.strength < rules.credible or _alike(factor, assumed, max(rules.same_size, lead.doubt)):
            break
        again = yield from looking.everywhere(factor)
        if (lead := Matches.among(again.found, looking, factor)).mass < rules.gain * matches.mass:
            break
        look, matches, assumed = again, lead, factor
    return look


def _is_checked_framing(matches: Matches, looking: Looking) -> bool:
    """If so, the fit was calibrated on such images as they were first looked at, and another look would miscount."""
    known, ratio = looking.fit.factors, looking.bank.config.scale_rules.same_size
    least = min(matches.factor, _in_pixels(looking.area, looking.bank))
    return bool(known) and min(known) / ratio < least and matches.factor < max(known) * ratio


def _probe(looking: Looking, first: Look, matches: Matches) -> Job[Matches | None]:
    """The best matches that single windows show at other factors, if they clearly beat the first look's there."""
    rules, area, leads = looking.bank.config.scale_rules, looking.area, []
    for factor in other_factors(area, looking.bank, looking.options):
        windows = _likeliest_windows(first.found, looking, factor)
        larger_photo = factor == _in_pixels(area, looking.bank) < 1
        # Good finds say nothing of the objects that were too small to see.
        if matches.strength > rules.credible and size_of(windows[0].box) > 0.9 * first.closest:
            continue
        for where in windows[: rules.probes if larger_photo and matches.strength <= rules.credible else 1]:
            ((_, found),), _ = yield from looking.through([where], factor)
            there = intersection(first.found.boxes, found.boxes.new_tensor(where.box)) > areas(first.found.boxes) / 2
            tried, before = Matches.among(found, looking, factor), Matches.among(first.found[there], looking, 1)
            if tried.strength > rules.credible and tried.mass > rules.probe_gain * before.mass:
                if factor < 1:  # The best matches tend to be the largest, so they do not overrule a small factor.
                    return replace(tried, factor=min(factor, tried.factor), doubt=1)
                leads.append(tried)
    return max(leads, key=lambda lead: lead.strength, default=None)


def _likeliest_windows(found: Candidates, looking: Looking, factor: float) -> list[zoom.Pass]:
    """The closest windows that a search at this factor would use, by what was found in them so far."""
    sizes, area, quality = zoom.Sizes.of(looking.bank.sizes, factor), looking.area, looking.options.quality
    passes = zoom.closest((sizes and zoom.tile_passes(area, sizes, quality)) or zoom.whole_passes(area, sizes, quality))
    windows = found.boxes.new_tensor([where.box for where in passes])
    held = intersection(windows[:, None], found.boxes) / areas(found.boxes)
    return [passes[index] for index in (held @ found.scores.square()).argsort(descending=True, stable=True).tolist()]


def _in_pixels(area: Box, bank: PreparedBank) -> float:
    """The factor at which objects have their examples' size in pixels."""
    return bank.scene_side / size_of(area)


def _plausible(factor: float, area: Box, bank: PreparedBank) -> float:
    usual = statistics.median(bank.sizes)
    return min(max(factor, bank.config.scale_rules.fewest_pixels / size_of(area) / usual), 1.2 / usual)


def _alike(one: float, other: float, ratio: float) -> bool:
    return max(one, other) < ratio * min(one, other)
