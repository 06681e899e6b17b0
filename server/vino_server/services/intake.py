"""Decoding uploads off the event loop. Users share the threads, and one pixel budget for the process."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from vino_core.data.images import Picture, image_size, load_picture
from vino_server.budget import Budget, Threads
from vino_server.messages.uploads import Upload
from vino_server.monitoring.metrics import Metrics
from vino_server.settings import Settings

Detail = Callable[[int, int], int | None]


class Intake:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings, self.metrics = settings, metrics
        self.threads = Threads(max(os.cpu_count() or 1, 2), settings.shared)
        self._pixels = Budget(settings.pixel_budget, settings.shared)
        metrics.pixels.set_function(lambda: self._pixels.held)

    async def size(self, user: str, upload: Upload) -> tuple[int, int]:
        with upload.blamed():
            return await self.threads.run(user, image_size, upload.file, self.settings.max_pixels)

    @asynccontextmanager
    async def picture(self, user: str, upload: Upload, detail: Detail | None = None) -> AsyncIterator[Picture]:
        def decode() -> Picture:
            with upload.blamed(), self.metrics.stages.labels("decode").time():
                return load_picture(upload.file, self.settings.max_pixels, detail)

        width, height = await self.size(user, upload)
        async with self._pixels.hold(user, width * height) as claim:
            picture = await self.threads.run(user, decode)
            self._pixels.shrink(claim, picture.pixels.width * picture.pixels.height)
            yield picture
