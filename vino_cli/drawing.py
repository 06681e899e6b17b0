"""A result drawn on its image."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from vino_client import Result
from vino_core.data.images import load_picture

COLOURS = ("#22d3ee", "#fbbf24", "#a3e635", "#f472b6", "#a78bfa", "#fb923c", "#34d399", "#60a5fa")
MOST_CAPTIONS = 60


def draw(path: Path, result: Result) -> Image.Image:
    image = load_picture(path).pixels
    pen, unit = ImageDraw.Draw(image), max(1, round(max(image.size) / 700))
    font = ImageFont.load_default(9 + 4 * unit)
    for found in reversed(result.detections):
        colour, (x1, y1, x2, y2) = COLOURS[found.label_id % len(COLOURS)], map(round, found.box)
        if found.mask and x2 > x1 and y2 > y1:
            image.paste(colour, (x1, y1), Image.fromarray(found.mask.array()[y1:y2, x1:x2].astype("uint8") * 100))
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=unit + 1)
        if len(result.detections) <= MOST_CAPTIONS:
            caption, corner = f"{' '.join(found.label.split())} {found.score:.2f}", (x1 + 1, max(y1 - 11 - 4 * unit, 0))
            pen.rectangle(pen.textbbox(corner, caption, font, stroke_width=2), colour)
            pen.text(corner, caption, "black", font)
    return image
