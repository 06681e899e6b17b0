"""Where a command's detections come from: a server's bank, or an export in this process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vino_cli.common import connect, read_settings
from vino_client import Result, VinoError
from vino_client.client import DetectOptions
from vino_client.finder import Finder, ServerFinder
from vino_client.images import ImageLike, as_upload
from vino_core.data.digests import digest_of
from vino_core.data.images import image_size
from vino_core.errors import InputError, WeightsError
from vino_server.messages.results import result_of

if TYPE_CHECKING:
    from vino_core.engine import Engine


class ExportFinder(Finder):
    def __init__(self, export: bytes, load_engine: Callable[[], "Engine"]) -> None:
        from vino_core import Detector

        self._thread = ThreadPoolExecutor(1)  # An engine's jobs belong on one.
        self.detector = self._thread.submit(lambda: Detector.load(export, engine=load_engine())).result()
        self._thread.submit(self.detector.prepare).result()
        bank = self.detector.bank
        revision = digest_of(ascii((bank.contents.key, bank.labels)).encode())
        labels = {id: label.name for id, label in bank.labels.items()}
        super().__init__("export", revision, self.detector.engine.weights_id, labels)

    def detect(self, images: Sequence[ImageLike], options: DetectOptions) -> list[Result]:
        names, files = zip(*map(as_upload, images), strict=True)
        keywords: dict[str, Any] = {name: value for name, value in options.items() if name != "revision"}
        try:
            found = self._thread.submit(self.detector.detect_many, files, **keywords).result()
        except InputError as error:
            raise VinoError(422, f"{names[0]}: {error}") from error
        except WeightsError:
            raise
        except Exception as error:
            raise VinoError(500, repr(error)) from error
        rows = zip(names, files, found, strict=True)
        return [result_of(name, image_size(file), item, self.detector.bank) for name, file, item in rows]

    def boxes(self) -> Iterator[Sequence[float]]:
        yield from (record.box for record in self.detector.bank.records.values() if record.box and not record.negative)
        yield from (box for record in self.detector.bank.checked.values() for box in record.image.boxes)


def export_named(bank: str) -> bytes | None:
    """`--bank` may be an export's file. A bank's name may end like one, but has no slash."""
    path = Path(bank)
    return path.read_bytes() if path.name != bank or (path.suffix == ".vino" and path.is_file()) else None


def engine_loader() -> Callable[[], "Engine"]:
    """It can be sent to another machine, and holds no setting but the model's."""
    from vino_core.engine import Engine

    settings = read_settings()
    return partial(Engine.load, settings.weights, settings.device, settings.precision)


@contextmanager
def open_finder(bank: str, url: str | None) -> Iterator[Finder]:
    if (export := export_named(bank)) is not None:
        yield ExportFinder(export, engine_loader())
        return
    with connect(url) as client:
        yield ServerFinder(client, bank)
