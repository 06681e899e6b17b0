"""From an image's candidates to what the caller asked for."""

from collections import Counter
from dataclasses import replace

import torch

from vino_core.bank.calibration import Calibration
from vino_core.data.images import Picture
from vino_core.data.masks import Mask
from vino_core.detections import Detections, Options
from vino_core.inference.candidates import Candidates
from vino_core.inference.merging import one_class_each


def finish(
    found: Candidates,
    picture: Picture,
    options: Options,
    calibration: Calibration,
    default: float,
    truncated: bool = False,
) -> Detections:
    """`default` is the model's threshold."""
    found, lesser = one_class_each(found)
    found = replace(found, scores=calibration.scores(found.scores, found.classes, lesser, default)).to(
        torch.device("cpu")
    )
    if options.label_ids is not None:
        found = found[torch.isin(found.classes, found.classes.new_tensor(list(options.label_ids)))]
    found = found[found.scores.argsort(descending=True, stable=True)]
    own, usual = (options.label_thresholds, default) if options.threshold is None else ({}, options.threshold)
    passed = found.scores >= found.scores.new_tensor([own.get(label, usual) for label in found.classes.tolist()])
    shown, counts = found[passed.nonzero()[: options.max_detections, 0]], Counter(found.classes[passed].tolist())
    masks = None
    if options.masks:
        rows = zip(shown.masks.numpy(), shown.frames.tolist(), shown.boxes.tolist(), strict=True)
        masks = [Mask(logits, tuple(frame), tuple(box), picture.width, picture.height) for logits, frame, box in rows]
    truncated |= counts.total() > options.max_detections
    doubt = calibration.doubt(calibration.chances(found.scores, default), passed)
    return Detections(
        shown.boxes.numpy(), shown.scores.numpy(), shown.classes.numpy(), masks, dict(counts), truncated, doubt
    )
