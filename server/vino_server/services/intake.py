"""Decoding uploads off the event loop, under one pixel budget for the process."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from anyio import to_thread

from vino_core.data.images import Picture, image_size, load_picture
from vino_server.messages.uploads import Upload
from vino_server.monitoring.metrics import Metrics
from vino_server.settings import Settings

Detail = Callable[[int, int], int | None]


class Intake:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings, self.metrics = settings, metrics
        self.threads = anyio.CapacityLimiter(max(os.cpu_count() or 1, 2))
        self._held = 0
        self._released = anyio.Event()
        metrics.pixels.set_function(lambda: self._held)

    async def size(self, upload: Upload) -> tuple[int, int]:
        with upload.blamed():
            return await to_thread.run_sync(image_size, upload.file, self.settings.max_pixels, limiter=self.threads)

    @asynccontextmanager
    async def picture(self, upload: Upload, detail: Detail | None = None) -> AsyncIterator[Picture]:
        def decode() -> Picture:
            with upload.blamed(), self.metrics.stages.labels("decode").time():
                return load_picture(upload.file, self.settings.max_pixels, detail)

        width, height = await self.size(upload)
        pixels = min(width * height, self.settings.pixel_budget)
        while self._held + pixels > self.settings.pixel_budget:
            await self._released.wait()
        self._held += pixels
        try:
            picture = await to_thread.run_sync(decode, limiter=self.threads)
            pixels -= self._release(max(pixels - picture.pixels.width * picture.pixels.height, 0))
            yield picture
        finally:
            self._release(pixels)

    def _release(self, pixels: int) -> int:
        self._held -= pixels
        self._released.set()
        self._released = anyio.Event()
        return pixels
