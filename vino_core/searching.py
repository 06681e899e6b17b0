"""A detection as the library and the server both run it: the engine's, kept to a polygon if there is one."""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import shapely

from vino_core.bank.fit import Fit
from vino_core.bank.prepared import PreparedBank
from vino_core.data.images import Picture
from vino_core.detections import Detections, Options
from vino_core.engine import Engine
from vino_core.runtime.jobs import Job


def search(engine: Engine, picture: Picture, bank: PreparedBank, options: Options, fit: Fit) -> Job[Detections]:
    """An object is in a polygon if the middle of its box is."""
    if (polygon := options.polygon) is None:
        return (yield from engine.detect(picture, bank, options, fit))
    found = yield from engine.detect(picture, bank, replace(options, max_detections=sys.maxsize), fit)
    x, y = (found.boxes[:, :2] + found.boxes[:, 2:]).T / 2
    inside = np.flatnonzero(shapely.intersects_xy(polygon, x, y))
    shown = inside[: options.max_detections]
    return Detections(
        found.boxes[shown],
        found.scores[shown],
        found.label_ids[shown],
        None if found.masks is None else [found.masks[index] for index in shown],
        dict(Counter(found.label_ids[inside].tolist())),
        found.truncated or len(shown) < len(inside),
        found.doubt * polygon.area / polygon.envelope.area,
    )
