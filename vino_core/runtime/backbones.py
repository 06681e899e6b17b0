"""The image backbone: one pass of the proposer and the matcher over each window."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from vino_core.data.digests import digest_of
from vino_core.data.tensors import cxcywh_to_xyxy, within
from vino_core.data.windows import Window
from vino_core.modeling.config import BackboneConfig
from vino_core.modeling.encoders import matcher, proposer
from vino_core.modeling.features import Features
from vino_core.runtime.device import Runtime
from vino_core.runtime.rendering import Renderer, stacked_on


def builders(config: BackboneConfig) -> dict[str, Callable[[], nn.Module]]:
    return {
        "proposer": partial(proposer.load_proposer, config.proposer, config.proposer_depth),
        "matcher": partial(matcher.load_matcher, config.matcher, config.matcher_architecture, config.matcher_layers),
    }


class Backbones:
    def __init__(self, config: BackboneConfig, runtime: Runtime, ranges: Mapping[str, Tensor]) -> None:
        self.config, self.device = config, runtime.device
        # On a CPU the backbones use every core, so rendering beside them would gain nothing.
        self.render = Renderer(config, 0 if self.device.type == "cpu" else torch.get_num_threads())
        version = digest_of(b"".join(ranges[name].numpy().tobytes() for name in sorted(ranges)))[:8]
        self.networks = {
            name: runtime.load(f"{name}-{config.digest}-{version}", build, within(ranges, name))
            for name, build in builders(config).items()
        }

    def expect(self, windows: Sequence[Window]) -> None:
        self.render.expect(windows)

    @torch.no_grad()
    def __call__(self, windows: Sequence[Window]) -> list[Features]:
        inputs = self.render(windows)
        alike = defaultdict(list)
        for index, images in enumerate(inputs):
            alike[images["proposer"].shape, images["matcher"].shape].append(index)
        found: dict[int, Features] = {}
        for indices in alike.values():
            large, small = (stacked_on(self.device, [inputs[i][name] for i in indices]) for name in self.networks)
            found |= zip(indices, self.forward(large, small), strict=True)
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
