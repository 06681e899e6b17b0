"""Training scenes: windows of labelled and made-up images, with the backbones' outputs cached on disk."""

import math
import random
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from safetensors import safe_open
from torch import Tensor

from vino_core.bank.canvas import on_canvas, without_margin
from vino_core.data.boxes import Box, relative_to, sides, size_of
from vino_core.data.formats.coco import decode_mask
from vino_core.data.formats.labelled import Annotation, LabelledImage
from vino_core.data.images import Picture, load_picture
from vino_core.data.tensors import Tensors, areas, under, write_tensors
from vino_core.data.windows import Window
from vino_core.modeling.features import Batch, Features
from vino_core.runtime.jobs import Encoder
from vino_core.training.synthetic import Domain

MASK_SIDE = 48
SCENES_A_MADE_UP_DOMAIN = 4


@dataclass(frozen=True, eq=False)
class Truth(Tensors):
    boxes: Tensor  # N, 4; 0..1 of the window
    labels: Tensor  # N
    ignored: Tensor  # N; crowds, and objects mostly cut off
    masks: Tensor  # N, 48, 48; bytes, over each box; all zero where there is none


@dataclass(frozen=True, eq=False)
class Place(Tensors):
    domain: Tensor
    source: Tensor  # which image of the domain
    scale: Tensor  # the window's side over the image's
    aspect: Tensor


@dataclass(frozen=True)
class Draft:
    window: Window
    objects: list[tuple[int, Box, bool, Image.Image | None]]
    """Label, box in pixels, whether it is a crowd, and its mask over that box."""
    domain: int
    source: int


