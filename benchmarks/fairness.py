import asyncio
import io
import os
import statistics
import time
from tempfile import TemporaryDirectory

import httpx
from PIL import Image

from benchmarks.server import running_server
from benchmarks.workloads import PHOTO, jpeg, marks
from vino_client import Client

SMALL = jpeg((640, 505))
SETTLE_SECONDS = 3


def fairness(repeats: int = 7) -> None:
    """One user's small request, alone and during each kind of flood from another. The aim is under 3 times."""
    photo, scan = jpeg((4000, 3000)), io.BytesIO()
    PHOTO.resize((10_000, 8000), Image.Resampling.NEAREST).save(scan, "PNG", compress_level=1)
    floods = {
        "16 requests of 12 MP at best": (16, [photo], "best", "no-store"),
        "3 requests of four 12 MP images at auto": (3, [photo] * 4, "auto", "no-store"),
        "16 PNGs of 80 MP": (16, [scan.getvalue()], "fast", "no-store"),
        "30 clients on a cached image": (30, [SMALL], "fast", ""),
    }
    with TemporaryDirectory() as folder:
        settings = {"VINO_DATA_DIR": folder, "VINO_REDIS_URL": "", "VINO_API_KEYS": "ann:ann,bob:bob"}
        with running_server(os.environ | settings) as (server, _):
            for user in ("ann", "bob"):
                with Client(server.url, user) as client:
                    client.add("coins", SMALL, marks(5, 1, 640 / PHOTO.width))
            asyncio.run(_measure(server.url, floods, repeats))


async def _measure(url: str, floods: dict[str, tuple[int, list[bytes], str, str]], repeats: int) -> None:
    async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False) as http:

        async def detect(user: str, images: list[bytes], quality: str, caching: str) -> float:
            headers, started = {"Authorization": f"Bearer {user}", "Cache-Control": caching}, time.perf_counter()
            files, data = [("image", image) for image in images], {"bank": "coins", "quality": quality}
            (await http.post("/detect", files=files, data=data, headers=headers)).raise_for_status()
            return 1000 * (time.perf_counter() - started)

        async def flood(images: list[bytes], quality: str, caching: str) -> None:
            while True:
                await detect("ann", images, quality, caching)

        async def small() -> list[float]:
            await asyncio.sleep(SETTLE_SECONDS)
            return [await detect("bob", [SMALL], "fast", "no-store") for _ in range(repeats)]

        idle = statistics.median(await small())
        print(f"{'alone':44}{idle:7.0f} ms", flush=True)
        for name, (clients, *request) in floods.items():
            async with asyncio.TaskGroup() as group:
                running = [group.create_task(flood(*request)) for _ in range(clients)]  # type: ignore[arg-type]
                usual, worst = statistics.median(times := await small()), max(times)
                for task in running:
                    task.cancel()
            print(f"{name:44}{usual:7.0f} ms, {usual / idle:.1f} times; at worst {worst / idle:.1f}", flush=True)
