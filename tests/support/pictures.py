"""Pictures of coloured rectangles, which the stand-in model finds."""

import io
import json

import numpy as np
import pillow_heif
import pytest
from PIL import Image

RED, GREEN, BLUE = (230, 20, 20), (20, 200, 20), (20, 20, 230)
RED_BOX, BLUE_BOX, SMALL_RED_BOX = [10, 20, 50, 60], [100, 30, 140, 90], [60, 80, 76, 96]


def scene(*objects, size=(160, 120), shade=128):
    image = Image.new("RGB", size, (shade,) * 3)
    for box, colour in objects or [(RED_BOX, RED), (BLUE_BOX, BLUE), (SMALL_RED_BOX, RED)]:
        image.paste(colour, box)
    return image


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    if kind == "HEIF":  # Not as Pillow's plugin, or it would do the decoding too.
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


SCENE = encoded(scene())
STRIP = encoded(scene(size=(8640, 120)))
"""So long that any bank searches it in some 50 tiles."""
MARKS = [{"label": "red", "box": RED_BOX}, {"label": "blue", "box": BLUE_BOX}]


def add(http, bank, marks=MARKS, image=SCENE, **fields):
    return http.post(
        f"/banks/{bank}/prompts", files={"image": ("scene.png", image)}, data={"boxes": json.dumps(marks), **fields}
    )


def detect(http, bank, *images, headers=None, **fields):
    files = [("image", (f"{index}.png", image)) for index, image in enumerate(images or [SCENE])]
    return http.post("/detect", files=files, data={"bank": bank, **fields}, headers=headers)


def counts(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["results"][0]["counts"]


def near(boxes):
    """Equal to a box, or a list of boxes, within a pixel."""
    return pytest.approx(np.array(boxes), abs=1)


def parting_threshold(http, bank):
    """A threshold that the scene's small red square misses, and its other objects pass."""
    *_, large, small = detect(http, bank).json()["results"][0]["detections"]
    assert small["box"] == near(SMALL_RED_BOX)
    return round((large["score"] + small["score"]) / 2, 2)


def numbered_mark(number):
    """A different example for each number under 10,000."""
    return [{"label": "red", "box": [10 + number % 100 / 100, 20 + number // 100 / 100, 50, 60]}]


def check(http, bank, marks, image=SCENE, **fields):
    return add(http, bank, marks, image, complete=True, **fields)


ALL_MARKS = [*MARKS, {"label": "red", "box": SMALL_RED_BOX}]


def other_scene(number):
    """The same objects in another picture."""
    return encoded(scene(shade=100 + number))
