"""A video of drawn frames."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av

from vino_cli.video.reading import Frame

TICK = Fraction(1, 90_000)


@contextmanager
def video_file(path: Path, rate: float) -> Iterator[Callable[[Frame], None]]:
    """H.264, in which each frame keeps its time. However the block ends, what was written can be played."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream("h264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast"})
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.time_base = "yuv420p", TICK

        def write(frame: Frame) -> None:
            if not encoder.is_open:  # Players need even sides.
                encoder.width, encoder.height = (side + side % 2 for side in frame.image.size)
            picture = av.VideoFrame.from_image(frame.image)
            picture.pts, picture.time_base = round(frame.time / TICK), TICK
            container.mux(stream.encode(picture))

        try:
            yield write
        finally:
            if encoder.is_open:
                container.mux(stream.encode(None))
