import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.server import running_server
from vino_cli.common import print_table
from vino_client import Client, Mark
from vino_core.data.formats.labelled import LabelledImage
from vino_core.evaluation.kshot import Task, read_task

TARGETS = 5
HEADER = ["set", "light fit, s", "checked, s", "detect, ms", "after checks", "during a fit", "report", "resident MB"]


def learning(
    sets: Annotated[list[Path], typer.Argument(exists=True, help="COCO JSON files.")], checked: int = 12
) -> None:
    """Over HTTP at auto: fits to five examples a class and to checked images, and detecting round the second."""
    rows: list[list[object]] = []
    with TemporaryDirectory() as folder:
        environment = os.environ | {"VINO_DATA_DIR": folder, "VINO_REDIS_URL": "", "VINO_API_KEYS": ""}
        with running_server(environment) as (client, process):
            client.http.headers["Cache-Control"] = "no-store"
            for task in (read_task(file, 5, TARGETS, checked=checked) for file in sets):
                rows.append([task.name, *_timings(client, task), round(process.memory_info().rss / 1e6)])
    print_table(HEADER, rows)


def _timings(client: Client, task: Task) -> list[str]:
    def seconds(action: Callable[[], object]) -> float:
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    def detecting(provisional: bool) -> float:
        times = [seconds(lambda i=image: client.detect("b", i.path, provisional=provisional)) for image in task.targets]  # type: ignore[misc]
        return 1000 * statistics.fmean(times)

    def check() -> None:
        for image in task.checked:
            client.add("b", image.path, _marks(image), complete=True)
        client.report("b")

    for image in task.examples:
        client.add("b", image.path, _marks(image))
    light, before = seconds(lambda: client.report("b")), detecting(False)
    full, after, report = seconds(check), detecting(False), 1000 * seconds(lambda: client.report("b"))
    client.delete_checked("b", next(client.checked_images("b")).id)
    client.detect("b", task.targets[0].path, provisional=True)
    during = detecting(True)
    client.delete_bank("b")
    return [f"{light:.1f}", f"{full:.0f}", *(f"{ms:.0f}" for ms in (before, after, during, report))]


def _marks(image: LabelledImage) -> list[Mark]:
    return [{"label": item.label, "box": item.box} for item in image.annotations]
