"""The image backbone: one pass of the proposer and the matcher over each window."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor, nn

from vino_core.data.boxes import sides
from vino_core.data.digests import digest_of
from vino_core.data.tensors import cxcywh_to_xyxy, within
from vino_core.data.windows import Window
from vino_core.modeling.config import BackboneConfig
from vino_core.modeling.encoders import matcher, proposer
from vino_core.modeling.features import Features
from vino_core.runtime.device import Runtime

# Beyond this a window is squeezed, which bounds the number of input shapes.
MAX_ASPECT = 6


def builders(config: BackboneConfig) -> dict[str, Callable[[], nn.Module]]:
    return {
        "proposer": partial(proposer.load_proposer, config.proposer, config.proposer_depth),
        "matcher": partial(matcher.load_matcher, config.matcher, config.matcher_architecture, config.matcher_layers),
    }


def render(window: Window, config: BackboneConfig) -> dict[str, Tensor]:
    """The window's bytes for each backbone, height x width x 3, in about its own aspect."""
    width, height = sides(window.box)
    aspect = min(max(width / height, 1 / MAX_ASPECT), MAX_ASPECT)
    coarse = _grid(config.proposer_patches * window.share, aspect, config.proposer_grid)
    fine = _grid(config.matcher_patches * window.share, aspect, math.inf)
    large = window.picture.render(window.box, (coarse[0] * proposer.PATCH, coarse[1] * proposer.PATCH))
    pixels = torch.from_numpy(np.array(ImageOps.mirror(large) if window.flipped else large))
    size = fine[1] * matcher.PATCH, fine[0] * matcher.PATCH
    small = nn.functional.interpolate(pixels[None].permute(0, 3, 1, 2), size, mode="bicubic", antialias=True)
    return {"proposer": pixels, "matcher": small[0].permute(1, 2, 0)}


def _grid(patches: float, aspect: float, longest: float) -> tuple[int, int]:
    long = int(min(round(math.sqrt(patches * max(aspect, 1 / aspect))), longest))
    short = int(min(max(round(patches / long), 2), longest))
    return (long, short) if aspect >= 1 else (short, long)


class Backbones:
    def __init__(self, config: BackboneConfig, runtime: Runtime, ranges: Mapping[str, Tensor]) -> None:
        self.config, self.device = config, runtime.device
        version = digest_of(b"".join(ranges[name].numpy().tobytes() for name in sorted(ranges)))[:8]
        self.networks = {
            name: runtime.load(f"{name}-{config.digest}-{version}", build, within(ranges, name))
            for name, build in builders(config).items()
        }

    @torch.no_grad()
    def __call__(self, windows: Sequence[Window]) -> list[Features]:
        inputs = [render(window, self.config) for window in windows]
        alike = defaultdict(list)
        for index, images in enumerate(inputs):
            alike[images["proposer"].shape, images["matcher"].shape].append(index)
        found: dict[int, Features] = {}
        for indices in alike.values():
            # Stacking with torch would leave its threads spinning on the cores that the backbones need.
            large, small = (torch.from_numpy(np.stack([inputs[i][name] for i in indices])) for name in self.networks)
            found |= zip(indices, self.forward(large.to(self.device), small.to(self.device)), strict=True)
        return [found[index] for index in range(len(windows))]

    @torch.no_grad()
    def patches(self, pixels: Tensor) -> Tensor:
        """The matcher alone, on B x H x W x 3 bytes: B x layers x patches x D."""
        return self.networks["matcher"](pixels.to(self.device))[0]

    def forward(self, large: Tensor, small: Tensor) -> list[Features]:
        boxes, embeddings, calibration = self.networks["proposer"](large)
        (patches,) = self.networks["matcher"](small)
        square = self.config.proposer_grid * proposer.PATCH
        stretch = boxes.new_tensor([square / large.shape[2], square / large.shape[1]] * 2)
        boxes = cxcywh_to_xyxy(boxes * stretch).clamp(0, 1)
        patches = patches.unflatten(2, (small.shape[1] // matcher.PATCH, small.shape[2] // matcher.PATCH))
        # Each gets its own memory, or one cached window would keep its whole batch alive.
        rows = zip(large, boxes, embeddings, calibration, patches, strict=True)
        return [Features(*(part.clone() for part in row)) for row in rows]
