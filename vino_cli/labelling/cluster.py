"""The model in Ray Data's actors, one a GPU, from one export of the bank and its fit."""

import logging
import os
import secrets
import site
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from pydantic import TypeAdapter

from vino_cli.common import connect, read_settings, shown
from vino_cli.finders import ExportFinder, engine_loader, export_named
from vino_client import VinoError
from vino_client.client import DetectOptions
from vino_client.finder import Outcome, ServerFinder
from vino_core.errors import InputError, WeightsError

if TYPE_CHECKING:
    from vino_core.engine import Engine

CORES_AN_ACTOR = 4
"""At most. On a GPU they decode and resize; without one they run the model."""
BLOCK = 64
"""Photos that an actor takes at a time. Results come back, and are kept, a block at a time."""


class Cluster:
    """To `vino label` it is a `Finder`. Its workers must see the photos at the same paths."""

    def __init__(self, export: bytes, pin: dict[str, Any]) -> None:
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self.actors, self.resources = actors_for(nodes, read_settings().device != "cpu")
        self.load_engine = engine_loader()
        try:
            task = ray.remote(max_calls=1, **self.resources)(_fitted)
            export, own_pin, self.labels = ray.get(task.remote(export, self.load_engine))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        self.export, self.pin = ray.put(export), own_pin | pin

    def each(
        self, photos: Iterable[Path], image: Callable[[Path], Path], options: DetectOptions
    ) -> Iterator[tuple[Path, Outcome]]:
        """In no order."""
        import ray

        if not (items := [os.fsencode(image(photo).absolute()) for photo in photos]):
            return
        actors = min(self.actors, len(items))
        blocks = max(len(items) // BLOCK, actors)
        rows = ray.data.from_items(items, override_num_blocks=blocks).map_batches(
            Actor,
            fn_constructor_args=(lambda export=self.export: ray.get(export), self.load_engine, options),
            compute=ray.data.ActorPoolStrategy(size=actors),
            batch_size=len(items) // blocks,
            **self.resources,
        )
        adapter: TypeAdapter[Outcome] = TypeAdapter(Outcome)
        for row in rows.iter_rows():
            if not row["item"]:
                raise InputError(row["outcome"])
            yield Path(os.fsdecode(row["item"])), adapter.validate_json(row["outcome"])


def actors_for(nodes: list[dict[str, float]], use_gpus: bool) -> tuple[int, dict[str, int]]:
    """How many, and what each asks for."""
    if use_gpus and (chosen := [node for node in nodes if node.get("GPU")]):
        cores = min(CORES_AN_ACTOR, *(int(node.get("CPU", 0) // node["GPU"]) for node in chosen))
        return sum(int(node["GPU"]) for node in chosen), {"num_gpus": 1, "num_cpus": cores}
    if not (sizes := [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]):
        raise InputError("the Ray cluster has no workers; start some first")
    cores = min(CORES_AN_ACTOR, *sizes)
    return sum(size // cores for size in sizes), {"num_cpus": cores}


@contextmanager
def open_cluster(bank: str, url: str | None) -> Iterator[Cluster]:
    """A server, or the banks on this machine, serve only to make the export."""
    with _ray_running():
        pin = {}
        if (export := export_named(bank)) is None:
            with connect(url) as client, TemporaryDirectory() as scratch:
                pin = {"bank": bank, "revision": ServerFinder(client, bank).pin["revision"]}
                client.export_bank(bank, file := Path(scratch, "bank.vino"), fit=True)
                export = file.read_bytes()
        yield Cluster(export, pin)


@contextmanager
def _ray_running() -> Iterator[None]:
    """The cluster that `RAY_ADDRESS` names, or else a private one on loopback."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with TemporaryDirectory() as home:
        arguments: dict[str, Any] = {}
        if private := not os.environ.get("RAY_ADDRESS"):
            os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
            # Even with reporting off, a new Ray calls clouds' metadata services, unless its home has this file.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            arguments = {"address": "local", "runtime_env": {"env_vars": {"HOME": str(Path.home())}}}
        import ray

        with patch.dict(os.environ, {"HOME": home, "PYTHONUSERBASE": site.getuserbase()} if private else {}):
            context = ray.init(include_dashboard=False, log_to_driver=False, logging_level="ERROR", **arguments)
        with context:
            ray.data.DataContext.get_current().enable_progress_bars = False
            logging.getLogger("ray.data").setLevel(logging.ERROR)
            try:
                yield
            except ray.exceptions.RayError as error:
                raise InputError(f"Ray failed, and the same command carries on: {error}") from error


def _fitted(export: bytes, load_engine: Callable[[], "Engine"]) -> tuple[bytes, dict[str, Any], dict[int, str]]:
    """Once for all actors: the export with the fit of the workers' own model, its pin, and its labels."""
    finder = ExportFinder(export, load_engine)
    with TemporaryDirectory() as scratch:
        finder.detector.save(file := Path(scratch, "bank.vino"), fit=True)
        return file.read_bytes(), finder.pin, finder.labels


class Actor:
    def __init__(
        self, export: Callable[[], bytes], load_engine: Callable[[], "Engine"], options: DetectOptions
    ) -> None:
        self.finder, self.options = ExportFinder(export(), load_engine), options

    def __call__(self, block: dict[str, Any]) -> dict[str, Any]:
        photos, batch_size = map(Path, map(os.fsdecode, block["item"])), self.finder.detector.engine.batch_size
        try:
            outcomes = [item.model_dump_json() for _, item in self.finder.each(photos, Path, self.options, batch_size)]
        except (VinoError, WeightsError) as error:  # Ray would bury the message in tracebacks.
            return {"item": [b""], "outcome": [shown(error)]}
        return {"item": block["item"], "outcome": outcomes}
