"""Made-up domains: scenes of pasted objects, with exact boxes and masks and no familiar class."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

Random = np.random.Generator
SPRITE_SIDE = 96


@dataclass(frozen=True)
class Pasted:
    label: int
    box: tuple[int, int, int, int]
    mask: Image.Image
    """The visible part, over `box`."""


def noise(rng: Random, size: tuple[int, int], cells: float) -> NDArray[np.float32]:
    """Smooth noise of about unit spread, height x width."""
    shape = max(2, round(cells * size[1] / max(size))), max(2, round(cells * size[0] / max(size)))
    coarse = Image.fromarray(rng.standard_normal(shape, np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))


def _image(values: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def _colour(rng: Random) -> NDArray[np.float64]:
    return np.asarray(rng.uniform(20, 235) + rng.normal(0, rng.choice([8, 30, 70]), 3)).clip(0, 255)


def drawn_sprite(look: int, paint: int, emblem: int | None, rng: Random) -> Image.Image:
    """`look` fixes a class's shape, `paint` its surface and `emblem` a sign on it; `rng` varies each instance."""
    fixed, painter, size = np.random.default_rng(look), np.random.default_rng(paint), (SPRITE_SIDE, SPRITE_SIDE)
    y, x = np.mgrid[-1 : 1 : SPRITE_SIDE * 1j, -1 : 1 : SPRITE_SIDE * 1j]
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    kind = fixed.choice(["blob", "blob", "polygon", "ring", "stain", "parts"])
    if kind == "polygon":
        sector = 2 * math.pi / fixed.integers(3, 8)
        depth = 0.9 * math.cos(sector / 2) - radius * np.cos(angle % sector - sector / 2)
    elif kind == "parts":
        steps = fixed.uniform(0.15, 0.8, fixed.integers(2, 6))
        depth = np.minimum(steps[((y + 1) / 2.001 * len(steps)).astype(int)] - np.abs(x), 0.95 - np.abs(y))
    elif kind == "stain":
        depth = 0.6 - radius + 0.16 * noise(rng, size, 5) + 0.05 * noise(rng, size, 16)
    else:
        depth = 0.8 - radius + fixed.uniform(0, 0.08) * noise(rng, size, 4)
        depth = np.minimum(depth, radius - fixed.uniform(0.15, 0.5)) if kind == "ring" else depth
    shade = painter.normal(0, 45) * np.clip(depth * painter.uniform(1, 8), 0, 1) + painter.normal(0, 15) * x
    shade = shade + painter.choice([2, 10, 25]) * noise(rng, size, painter.uniform(4, 40))
    shade = shade + painter.choice([0, 0, 45]) * np.sign(noise(painter, size, painter.uniform(3, 7)) - 0.6)
    colours = _colour(painter) + rng.normal(0, 4, 3) + shade[..., None]
    alpha = 255 * (0.5 + depth / fixed.choice([0.02, 0.02, 0.08, 0.25]))
    sprite = _image(np.dstack([colours, alpha]))
    if emblem is not None:
        _draw_emblem(sprite, np.random.default_rng(emblem), painter)
    squeeze = fixed.choice([1, 1, *fixed.uniform([0.3, 0.3, 0.08], [1, 1, 0.3])]) * rng.uniform(
        1 - fixed.choice([0.05, 0.35]), 1
    )
    return sprite.resize((max(8, round(SPRITE_SIDE * squeeze)), SPRITE_SIDE))


def _draw_emblem(sprite: Image.Image, design: Random, painter: Random) -> None:
    """Dots or strokes, in the painter's style."""
    draw, width = ImageDraw.Draw(sprite), int(painter.integers(4, 11))
    ink = "black" if np.mean(np.asarray(sprite)[..., :3]) > 120 else "white"
    points = design.uniform(0.25, 0.75, (design.integers(2, 7), 2)) * SPRITE_SIDE
    if painter.random() < 0.3:
        for x, y in points[1:]:
            draw.circle((x, y), 0.7 * width, ink)
    else:
        draw.line(points.ravel().tolist(), ink, width)


