"""Pictures of coloured rectangles, which the stand-in model finds exactly."""

import io
import json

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
    image.save(file, kind, **options)
    return file.getvalue()


SCENE = encoded(scene())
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


def numbered_mark(number):
    """A different example for each number under 10,000."""
    return [{"label": "red", "box": [10 + number % 100 / 100, 20 + number // 100 / 100, 50, 60]}]
