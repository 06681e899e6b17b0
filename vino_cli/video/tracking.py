"""Which detections of successive frames are one object. BoT-SORT does it, and allows for the camera's motion."""

import logging
import statistics
from collections import deque

import numpy as np
import supervision
from trackers import CMC, BIoU, BoTSORTTracker, CMCConfig

from vino_cli.video.reading import Frame
from vino_client import Result

LOST_SECONDS, LOST_FRAMES = 2, 8
"""An object that is not seen is waited for this long, and for no fewer frames."""
LONGEST_GAP = 3
"""In recent intervals. A recording that pauses while nothing moves must not lose its objects."""
MOTION_SIDE, MARGIN = 400, 4
"""The camera's motion is found in frames reduced to about this side, so many of their pixels clear of any object."""
REACH = 0.3
"""Boxes are matched as if they were larger by this share each way, so that quick objects still overlap themselves."""

logging.getLogger("trackers").setLevel(logging.ERROR)  # It warns of every frame with a plain background.


class Tracker:
    def __init__(self, rate: float, size: tuple[int, int]) -> None:
        """`rate` is of the frames that it is given."""
        self.clock, self.last_time, self.intervals = 0.0, -1 / rate, deque[float](maxlen=9)
        self.tracker = BoTSORTTracker(
            lost_track_buffer=round(30 * max(LOST_SECONDS, LOST_FRAMES / rate)),  # It counts in thirtieths of a second.
            frame_rate=rate,
            enable_cmc=False,
            iou=BIoU(REACH),
        )
        # Apart from the tracker, whose own would take the corners of moving objects for the ground.
        self.camera = CMC(CMCConfig("orb", downscale=round(max(size) / MOTION_SIDE)))

    def update(self, frame: Frame, result: Result) -> list[int | None]:
        """Each detection's track; None until it has been seen twice. All have passed the threshold, so none is weak."""
        self.intervals.append(frame.time - self.last_time)
        self.clock += min(self.intervals[-1], LONGEST_GAP * statistics.median(self.intervals))
        self.last_time, count = frame.time, len(result.detections)
        boxes = np.array([found.box for found in result.detections]).reshape(count, 4)
        given = supervision.Detections(boxes, confidence=np.ones(count), data={"index": np.arange(count)})
        margins = MARGIN * self.camera.downscale * np.array([-1, -1, 1, 1])
        CMC.apply_batch(self.camera.estimate(np.asarray(frame.image), boxes + margins), self.tracker.tracks)
        tracked = self.tracker.update(given, timestamp=self.clock)
        tracks = dict(zip(tracked.data.get("index", ()), tracked.tracker_id.tolist(), strict=True))
        return [None if tracks.get(index, -1) < 0 else tracks[index] for index in range(count)]

    def alive(self) -> set[int]:
        return set(self.tracker.tracked_objects.tracker_id.tolist())
