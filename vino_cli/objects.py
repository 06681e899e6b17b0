"""What is kept of each object, whatever it was found in: a row of a table, and a crop."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cachetools import LRUCache
from PIL import Image

from vino_cli.spreadsheets import WriteRow
from vino_client import Detection
from vino_core.data.digests import digest_of

HEADER = "file frame object label score x1 y1 x2 y2 area length width angle".split()  # noqa: SIM905
Crop = Callable[[tuple[int, int, int, int]], Image.Image]


class Objects:
    """A crop is `<label>/<file>-<object>.png`, so that `vino add` can read the folder."""

    def __init__(self, write_row: WriteRow | None, crops: Path | None) -> None:
        self.write_row, self.crops = write_row, crops
        self._best: LRUCache[tuple[Path, int], tuple[float, Path]] = LRUCache(10_000)

    def put_image(self, file: Path, crop: Crop, detections: Iterable[Detection]) -> None:
        for number, found in enumerate(detections if self.write_row or self.crops else (), 1):
            self._put(file, None, number, crop, found)

    def put_frame(
        self, file: Path, frame: int, image: Image.Image, detections: Sequence[Detection], tracks: Sequence[int | None]
    ) -> None:
        """A track has one crop, from the frame where it scored best."""
        for track, found in zip(tracks, detections, strict=True):
            self._put(file, frame, track, image.crop, found)

    def _put(self, file: Path, frame: int | None, number: int | None, crop: Crop, found: Detection) -> None:
        if self.write_row:
            measures = found.area, found.length, found.width, found.angle
            self.write_row([str(file), frame, number, found.label, found.score, *found.box, *measures])
        if not (self.crops and number):
            return
        score, earlier = self._best.get((file, number), (-1.0, None))
        if found.score > score:
            if earlier:
                earlier.unlink(missing_ok=True)
            path = self.crops / _folder_for(found.label) / f"{file.name}-{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            left, top, right, bottom = *map(int, found.box[:2]), *map(math.ceil, found.box[2:])
            crop((left, top, max(right, left + 1), max(bottom, top + 1))).save(path)
            self._best[file, number] = found.score, path


def _folder_for(label: str) -> str:
    """A label that is no fit name gets one, which is still its own."""
    name = re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.|\.$', "_", label)[:60]
    return name if name == label else f"{name}-{digest_of(label.encode())[:6]}"
