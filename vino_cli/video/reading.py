"""A video file's frames, as a player shows them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import av
from PIL import Image

from vino_cli.common import progress_bars
from vino_core.data.digests import digest_of
from vino_core.data.drafts import drafted
from vino_core.errors import InputError

SLACK_SECONDS = 0.25
"""A whole file may end this much, and a frame, short of the length that it states."""


@dataclass(frozen=True)
class Frame:
    number: int
    """Among all of the file's frames, from 1."""
    time: float
    """Seconds since the first."""
    image: Image.Image

    def jpeg(self) -> bytes:
        self.image.save(file := io.BytesIO(), "JPEG", quality=95)
        return file.getvalue()


class Video:
    def __init__(self, path: Path, step: int) -> None:
        self.path, self.step = path, step
        try:
            self.container = av.open(str(path.absolute()))
        except av.FFmpegError as error:
            raise InputError(f"{path} is not a video, or is cut off before its index; copy it again") from error
        if not self.container.streams.video or not self.container.streams.video[0].codec_context:
            self.container.close()
            raise InputError(f"{path} holds no video that FFmpeg can decode")
        self.stream = self.container.streams.video[0]
        self.stream.codec_context.thread_type = "AUTO"
        self.rate = float(self.stream.guessed_rate or 25)
        """Frames a second, as a rule."""
        self.duration = (self.container.duration or 0) / av.time_base
        if self.container.format.name == "avi":  # FFmpeg shortens the duration of one that is cut off.
            self.duration = self.stream.frames / self.rate
        self._reached, self._damaged = 0.0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def frames(self) -> Iterator[Frame]:
        """One in `step`, upright and with square pixels, all of the first one's size. It shows progress."""
        first, time, size = None, 0.0, None
        with progress_bars() as progress:
            task = progress.add_task("frames", total=self.stream.frames or round(self.duration * self.rate) or None)
            for index, frame in enumerate(self._decoded()):
                if first is None:
                    first = frame.time or 0.0
                    size = round(frame.width * (self.stream.sample_aspect_ratio or 1)), frame.height
                else:  # A raw stream has no times, and they start again where files were joined.
                    time = stated if (stated := (frame.time or 0.0) - first) > time else time + 1 / self.rate
                if index % self.step == 0:
                    image = frame.to_image(width=size and size[0], height=size and size[1])
                    yield Frame(index + 1, time, image.rotate(frame.rotation, expand=True) if frame.rotation else image)
                progress.advance(task)
        if first is None:
            raise InputError(f"{self.path} has no frame that can be read")

    def save_frames(self, folder: Path) -> list[Path]:
        """As JPEG files, named so that two videos of one name do not meet. Those that are there already stay."""
        with self.path.open("rb") as file:
            folder /= f"{self.path.stem}-{digest_of(file.read(1 << 20))[:8]}"
        paths = []
        for frame in self.frames():
            paths.append(path := folder / f"{frame.number:07}.jpg")
            if not path.exists():
                with drafted(path) as draft:
                    draft.write_bytes(frame.jpeg())
        return paths

    def check_whole(self) -> None:
        """Once the frames have been read."""
        if self._reached < self.duration - SLACK_SECONDS - 1 / self.rate:
            fault = f"is cut off at {self._reached:.1f} of {self.duration:.1f} s"
        elif self._damaged:
            fault = "is damaged or cut off"
        else:
            return
        raise InputError(f"{self.path} {fault}; the results are of the frames that could be read")

    def _decoded(self) -> Iterator[av.VideoFrame]:
        """Every stream's packets count towards how far the file reaches, since the sound may outlast the picture."""
        try:
            for packet in self.container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = float((stamp + (packet.duration or 0)) * packet.time_base)
                    self._reached = max(self._reached, end)
                if packet.stream is self.stream and packet.size:
                    self._damaged |= packet.is_corrupt
                    yield from self._decode(packet)
        except av.FFmpegError:
            self._damaged = True
        yield from self._decode(None)

    def _decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        try:
            frames: list[av.VideoFrame] = self.stream.decode(packet)
        except av.FFmpegError:
            self._damaged = True
            return []
        for frame in frames:
            frame.time_base = self.stream.time_base
            self._damaged |= frame.is_corrupt
        return frames
