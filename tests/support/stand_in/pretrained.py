"""Stand-ins for the backbones, SAM, CLIP and the text tower. All that they know is the corners of the colour cube."""

import math
import time
import zlib

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy.ndimage import find_objects, label
from torch.nn.functional import normalize

from vino_core.data.boxes import sides
from vino_core.data.tensors import around
from vino_core.errors import LimitError
from vino_core.modeling.encoders.matcher import PATCH
from vino_core.modeling.encoders.regions import patch_centres
from vino_core.modeling.features import Features

# An image of one of these widths makes the backbones misbehave.
RAISES, NOT_FINITE, OUT_OF_MEMORY, HANGS, DIES = 13, 14, 15, 16, 17
CUDA_FULL, CUDA_FAULT = 18, 19
COLOURS = ("dull", "red", "green", "yellow", "blue", "magenta", "cyan", "unknown")
WIDTH, GRID = len(COLOURS), 8
# How sure the proposer is of a square, of one under 20 pixels wide, and of the background.
LARGE, SMALL, BACKGROUND = 0.9, 0.4, 1e-4
CPU = torch.device("cpu")


def colours_of(image):
    """Height x width indices of COLOURS."""
    red, green, blue = (np.asarray(band) for band in image.split())
    low, high = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    middle = low // 2 + high // 2
    corner = sum((band > middle).astype(np.uint8) << bit for bit, band in enumerate((red, green, blue)))
    return corner * (high - low > 110)


class Backbones:
    """Each vivid area gets an exact proposal, whose embedding names the colour and is as long as it is sure."""

    def __init__(self, delay, fingerprint):
        self.delay = delay
        self.codes = torch.eye(WIDTH).roll(zlib.crc32(fingerprint.encode()) % WIDTH, 0)
        # As in a real backbone, no two places look quite the same.
        self.texture = 0.1 * torch.randn(GRID, GRID, WIDTH, generator=torch.Generator().manual_seed(0))

    def expect(self, windows):
        """There is nothing to get ready."""

    def __call__(self, windows):
        widths = {window.picture.width for window in windows}
        errors = {RAISES: RuntimeError, OUT_OF_MEMORY: MemoryError, DIES: SystemExit}
        errors[CUDA_FULL] = torch.AcceleratorError("CUDA error: out of memory")
        errors[CUDA_FAULT] = torch.AcceleratorError("CUDA error: an illegal memory access was encountered")
        for width in widths & errors.keys():
            raise errors[width]
        time.sleep(3600 if HANGS in widths else self.delay * len(windows))
        return [self.features(window) for window in windows]

    def patches(self, pixels):
        side = pixels.shape[1] // PATCH
        small = [Image.fromarray(crop.numpy()).resize((side, side)) for crop in pixels]
        return self.codes[torch.from_numpy(np.stack([colours_of(crop) for crop in small])).long().flatten(1)][:, None]

    def features(self, window):
        picture = window.picture
        scale = picture.pixels.width / picture.width
        image = picture.render(window.box, [max(round(side * scale), 1) for side in sides(window.box)])
        image = ImageOps.mirror(image) if window.flipped else image
        colours = colours_of(image)
        boxes = around(patch_centres(4, 4, CPU), torch.tensor(0.02)).tolist()
        embeddings = [self.codes[0] * BACKGROUND] * len(boxes)
        for rows, columns in find_objects(label(colours)[0]):
            width, height = columns.stop - columns.start, rows.stop - rows.start
            edges = columns.start, rows.start, columns.stop, rows.stop
            boxes.append([edge / side for edge, side in zip(edges, image.size * 2, strict=True)])
            # Oblongs score a little less than squares, so that no order rests on a tie.
            sure = (LARGE if width / scale >= 20 else SMALL) * (0.9 + 0.1 * min(width / height, height / width))
            embeddings.append(self.codes[int(colours[rows, columns][height // 2, width // 2])] * sure)
        patches = self.codes[torch.from_numpy(colours_of(image.resize((GRID, GRID)))).long()] + self.texture
        return Features(
            pixels=torch.from_numpy(np.array(image.resize((4 * GRID, 4 * GRID)))),
            boxes=torch.tensor(boxes),
            embeddings=torch.stack(embeddings),
            calibration=torch.tensor([[-0.5, 20.0]] * len(boxes)),
            patches=patches[None] * (math.nan if picture.width == NOT_FINITE else 1),
        )


class Segmenter:
    device = CPU

    def embed(self, image):
        return [torch.from_numpy(colours_of(image) > 0) * 2.0 - 1]

    def masks_in(self, embedding, boxes):
        return embedding[0].repeat(len(boxes), 1, 1)

    def mask_at(self, embedding, point):
        return embedding[0]


def mean_colours(crops):
    """CLIP."""
    return normalize(torch.tensor(np.array([np.mean(crop, (0, 1)) for crop in crops]), dtype=torch.float32), dim=1)


class Text:
    def __init__(self, codes):
        self.codes = codes

    def __call__(self, text):
        if len(text.split()) > 14:
            raise LimitError("the text is over the limit of 14 word pieces")
        return self.codes[next((COLOURS.index(word) for word in text.split() if word in COLOURS), -1)]
