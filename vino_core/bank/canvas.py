"""A crop has no scene, so it is set on a small canvas that the backbones can take as one."""

import math

import numpy as np
from PIL import Image, ImageFilter

from vino_core.data.boxes import Box
from vino_core.data.images import Picture
from vino_core.data.windows import Window

SIDE = 288
OBJECT_SHARE = 0.42
PATCH_SHARE = 0.19


def without_margin(image: Image.Image) -> Image.Image:
    """Cut away a plain border, such as a catalogue photo's white."""
    pixels = np.asarray(image, np.int16)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    differs = np.abs(pixels - np.median(border, 0)).max(-1) > 24
    rows, columns = np.flatnonzero(differs.any(1)), np.flatnonzero(differs.any(0))
    if min(len(rows), len(columns)) < 4 or border.std(0).max() > 4:
        return image
    return image.crop((int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1))


def on_canvas(crop: Image.Image) -> tuple[Window, Box]:
    """The canvas, and the object's box in it, 0..1. The crop's corners, its likeliest background, fill the rest."""
    scale = min(OBJECT_SHARE / math.sqrt(crop.width * crop.height), 0.9 / max(crop.size)) * SIDE
    width, height = max(round(crop.width * scale), 8), max(round(crop.height * scale), 8)
    crop = crop.resize((width, height), Image.Resampling.BICUBIC)
    left, top = (SIDE - width) // 2, (SIDE - height) // 2
    corners = np.asarray(crop.resize((8, 8), Image.Resampling.BOX))[::7, ::7].reshape(4, 3)
    canvas = Image.new("RGB", (SIDE, SIDE), tuple(int(value) for value in np.median(corners, 0)))
    canvas.paste(crop, (left, top))
    canvas = canvas.filter(ImageFilter.BoxBlur(6))
    canvas.paste(crop, (left, top))
    picture = Picture(canvas, SIDE, SIDE)
    box = left / SIDE, top / SIDE, (left + width) / SIDE, (top + height) / SIDE
    return Window(picture, picture.box, share=PATCH_SHARE), box
