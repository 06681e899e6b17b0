"""A drawn scene with known objects, for trying the model where there is no photograph."""

import random

from PIL import Image, ImageDraw

from vino_core.data.boxes import Box

KINDS = ("washer", "nut", "bar")
FELT = (40, 74, 64)


def tray(seed: int) -> tuple[Image.Image, list[list[Box]]]:
    """Four of each of `KINDS`, small enough to get tiles; and for each kind, the squares that they are drawn in."""
    rng, image = random.Random(seed), Image.new("RGB", (640, 480), FELT)
    boxes: list[list[Box]] = [[] for _ in KINDS]
    pen = ImageDraw.Draw(image)
    for cell in range(12):
        x, y = 50 + cell % 4 * 160 + int(60 * rng.random()), 50 + cell // 4 * 160 + int(60 * rng.random())
        kind, r = (cell + seed) % 3, 24 + int(6 * rng.random())
        boxes[kind].append((x - r, y - r, x + r, y + r))
        if kind == 0:
            pen.circle((x, y), r, (200, 205, 212), "black", 2)
        elif kind == 1:
            pen.regular_polygon((x, y, r), 6, cell * 7, (214, 176, 84), "black")
        else:
            pen.rectangle((x - r, y - 8, x + r, y + 8), (150, 70, 60), "black")
        pen.circle((x, y), r // 3 if kind < 2 else 3, FELT, "black")
    return image, boxes
