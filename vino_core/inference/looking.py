"""One area of one picture, searched through windows at an assumed size of its objects."""

from dataclasses import dataclass, field
from itertools import groupby, islice

from torchvision.ops import nms

from vino_core.bank.fit import Fit
from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import Box, size_of
from vino_core.data.images import Picture
from vino_core.data.tensors import areas
from vino_core.data.windows import Window
from vino_core.detections import Options
from vino_core.inference import zoom
from vino_core.inference.candidates import Candidates
from vino_core.inference.merging import merged, placed
from vino_core.inference.search import level_of, search
from vino_core.modeling.features import Batch, Features
from vino_core.modeling.vino import Predictions
from vino_core.modeling.weights import Weights
from vino_core.runtime.jobs import Job

CROWD = 110
"""Objects in one window. With more, many are left without a query."""
KEPT_WINDOWS = 8

Seen = list[tuple[zoom.Pass, Candidates]]


@dataclass(frozen=True, eq=False)
class Look:
    found: Candidates
    windows: int
    closest: float
    """The side of the smallest, in pixels."""
    truncated: bool
    """Whether the closest windows were too crowded, or not close enough."""


@dataclass(eq=False)
class Looking:
    """A `factor` is the objects' share of the area, over their examples' share of the scenes."""

    weights: Weights
    batch_size: int
    picture: Picture
    area: Box
    bank: PreparedBank
    fit: Fit
    options: Options
    _kept: dict[zoom.Pass, Features] = field(default_factory=dict)
    """Of the first few windows, which a look at another factor often shares."""

    def everywhere(self, factor: float) -> Job[Look]:
        sizes, quality = zoom.Sizes.of(self.bank.sizes, factor), self.options.quality
        seen, ran_out = yield from self.through(zoom.whole_passes(self.area, sizes, quality), factor)
        if tiles := zoom.tile_passes(self.area, sizes or self._guessed_sizes(seen[0][1]), quality):
            closer, ran_out = yield from self.through(tiles, factor)
            seen += closer
        crowded = self._is_crowded(seen)
        if quality != "fast" and crowded and (tiles := zoom.finer_passes([where for where, _ in seen])):
            closer, ran_out = yield from self.through(tiles, factor)
            seen += closer
            crowded = self._is_crowded(seen)
        closest = min(size_of(where.box) for where, _ in seen)
        too_far = sizes is not None and sizes.usual * size_of(self.area) / closest < zoom.TOO_SMALL
        return Look(merged(seen, self.area), len(seen), closest, ran_out or too_far or crowded)

    def through(self, passes: list[zoom.Pass], factor: float) -> Job[tuple[Seen, bool]]:
        """Each window's candidates, and whether any of the closest windows ran out of queries."""
        seen, ran_out, closest = [], False, zoom.closest(passes)
        for start in range(0, len(passes), self.batch_size):
            batch = passes[start : start + self.batch_size]
            new = [where for where in batch if where not in self._kept]
            features = dict(
                zip(new, (yield [Window(self.picture, w.box, w.flipped, w.share) for w in new]), strict=True)
            )
            features = self._kept | features
            self._kept = dict(islice(features.items(), KEPT_WINDOWS))
            for group in _groups(batch, features):
                for where, window in zip(group, self._search(group, features, factor), strict=True):
                    seen.append((where, placed(Candidates.of(window, self.options.masks), where, self.area)))
                    ran_out |= where in closest and float(window.last_score) > self.weights.config.threshold
        return seen, ran_out

    def _is_crowded(self, seen: Seen) -> bool:
        closest, threshold = zoom.closest([where for where, _ in seen]), self.weights.config.threshold
        likely = (found[found.scores > threshold] for where, found in seen if where in closest)
        return any(len(nms(found.boxes, found.scores, 0.5)) > CROWD for found in likely)

    def _search(self, passes: list[zoom.Pass], features: dict[zoom.Pass, Features], factor: float) -> list[Predictions]:
        scales = [size_of(where.box) / size_of(self.area) / factor for where in passes]
        batch = Batch.of([features[where] for where in passes], [where.aspect for where in passes], scales)
        return search(
            self.weights, self.bank, batch, level_of(scales[0]), self.fit.tuning, self.options.label_ids or ()
        )

    def _guessed_sizes(self, found: Candidates) -> zoom.Sizes:
        weights = found.scores**2 / (found.scores**2).sum().clamp(min=1e-30)
        size = float((weights @ (areas(found.boxes).sqrt() / size_of(self.area)).log()).exp())
        return zoom.Sizes(size, size, guessed=True)


def _groups(passes: list[zoom.Pass], features: dict[zoom.Pass, Features]) -> list[list[zoom.Pass]]:
    """Those that the network takes together: on a GPU, the tiles of one grid. On a CPU padding would cost more."""

    def kind(where: zoom.Pass) -> object:
        seen = features[where]
        return where if seen.boxes.is_cpu else (round(size_of(where.box), 3), seen.pixels.shape, seen.patches.shape)

    return [list(group) for _, group in groupby(passes, kind)]
