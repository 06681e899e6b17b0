"""Detections drawn on their image."""

from collections.abc import Iterable, Sequence
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from vino_client import Detection

COLOURS = ("#22d3ee", "#fbbf24", "#a3e635", "#f472b6", "#a78bfa", "#fb923c", "#34d399", "#60a5fa")
MOST_CAPTIONS = 60
_font = cache(ImageFont.load_default)


def draw(image: Image.Image, detections: Sequence[Detection], tracks: Sequence[int | None] = ()) -> None:
    """A track's number takes the place of the score."""
    pen, unit = ImageDraw.Draw(image), _unit(image)
    for index, found in reversed(list(enumerate(detections))):
        colour, (x1, y1, x2, y2) = _colour(found), map(round, found.box)
        if found.mask and x2 > x1 and y2 > y1:
            image.paste(colour, (x1, y1), Image.fromarray(found.mask.array()[y1:y2, x1:x2].astype("uint8") * 100))
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=unit + 1)
        if len(detections) <= MOST_CAPTIONS:
            note = f"#{tracks[index]}" if tracks and tracks[index] else f"{found.score:.2f}"
            write_on(image, (x1 + 1, max(y1 - 11 - 4 * unit, 0)), f"{found.label} {note}", colour)


def draw_reduced(image: Image.Image, detections: Iterable[Detection], scale: float) -> None:
    """Boxes alone, on a copy that is `scale` times the size of their image."""
    pen = ImageDraw.Draw(image)
    for found in detections:
        pen.rectangle([edge * scale for edge in found.box], outline=_colour(found))


def write_on(image: Image.Image, corner: tuple[int, int], text: str, colour: str) -> None:
    pen, font, text = ImageDraw.Draw(image), _font(9 + 4 * _unit(image)), " ".join(text.split())
    pen.rectangle(pen.textbbox(corner, text, font, stroke_width=2), colour)
    pen.text(corner, text, "black", font)


def _unit(image: Image.Image) -> int:
    return max(1, round(max(image.size) / 700))


def _colour(found: Detection) -> str:
    return COLOURS[found.label_id % len(COLOURS)]
