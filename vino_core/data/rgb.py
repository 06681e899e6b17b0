"""From any of Pillow's modes to 8-bit RGB, a tile at a time, so that a large image is never copied whole."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

TILE = 1024


def reduced_rgb(image: Image.Image, factor: int) -> Image.Image:
    """With each `factor` x `factor` pixels averaged, and white behind what is transparent. It may be `image` itself."""
    if image.mode == "RGB" and not image.has_transparency_data:
        return image.reduce(factor) if factor > 1 else image
    side = factor * math.ceil(TILE / factor)
    white = _white(image) if image.mode.startswith("I") or image.mode == "F" else None
    result = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for left, top, tile in _tiles(image, side):
        if white:
            tile = Image.fromarray((_levels(tile) * (255 / white)).round().astype(np.uint8))
        if tile.has_transparency_data:
            tile = Image.alpha_composite(Image.new("RGBA", tile.size, "white"), tile.convert("RGBA"))
        result.paste(tile.convert("RGB").reduce(factor), (left // factor, top // factor))
    return result


def _tiles(image: Image.Image, side: int) -> Iterator[tuple[int, int, Image.Image]]:
    for top in range(0, image.height, side):
        for left in range(0, image.width, side):
            yield left, top, image.crop((left, top, min(left + side, image.width), min(top + side, image.height)))


def _white(image: Image.Image) -> int:
    """Cameras put 10 to 16 bits in the deep modes, so white is the least power of two that holds the values."""
    peak = max(float(_levels(tile).max()) for _, _, tile in _tiles(image, TILE))
    return 1 if image.mode == "F" and peak <= 1 else max((1 << math.ceil(math.log2(peak + 1))) - 1, 255)


def _levels(tile: Image.Image) -> NDArray[np.float32]:
    levels: NDArray[np.float32] = np.nan_to_num(np.asarray(tile, np.float32), posinf=0).clip(0)
    return levels
