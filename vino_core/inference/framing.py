"""Finding how large the objects are in an image that may be framed otherwise than the examples' scenes.

They may have the examples' share of the image, their size in pixels, or neither. The search first assumes the same
share. Unless that gives good matches of the expected size, it tries one window at each of a few other factors, and
starts again at one that does clearly better.
"""

import math
import statistics
from dataclasses import dataclass

from torchvision.ops import nms

from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import Box, size_of
from vino_core.data.tensors import areas, intersection
from vino_core.detections import Options
from vino_core.inference import zoom
from vino_core.inference.looking import Look, Looking
from vino_core.modeling.vino import Candidates
from vino_core.runtime.jobs import Job

FACTORS = 0.4, 2.4, 6
SAME_SIZE = 1.4
"""Factors within this ratio of each other are searched alike."""
BEST_MATCHES = 5
CREDIBLE, CLEARLY_BETTER = 0.33, 1.2
"""Of the best matches' strength."""
FEWEST_PIXELS = 6


@dataclass(frozen=True)
class Matches:
    strength: float
    factor: float
    """That their own sizes point to."""
    count: int


def given_factor(area: Box, bank: PreparedBank, options: Options) -> float:
    """To start from."""
    if options.object_size is None or not bank.sizes:
        return 1
    return options.object_size / size_of(area) / statistics.median(bank.sizes)


def other_factors(area: Box, bank: PreparedBank, options: Options) -> list[float]:
    """Those worth a try, at which objects would neither be specks nor overflow the area."""
    if options.object_size is not None or not bank.sizes:
        return []
    in_pixels, usual = _in_pixels(area, bank), statistics.median(bank.sizes)
    factors = [] if _alike(in_pixels, 1) else [in_pixels]
    if options.quality != "fast":
        factors += [factor for factor in FACTORS if not _alike(factor, in_pixels)]
    return [factor for factor in factors if FEWEST_PIXELS / size_of(area) < usual * factor < 1.2]


def look_at_any_scale(looking: Looking) -> Job[Look]:
    area, bank, options = looking.area, looking.bank, looking.options
    first = yield from looking.everywhere(given_factor(area, bank, options))
    if not (factors := other_factors(area, bank, options)):
        return first
    so_far, in_pixels = _matches(first.found, looking, 1), _in_pixels(area, bank)
    ordinary = max(SAME_SIZE, bank.size_spread**1.5)
    if so_far.strength > CREDIBLE and _alike(so_far.factor, 1, ordinary):
        # A few large objects say nothing of the small ones that a much larger photo may hold.
        factors = [factor for factor in factors if factor == in_pixels < 1 / ordinary and options.quality != "fast"]
    best_box = tuple(first.found.boxes[first.found.scores.argmax()].tolist()) if len(first.found.scores) else area
    better: dict[float, float] = {}
    for factor in factors:
        ((where, found),), _ = yield from looking.through([_window_on(best_box, looking, factor)], factor)
        there = intersection(first.found.boxes, found.boxes.new_tensor(where.box)) > areas(first.found.boxes) / 2
        tried, count_before = _matches(found, looking, factor), _matches(first.found[there], looking, 1).count
        needed = so_far.strength * (1 / CLEARLY_BETTER if tried.count > 2 * count_before + 1 else CLEARLY_BETTER)
        # The best matches tend to be the largest, so they do not overrule a smaller size in pixels.
        likely = min(factor, tried.factor) if factor == in_pixels < 1 else tried.factor
        if tried.strength > max(CREDIBLE, needed) and not _alike(likely, 1, ordinary):
            better[likely] = tried.strength
    return (yield from looking.everywhere(max(better, key=better.__getitem__))) if better else first


def _in_pixels(area: Box, bank: PreparedBank) -> float:
    """The factor at which objects have their examples' size in pixels."""
    return bank.scene_side / size_of(area)


def _window_on(box: Box, looking: Looking, factor: float) -> zoom.Pass:
    """Of the closest windows that a search at this factor would use, the one nearest to `box`."""
    sizes, quality = zoom.Sizes.of(looking.bank.sizes, factor), looking.options.quality
    passes = (sizes and zoom.tile_passes(looking.area, sizes, quality)) or zoom.whole_passes(
        looking.area, sizes, quality
    )
    return min(zoom.closest(passes), key=lambda where: math.dist(where.box, box))


def _matches(found: Candidates, looking: Looking, assumed: float) -> Matches:
    found, threshold = found[nms(found.boxes, found.scores, 0.4)], looking.weights.config.threshold
    scores = looking.fit.calibration.scores(found.scores, found.classes, found.scores < 0, threshold)
    best, top = found[:BEST_MATCHES], scores[:BEST_MATCHES].tolist()
    sizes = {label: looking.bank.positives(label).size for label in looking.bank.label_ids}
    shares = zip(
        (areas(best.boxes).sqrt() / size_of(looking.area)).tolist(), map(sizes.get, best.classes.tolist()), strict=True
    )
    logs = [math.log(share / size if size else assumed) for share, size in shares]
    if not any(top):
        return Matches(0, assumed, 0)
    factor = math.exp(statistics.fmean(logs, [score**2 for score in top]))
    return Matches(statistics.fmean(top[:3], top[:3]), factor, int((scores > threshold).sum()))


def _alike(one: float, other: float, ratio: float = SAME_SIZE) -> bool:
    return max(one, other) < ratio * min(one, other)
