"""A sheet's windows: what the backbones saw in each, and what is truly there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from vino_core.bank.prepared import PreparedBank
from vino_core.data.boxes import placed_in, size_of
from vino_core.data.tensors import areas, intersection, iou, relative
from vino_core.data.windows import Window
from vino_core.fitting.sample import Sheet
from vino_core.inference.search import Survey, level_of, survey
from vino_core.inference.zoom import Pass
from vino_core.modeling.features import Batch, Features
from vino_core.modeling.heads.views import visible
from vino_core.modeling.weights import Weights
from vino_core.runtime.jobs import Job

NOWHERE = -2.0, -2.0, -1.0, -1.0


@dataclass(frozen=True, eq=False)
class Seen:
    sheet: Sheet
    where: Pass
    """In pixels."""
    scale: float
    features: Features
    """In half precision, since a fit holds hundreds."""
    boxes: Tensor  # N + 1, 4; 0..1 of the window. The last is nowhere, so that there is always a nearest one
    labels: Tensor  # N + 1
    objects: Tensor  # N + 1; their indices in the sheet
    cut: Tensor  # M, 4; objects that lie mostly outside the window

    def survey(self, weights: Weights, bank: PreparedBank) -> Survey:
        window = Batch.of([self.features.to(self.boxes.device)], [self.where.aspect], [self.scale])
        return survey(weights, bank, window, level_of(self.scale))

    def reach(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Each query's overlap with its nearest object, as the region head sees it; and which that is."""
        grid = self.features.patches.shape[1:3]
        overlap, nearest = iou(visible(queries, *grid)[:, None], visible(self.boxes, *grid)).max(1)
        return overlap, nearest

    def vouches_for(self, queries: Tensor, labels: Tensor) -> Tensor:
        """Whether a query of that label, if it lies on no object, is known to be wrong."""
        known = labels < (self.sheet.checked.labels_known if self.sheet.checked else 0)
        return known & ~(intersection(queries[:, None], self.cut) > 0.4 * areas(queries)[:, None]).any(1)


def look_through(sheet: Sheet, pictures: Mapping[str, bytes]) -> Job[list[Seen]]:
    """One window a step, so that other jobs wait little."""
    picture, windows = sheet.decoded(pictures), []
    for where in sheet.passes:
        in_pixels = replace(where, box=placed_in(where.box, picture.box))
        (features,) = yield [Window(picture, in_pixels.box, share=where.share)]
        tensor = features.boxes.new_tensor
        whole = relative(tensor(sheet.boxes).view(-1, 4), tensor(where.box))
        boxes, labels = whole.clamp(0, 1), torch.tensor(sheet.labels, dtype=torch.long, device=whole.device)
        inside = areas(boxes) / areas(whole)
        windows.append(
            Seen(
                sheet,
                in_pixels,
                sheet.scale * size_of(where.box),
                replace(features.half(), boxes=features.boxes),
                torch.cat([boxes[inside >= 0.5], tensor([NOWHERE])]),
                torch.cat([labels[inside >= 0.5], labels.new_zeros(1)]),
                torch.cat([(inside >= 0.5).nonzero()[:, 0], labels.new_zeros(1)]),
                boxes[(inside > 0.05) & (inside < 0.5)],
            )
        )
    return windows