class Scene:
    """A cached scene. Its labels stay in memory, and its features are read when asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.truth, self.place = Truth(**self._read("truth")), Place(**self._read("place"))
        self.domain, self.source, self.zoom = int(self.place.domain), int(self.place.source), math.log(self.place.scale)
        self.cropped: list[int] = self._read("crops")["objects"].tolist()

    def features(self) -> Features:
        return Features(**self._read("features"))

    def batch(self, device: torch.device, misjudged: float = 1) -> Batch:
        """`misjudged` is how many times too large its scale is taken to be."""
        scale = float(self.place.scale) * misjudged
        return Batch.of([self.features().to(device)], [float(self.place.aspect)], [scale])

    def crop(self, index: int) -> tuple[Features, Tensor]:
        """Object `index`, one of `cropped`, on a canvas; and its box there."""
        return Features(**self._read(f"crop{index}")), self._read("crops")["boxes"][self.cropped.index(index)]

    def _read(self, prefix: str) -> dict[str, Tensor]:
        with safe_open(self.path, "pt") as file:
            names = [name for name in list(file.keys()) if name.startswith(f"{prefix}.")]
            return {name.removeprefix(f"{prefix}."): file.get_tensor(name) for name in names}


def plan_scenes(sets: Sequence[list[LabelledImage]], count: int, seed: int) -> list[Callable[[], Draft]]:
    """About `count` drafts: a fifth made up, and the rest shared so that small sets count for more than their size."""
    rng = random.Random(seed)
    weights = [(len(images) * sum(len(image.annotations) for image in images)) ** 0.28 for images in sets]
    groups: list[list[Callable[[], Draft]]] = []
    for domain, (images, weight) in enumerate(zip(sets, weights, strict=True)):
        usable = [(source, image) for source, image in enumerate(images) if image.annotations]
        rng.shuffle(usable)
        usable.sort(key=lambda pair: not any(a.segmentation and not a.crowd for a in pair[1].annotations))
        for index in range(round(0.8 * count * weight / sum(weights))):
            groups.append([partial(_draft, *usable[index % len(usable)], domain, rng.getrandbits(32))])
    everything = [image for images in sets for image in images]
    materials = cache(partial(_materials, rng.sample(everything, len(everything))))
    for index in range(count // 5 // SCENES_A_MADE_UP_DOMAIN):
        numbers = range(SCENES_A_MADE_UP_DOMAIN)
        groups.append([partial(_made_up, materials, len(sets) + index, number, seed) for number in numbers])
    rng.shuffle(groups)
    return [draft for group in groups for draft in group]


def cache_scene(draft: Draft, encode: Encoder, path: Path) -> None:
    window, rng = draft.window, random.Random(path.stem)
    rows = [row for item in draft.objects if (row := _truth_of(window, *item))]
    empty = Truth(torch.zeros(0, 4), torch.zeros(0).long(), torch.zeros(0).bool(), _mask_tensor(None)[:0])
    truth = Truth.join([empty, *rows])
    width, height = sides(window.box)
    scale = size_of(window.box) / size_of(window.picture.box)
    place = Place(*map(torch.tensor, (draft.domain, draft.source, scale, width / height)))
    (features,) = encode([window])
    tensors = under("truth", vars(truth)) | under("place", vars(place)) | under("features", vars(features.half()))
    clear = (~truth.ignored & (areas(truth.boxes) > 0.03**2)).nonzero()[:, 0].tolist()
    cropped, boxes = rng.sample(clear, min(len(clear), rng.choice([0, 1]))), []
    for index in cropped:
        seen = Image.fromarray(features.pixels.cpu().numpy()).resize((round(width), round(height)))
        crop = seen.crop(tuple((truth.boxes[index] * torch.tensor(seen.size * 2)).tolist()))
        canvas, box = on_canvas(without_margin(crop))
        tensors |= under(f"crop{index}", vars(encode([canvas])[0].half()))
        boxes.append(box)
    tensors |= under("crops", {"objects": torch.tensor(cropped, dtype=torch.long), "boxes": torch.tensor(boxes)})
    write_tensors(tensors, path)


def _truth_of(window: Window, label: int, box: Box, crowd: bool, mask: Image.Image | None) -> Truth | None:
    whole = relative_to(box, window.box)
    x1, y1, x2, y2 = seen = max(whole[0], 0), max(whole[1], 0), min(whole[2], 1), min(whole[3], 1)
    if min(x2 - x1, y2 - y1) < 0.003:
        return None
    if mask:
        part = np.clip(relative_to(seen, whole), 0, 1) * (mask.size * 2)
        mask = mask.resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BILINEAR, tuple(part))
        mask = ImageOps.mirror(mask) if window.flipped else mask
    ignored = crowd or size_of(seen) < 0.65 * size_of(whole)
    boxes = torch.tensor([(1 - x2, y1, 1 - x1, y2) if window.flipped else seen], dtype=torch.float32)
    return Truth(boxes, torch.tensor([label]), torch.tensor([ignored]), _mask_tensor(mask))


def _mask_tensor(mask: Image.Image | None) -> Tensor:
    return torch.from_numpy(np.array(mask or Image.new("L", (MASK_SIDE, MASK_SIDE))))[None]


def _mask_of(annotation: Annotation, picture: Picture) -> Image.Image | None:
    if not annotation.segmentation or annotation.crowd or min(sides(annotation.box)) < 2:
        return None
    return Image.fromarray(decode_mask(annotation.segmentation, picture.width, picture.height) * 255).crop(
        annotation.box
    )


def _share(object_share: float, rng: random.Random) -> float:
    return rng.choice([0.5, 0.5, 0.75, 1.33] if object_share > 0.1 else [0.5, 0.75, 0.75, 1.0])


def _draft(source: int, image: LabelledImage, domain: int, seed: int) -> Draft:
    """A window that brings the median object to a size that the backbones can see."""
    rng, picture = random.Random(seed), load_picture(image.path)
    median = statistics.median(size_of(a.box) for a in image.annotations) / size_of(picture.box)
    scale = min(1, max(0.15, median / math.exp(rng.uniform(math.log(0.028), math.log(0.14)))))
    stretch = math.exp(rng.uniform(-0.25, 0.25))
    width, height = picture.width * min(1, scale * stretch), picture.height * min(1, scale / stretch)
    x1, y1, x2, y2 = rng.choice(image.annotations).box
    left = min(max((x1 + x2) / 2 - width * rng.uniform(0.2, 0.8), 0), picture.width - width)
    top = min(max((y1 + y2) / 2 - height * rng.uniform(0.2, 0.8), 0), picture.height - height)
    box = picture.box if scale > 0.9 else (left, top, left + width, top + height)
    objects = [(_label_number(a.label), a.box, a.crowd, _mask_of(a, picture)) for a in image.annotations]
    exposure = rng.uniform(0.35, 0.7) if rng.random() < 0.08 else rng.uniform(0.85, 1.15)
    picture = replace(picture, pixels=ImageEnhance.Brightness(picture.pixels).enhance(exposure))
    draft = Draft(Window(picture, box, rng.random() < 0.5, _share(median / scale, rng)), objects, domain, source)
    return _transposed(draft) if rng.random() < 0.08 else draft


def _transposed(draft: Draft) -> Draft:
    """With the window's flip, this turns the scene on its side."""
    turn, window = Image.Transpose.TRANSPOSE, draft.window

    def swapped(box: Box) -> Box:
        return box[1], box[0], box[3], box[2]

    picture = Picture(window.picture.pixels.transpose(turn), window.picture.height, window.picture.width)
    objects = [(label, swapped(box), crowd, mask and mask.transpose(turn)) for label, box, crowd, mask in draft.objects]
    return replace(draft, window=replace(window, picture=picture, box=swapped(window.box)), objects=objects)


def _label_number(label: str) -> int:
    return random.Random(label).getrandbits(40)


def _materials(images: list[LabelledImage]) -> tuple[list[Image.Image], list[Image.Image]]:
    """Objects cut out along their masks, and photographs for backgrounds."""

    def cutouts(image: LabelledImage) -> Iterator[Image.Image]:
        picture = load_picture(image.path)
        for annotation in image.annotations[:3]:
            if min(sides(annotation.box)) > 40 and (mask := _mask_of(annotation, picture)):
                cutout = picture.pixels.crop(annotation.box)
                cutout.putalpha(mask)
                yield ImageOps.contain(cutout, (160, 160))

    masked = [image for image in images if any(a.segmentation and not a.crowd for a in image.annotations)]
    photos = [load_picture(image.path).pixels for image in images[:80]]
    return [cutout for image in masked[:300] for cutout in cutouts(image)], photos


def _made_up(
    materials: Callable[[], tuple[list[Image.Image], list[Image.Image]]], domain: int, number: int, seed: int
) -> Draft:
    job = Domain(np.random.default_rng([seed, domain]), *materials())
    job.rng = np.random.default_rng([seed, domain, number])
    image, pasted = job.scene()
    picture = Picture(image, *image.size)
    window = Window(picture, picture.box, share=_share(job.share, random.Random(domain)))
    return Draft(window, [(item.label, item.box, False, item.mask) for item in pasted], domain, number)
