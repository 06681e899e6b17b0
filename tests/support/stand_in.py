"""A stand-in model that finds rectangles by their colour, so that server tests are quick and exact."""

import json
import math
import os
import sys
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np

from vino_core.bank.examples import view_box
from vino_core.data.images import load_picture
from vino_core.data.masks import Mask
from vino_core.data.windows import Window
from vino_core.detections import Detections
from vino_server.monitoring.logs import configure_logs
from vino_server.serving import serve
from vino_server.settings import Settings

# An image of one of these widths makes the model misbehave.
RAISES, NOT_FINITE, OUT_OF_MEMORY, HANGS, DIES = 13, 14, 15, 16, 17
PIXELS_A_TILE = 250_000


@dataclass
class Held:
    value: object
    nbytes: int = 1000


class StandIn:
    weights_id, runtime, threshold, batch_size = "stand-in", "none", 0.3, 4

    def __init__(self, delay=0.0, fingerprint="one"):
        self.delay, self.fingerprint = delay, fingerprint

    def encode(self, windows):
        widths = {window.picture.width for window in windows}
        errors = {RAISES: RuntimeError, NOT_FINITE: FloatingPointError, OUT_OF_MEMORY: MemoryError, DIES: SystemExit}
        for width in widths & errors.keys():
            raise errors[width]
        time.sleep(3600 if HANGS in widths else self.delay * len(windows))
        return [Held(window.picture.digest) for window in windows]

    def needs(self, entries, previous=None):
        return {f"e{entry.example.key}": entry.example for entry in entries}

    def embed(self, examples, pictures):
        derived, seen = {}, {}
        for example in examples:
            colour = [-999] * 3
            for view in example.views[-1:]:
                if view.picture not in seen:
                    seen[view.picture] = picture = load_picture(pictures[view.picture])
                    yield [Window(picture, picture.box)]
                x1, y1, x2, y2 = view_box(view, seen[view.picture])
                colour = seen[view.picture].pixels.getpixel(((x1 + x2) // 2, (y1 + y2) // 2))
            derived[f"e{example.key}"] = json.dumps([self.fingerprint, colour]).encode()
        return derived

    def prepare(self, entries, derived, previous=None):
        yield []
        values = [json.loads(derived[f"e{entry.example.key}"]) for entry in entries]
        assert all(fingerprint == self.fingerprint for fingerprint, _ in values)
        return Held([(entry, np.array(colour)) for entry, (_, colour) in zip(entries, values, strict=True)])

    def odd_ones(self, entries, derived, bank):
        yield []

        def is_odd(entry, colour):
            others = [c for e, c in bank.value if e.label_id == entry.label_id and e.id != entry.id]
            return len(others) > 1 and not any(alike(colour, other) for other in others)

        return {entry.id for entry, colour in bank.value if not entry.negative and is_odd(entry, colour)}

    def detail(self, width, height, bank, options):
        return None

    def tile_count(self, width, height, bank, options):
        return 1 if options.quality == "fast" else math.ceil(width * height / PIXELS_A_TILE)

    def detect(self, picture, bank, options):
        tiles = [
            Window(picture, (0, 0, i, i)) for i in range(self.tile_count(picture.width, picture.height, bank, options))
        ]
        for start in range(0, len(tiles), self.batch_size):
            features = yield tiles[start : start + self.batch_size]
            assert all(item.value == picture.digest for item in features)
        rows, left, top, right, bottom = [], *(options.region or picture.box)
        for box, colour in rectangles(picture):
            matches = [entry for entry, known in bank.value if alike(colour, known)]
            if matches and not any(entry.negative for entry in matches):
                label, score = matches[0].label_id, 0.9 if box[2] - box[0] >= 20 else 0.4
                own = options.label_thresholds.get(label, self.threshold)
                wanted = options.label_ids is None or label in options.label_ids
                inside = left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom
                if wanted and inside and score >= (own if options.threshold is None else options.threshold):
                    rows.append((box, score, label))
        shown = sorted(rows, key=lambda row: -row[1])[: options.max_detections]
        masks = [Mask(np.ones((4, 4), np.float32), box, box, picture.width, picture.height) for box, _, _ in shown]
        arrays = (np.array([row[index] for row in shown]) for index in range(3))
        counts = dict(Counter(label for _, _, label in rows))
        return Detections(*arrays, masks if options.masks else None, counts, len(rows) > len(shown))

    def box_at(self, picture, point):
        yield []
        x, y = point
        return next((b for b, _ in rectangles(picture) if b[0] <= x <= b[2] and b[1] <= y <= b[3]), (0, 0, 0, 0))

    def device_memory(self):
        return 0


def alike(a, b):
    return np.abs(a - b).max() < 60


def rectangles(picture):
    from scipy.ndimage import find_objects, label

    red, green, blue = (np.asarray(band) for band in picture.pixels.split())
    vivid = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue) > 110
    for rows, columns in find_objects(label(vivid)[0]):
        middle = (columns.start + columns.stop) // 2, (rows.start + rows.stop) // 2
        yield (columns.start, rows.start, columns.stop, rows.stop), np.array(picture.pixels.getpixel(middle))


if __name__ == "__main__":
    configure_logs("json")
    engine = StandIn(float(os.environ.get("DELAY", 0)), os.environ.get("FINGERPRINT", "one"))
    serve(Settings(), "127.0.0.1", int(sys.argv[-1]), lambda _: engine)
