"""Counting each tracked object once: in all, and as it crosses a line."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

import shapely

from vino_client import Detection
from vino_core.errors import InputError

Point = tuple[float, float]
CLEAR = 0.15
"""An object is on a side of the line once its middle is this share of its size away, so that jitter crosses nothing."""


@dataclass(frozen=True)
class Line:
    start: Point
    end: Point

    @classmethod
    def through(cls, x1: float, y1: float, x2: float, y2: float) -> Self:
        if not 2 < math.hypot(x2 - x1, y2 - y1) < math.inf:
            raise InputError("the line has no length; give its two ends in pixels")
        return cls((x1, y1), (x2, y2))

    @property
    def is_steep(self) -> bool:
        return abs(self.end[1] - self.start[1]) >= abs(self.end[0] - self.start[0])

    @property
    def directions(self) -> tuple[str, str]:
        """Towards a negative `offset`, and towards a positive one."""
        return ("left", "right") if self.is_steep else ("up", "down")

    def offset(self, point: Point) -> float:
        """Its distance from the line: positive to the right of a steep one, or below a flat one."""
        x, y = self.end[1] - self.start[1], self.start[0] - self.end[0]
        length = math.copysign(math.hypot(x, y), x if self.is_steep else y)
        return ((point[0] - self.start[0]) * x + (point[1] - self.start[1]) * y) / length

    def is_between(self, a: Point, b: Point) -> bool:
        return shapely.LineString([self.start, self.end]).intersects(shapely.LineString([a, b]))


@dataclass
class Track:
    number: int
    """From 1."""
    votes: Counter[str] = field(default_factory=Counter)
    crossed: set[str] = field(default_factory=set)
    last_clear: Point | None = None
    """Where it last was on a side of the line."""

    @property
    def label(self) -> str:
        return self.votes.most_common(1)[0][0]


class Tally:
    """It keeps only the tracks that are alive, so it does not grow with the video."""

    def __init__(self, line: Line | None) -> None:
        self.line, self.objects = line, 0
        self.tracks: dict[int, Track] = {}
        self._ended: Counter[tuple[str, str]] = Counter()

    def update(
        self, detections: Sequence[Detection], ids: Sequence[int | None], alive: Collection[int]
    ) -> list[Track | None]:
        tracks = [None if id is None else self._seen(id, found) for id, found in zip(ids, detections, strict=True)]
        for id in self.tracks.keys() - alive:
            self._ended += _counted(self.tracks.pop(id))
        return tracks

    def counts(self) -> Counter[tuple[str, str]]:
        """So far, by label and by "total" or a direction. An object has the label that it was given most."""
        return sum(map(_counted, self.tracks.values()), self._ended)

    def _seen(self, id: int, found: Detection) -> Track:
        if id not in self.tracks:
            self.objects += 1
            self.tracks[id] = Track(self.objects)
        track, (x1, y1, x2, y2) = self.tracks[id], found.box
        track.votes[found.label] += 1
        middle = (x1 + x2) / 2, (y1 + y2) / 2
        if self.line and abs(offset := self.line.offset(middle)) > CLEAR * min(x2 - x1, y2 - y1):
            if track.last_clear and self.line.is_between(track.last_clear, middle):
                track.crossed.add(self.line.directions[offset > 0])
            track.last_clear = middle
        return track


def _counted(track: Track) -> Counter[tuple[str, str]]:
    return Counter((track.label, what) for what in ("total", *track.crossed))
