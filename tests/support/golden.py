"""What the shipped weights find in a drawn tray. Run this module to record it again."""

import json
from pathlib import Path

from vino_core.bank.examples import Entry, cut_boxes, cut_crop
from vino_core.data.images import load_picture
from vino_core.data.trays import tray
from vino_core.detections import Options
from vino_core.engine import Engine

FILE = Path(__file__).parents[1] / "data/golden.json"
CASES = ("boxes fast", "boxes auto", "crops fast")
FLOOR = 0.1


def load_engine():
    """In float32, since int8 rounds differently from one CPU to the next."""
    return Engine.load(None, "cpu", "float32")


def outputs(engine, case):
    """Rows of label id, score, box and mask area. The bars are never taught."""
    (prompt, quality), (image, boxes) = case.split(), tray(1)
    entries, pictures = [], {}
    for label in (0, 1):
        for box in boxes[label][:2]:
            if prompt == "boxes":
                (example,), kept = cut_boxes(load_picture(image), [box])
            else:
                example, kept = cut_crop(load_picture(image.crop(box)))
            entries.append(Entry(example.key, example, label, box=tuple(box) if prompt == "boxes" else None))
            pictures |= kept
    derived = engine.run(engine.embed([entry.example for entry in entries], pictures))
    bank = engine.run(engine.prepare(entries, derived))
    options = Options(quality=quality, threshold=FLOOR, masks=True)
    found = engine.run(engine.detect(load_picture(tray(2)[0]), bank, options))
    rows = zip(found.label_ids.tolist(), found.scores.tolist(), found.boxes.tolist(), found.masks, strict=True)
    return [
        [label, round(score, 4), [round(edge, 2) for edge in box], int(mask.array().sum())]
        for label, score, box, mask in rows
    ]


if __name__ == "__main__":
    engine = load_engine()
    cases = [f'"{case}": [\n' + ",\n".join(map(json.dumps, outputs(engine, case))) + "\n]" for case in CASES]
    FILE.write_text("{\n" + ",\n".join(cases) + "\n}\n")