class Domain:
    """One made-up job: a kind of background, a few classes that may look alike, and a camera."""

    def __init__(self, rng: Random, cutouts: list[Image.Image], photos: list[Image.Image]) -> None:
        self.rng = rng
        self.size = [(768, 576), (672, 672), (832, 468)][rng.integers(3)]
        self.photo = photos[rng.integers(len(photos))] if photos and rng.random() < 0.5 else None
        self.ground, self.roughness = _colour(rng), rng.choice([2, 6, 14], 3)
        self.share = math.exp(rng.uniform(math.log(0.025), math.log(0.24)))
        self.turn, self.size_spread = rng.choice([8, 180, 180]), rng.choice([0.06, 0.15, 0.35])
        self.crowding, self.clustered = rng.choice([0.0, 0.1, 0.3]), rng.random() < 0.5
        self.shadow, self.grey = rng.choice([0, 0, 0.5]), rng.random() < 0.2
        self.blur, self.grain = rng.choice([0, 0.6, 1.2, 2.0]) * min(1, self.share / 0.06), rng.choice([1, 3, 7])
        look, paint = rng.integers(1 << 30, size=2)
        self.classes: list[tuple[Image.Image | None, int, int, int | None, float]] = []
        kind = rng.choice(["pasted", "drawn", "signed"], p=[0.4, 0.4, 0.2])
        for _ in range(rng.integers(3, 8) if kind == "signed" else rng.choice([1, 2, 3, 4, 6])):
            if kind == "signed":  # These classes differ in nothing but their emblem.
                self.classes.append((None, int(look), int(paint), int(rng.integers(1 << 30)), 1.4))
                continue
            change = rng.integers(3)  # The next class keeps the last one's shape, its paint, or neither.
            look = look if change == 0 else rng.integers(1 << 30)
            paint = paint if change == 1 else rng.integers(1 << 30)
            cutout = cutouts[rng.integers(len(cutouts))] if cutouts and kind == "pasted" else None
            self.classes.append((cutout, int(look), int(paint), None, math.exp(rng.normal(0, 0.25))))

    def scene(self) -> tuple[Image.Image, list[Pasted]]:
        rng, (width, height) = self.rng, self.size
        image, owner = self._background(), Image.new("I", self.size, -1)
        placed: list[tuple[int, tuple[int, int, int, int]]] = []
        for _ in range(int(np.clip(rng.uniform(0.05, 0.45) / self.share**2, 4, rng.uniform(25, 130)))):
            label = int(rng.integers(len(self.classes)))
            sprite = self._sprite(label)
            left, top = rng.uniform(0, (width, height)) - np.array(sprite.size) / 2
            if self.clustered and placed and rng.random() < 0.7:
                angle, other = rng.uniform(0, 2 * math.pi), placed[rng.integers(len(placed))][1]
                left, top = other[0] + math.cos(angle) * sprite.width, other[1] + math.sin(angle) * sprite.height
            box = int(left), int(top), int(left) + sprite.width, int(top) + sprite.height
            solid = sprite.getchannel("A").point(lambda value: 255 * (value > 127))
            under = np.asarray(owner.crop(box))[np.asarray(solid) > 0]  # Beyond the edge this reads 0.
            if not under.size or (under > 0).mean() > self.crowding or (under == 0).mean() > 0.5:
                continue
            if self.shadow:
                soft = sprite.getchannel("A").filter(ImageFilter.BoxBlur(2)).point(lambda value: value * self.shadow)
                image.paste("black", (box[0] + sprite.width // 8, box[1] + sprite.height // 8), soft)
            image.paste(sprite, box[:2], sprite)
            placed.append((label, box))
            owner.paste(len(placed), box, solid.convert("1"))
        objects = []
        for number, (label, box) in enumerate(placed, 1):
            mask = Image.fromarray(np.asarray(owner.crop(box)) == number).convert("L")
            if seen := mask.getbbox():
                visible = box[0] + seen[0], box[1] + seen[1], box[0] + seen[2], box[1] + seen[3]
                objects.append(Pasted(label, visible, mask.crop(seen)))
        return self._photograph(image), objects

    def _background(self) -> Image.Image:
        rng = self.rng
        if self.photo:
            width, height = np.array(self.photo.size) * rng.uniform(0.3, 0.7)
            left, top = rng.uniform(0, (self.photo.width - width, self.photo.height - height))
            return self.photo.resize(self.size, box=(left, top, left + width, top + height))
        layers = zip(self.roughness, (4, 25, 200), strict=True)
        texture = np.sum([strength * noise(rng, self.size, cells) for strength, cells in layers], 0)
        image = _image(self.ground + rng.normal(0, 6, 3) + texture[..., None])
        for _ in range(rng.integers(4)):
            ends = (rng.uniform(0, 1, 4) * (self.size * 2)).tolist()
            ImageDraw.Draw(image).line(ends, tuple(_colour(rng).astype(int).tolist()), int(rng.integers(1, 6)))
        return image

    def _sprite(self, label: int) -> Image.Image:
        rng, (cutout, look, paint, emblem, size) = self.rng, self.classes[label]
        sprite = cutout or drawn_sprite(look, paint, emblem, rng)
        side = self.share * size * math.exp(rng.normal(0, self.size_spread)) * math.sqrt(math.prod(self.size))
        sides = np.array(sprite.size) * side / math.sqrt(math.prod(sprite.size)) * rng.uniform(0.9, 1.1, 2)
        sprite = sprite.resize((max(6, round(sides[0])), max(6, round(sides[1]))), Image.Resampling.BICUBIC)
        sprite = sprite.rotate(rng.uniform(-self.turn, self.turn), Image.Resampling.BICUBIC, expand=True)
        return ImageEnhance.Brightness(sprite).enhance(rng.uniform(0.8, 1.2))

    def _photograph(self, image: Image.Image) -> Image.Image:
        image = image.convert("L").convert("RGB") if self.grey else image
        light = self.rng.uniform(0.8, 1.15) + 0.06 * noise(self.rng, self.size, 3)
        grain = self.grain * noise(self.rng, self.size, max(self.size) / 1.5)
        return _image(
            np.asarray(image.filter(ImageFilter.GaussianBlur(float(self.blur)))) * light[..., None] + grain[..., None]
        )
