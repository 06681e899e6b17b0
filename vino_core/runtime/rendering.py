"""From windows to the backbones' input: resized on the host, and copied to the device."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from weakref import WeakKeyDictionary

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor, nn

from vino_core.data.boxes import sides
from vino_core.data.windows import Window
from vino_core.modeling.config import BackboneConfig
from vino_core.modeling.encoders import matcher, proposer

# Beyond this a window is squeezed, which bounds the number of input shapes.
MAX_ASPECT = 6

Rendered = dict[str, Tensor]


def render(window: Window, config: BackboneConfig) -> Rendered:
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


class Renderer:
    """Renders on its own threads, or with none, on the caller's. One thread calls it."""

    def __init__(self, config: BackboneConfig, threads: int) -> None:
        self.config = config
        self._pool = ThreadPoolExecutor(threads, "render") if threads else None
        self._begun: WeakKeyDictionary[Window, Future[Rendered]] = WeakKeyDictionary()

    def expect(self, windows: Sequence[Window]) -> None:
        """Begin on these, and drop all that was begun on others, so that no more than these are held."""
        if self._pool:
            kept = WeakKeyDictionary({window: self._take(window, self._pool) for window in dict.fromkeys(windows)})
            for rendering in self._begun.values():
                rendering.cancel()
            self._begun = kept

    def __call__(self, windows: Sequence[Window]) -> list[Rendered]:
        if not self._pool:
            return [render(window, self.config) for window in windows]
        return [rendering.result() for rendering in [self._take(window, self._pool) for window in windows]]

    def _take(self, window: Window, pool: ThreadPoolExecutor) -> Future[Rendered]:
        return self._begun.pop(window, None) or pool.submit(render, window, self.config)


def stacked_on(device: torch.device, images: Sequence[Tensor]) -> Tensor:
    """From pinned memory, the copy to a GPU goes on while the caller does."""
    pinned = device.type == "cuda"
    batch = torch.empty(len(images), *images[0].shape, dtype=torch.uint8, device="cpu", pin_memory=pinned)
    # Stacking with torch would leave its threads spinning on the cores that the backbones need.
    np.stack(images, out=batch.numpy())
    return batch.to(device, non_blocking=pinned)
