"""One area of one picture, searched through windows at an assumed size of its objects."""

from dataclasses import dataclass, field, replace

import torch
from torchvision.ops import nms

from vino_core.bank.fit import Fit
from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import Box, size_of
from vino_core.data.images import Picture
from vino_core.data.tensors import areas
from vino_core.data.windows import Window
from vino_core.detections import Options
from vino_core.inference import zoom
from vino_core.inference.merging import merged, placed
from vino_core.inference.search import search, survey
from vino_core.modeling.features import Features
from vino_core.modeling.vino import Candidates
from vino_core.modeling.weights import Weights
from vino_core.runtime.jobs import Job

CROWD = 110
"""Objects in one window. With more, many are left without a query."""

Seen = list[tuple[zoom.Pass, Candidates]]


@dataclass(frozen=True, eq=False)
class Look:
    found: Candidates
    windows: int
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
    _whole: dict[zoom.Pass, Features] = field(default_factory=dict)
    """Kept, since every factor starts from them."""

    def everywhere(self, factor: float) -> Job[Look]:
        sizes, quality = zoom.Sizes.of(self.bank.sizes, factor), self.options.quality
        seen, ran_out = yield from self.through(zoom.whole_passes(self.area, sizes, quality), factor)
        if tiles := zoom.tile_passes(self.area, sizes or self._guessed_sizes(seen[0][1]), quality):
            closer, ran_out = yield from self.through(tiles, factor)
            seen += closer
        if quality != "fast" and self._is_crowded(seen) and (tiles := zoom.finer_passes([where for where, _ in seen])):
            closer, ran_out = yield from self.through(tiles, factor)
            seen += closer
        closest = min(size_of(where.box) for where, _ in seen)
        too_far = sizes is not None and sizes.usual * size_of(self.area) / closest < zoom.TOO_SMALL
        return Look(merged(seen, self.area), len(seen), ran_out or too_far or self._is_crowded(seen))

    def through(self, passes: list[zoom.Pass], factor: float) -> Job[tuple[Seen, bool]]:
        """Each window's candidates, and whether any of the closest windows ran out of queries."""
        seen, ran_out, closest = [], False, zoom.closest(passes)
        for start in range(0, len(passes), self.batch_size):
            batch = passes[start : start + self.batch_size]
            new = [where for where in batch if where not in self._whole]
            features = dict(
                zip(new, (yield [Window(self.picture, w.box, w.flipped, w.share) for w in new]), strict=True)
            )
            self._whole |= {where: features[where] for where in new if where.box == self.area}
            for where in batch:
                found, full = self._search(where, features.pop(where) if where in new else self._whole[where], factor)
                seen.append((where, found))
                ran_out |= full and where in closest
        return seen, ran_out

    def _is_crowded(self, seen: Seen) -> bool:
        closest, threshold = zoom.closest([where for where, _ in seen]), self.weights.config.threshold
        likely = (found[found.scores > threshold] for where, found in seen if where in closest)
        return any(len(nms(found.boxes, found.scores, 0.5)) > CROWD for found in likely)

    @torch.inference_mode()
    def _search(self, where: zoom.Pass, features: Features, factor: float) -> tuple[Candidates, bool]:
        scale = size_of(where.box) / size_of(self.area) / factor
        found, full = search(
            self.weights.network,
            survey(self.weights, features, self.bank, where.aspect, scale, self.options.label_ids or ()),
            self.fit.tuning,
        )
        return placed(found if self.options.masks else replace(found, masks=found.masks[:, :0]), where, self.area), full

    def _guessed_sizes(self, found: Candidates) -> zoom.Sizes:
        weights = found.scores**2 / (found.scores**2).sum().clamp(min=1e-30)
        size = float((weights @ (areas(found.boxes).sqrt() / size_of(self.area)).log()).exp())
        return zoom.Sizes(size, size, guessed=True)
