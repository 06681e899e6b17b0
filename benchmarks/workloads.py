"""Inputs of any size, made from a photograph that scikit-image ships."""

import io

from PIL import Image
from skimage import data

from vino_client import Mark

COINS = [(22, 35, 66, 73), (132, 28, 179, 74), (305, 16, 365, 72), (82, 105, 124, 145), (186, 105, 227, 144)]
PHOTO = Image.fromarray(data.coins()).convert("RGB")  # type: ignore[no-untyped-call]


def jpeg(size: tuple[int, int], repeats: tuple[int, int] = (1, 1)) -> bytes:
    """24 coins for each repeat, across and down."""
    image = Image.new("RGB", (PHOTO.width * repeats[0], PHOTO.height * repeats[1]))
    for index in range(repeats[0] * repeats[1]):
        image.paste(PHOTO, (index % repeats[0] * PHOTO.width, index // repeats[0] * PHOTO.height))
    file = io.BytesIO()
    image.resize(size, Image.Resampling.BICUBIC).save(file, "JPEG", quality=90)
    return file.getvalue()


def marks(count: int, classes: int, scale: float) -> list[Mark]:
    """Different boxes for one request, on a picture `scale` times the photograph's size."""
    return [
        {
            "label": f"class {index % classes}",
            "box": [value * scale + index / 5000 for value in COINS[index % len(COINS)]],
        }
        for index in range(count)
    ]
