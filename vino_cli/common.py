"""What the commands share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

    from vino_client import Client
    from vino_client.client import DetectOptions
    from vino_server.settings import Settings

DRAWN_SUFFIX = ".found.jpg"
Url = Annotated[str | None, typer.Option(envvar="VINO_URL", help="A server. With none, the banks on this machine.")]
BankOption = Annotated[str, typer.Option("--bank", "-b", help="The bank of examples.")]
VIDEO_SUFFIXES = frozenset(".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ts .webm .wmv".split())  # noqa: SIM905
BankOrExport = Annotated[str, typer.Option("--bank", "-b", help="The bank of examples, or an export's .vino file.")]
Region = Annotated[str | None, typer.Option(help="Look only here: x1,y1,x2,y2, or a polygon's x,y,x,y,x,y,...")]
ObjectSize = Annotated[float | None, typer.Option(min=1, help="The usual object's side in pixels, if you know it.")]
Step = Annotated[int, typer.Option(min=1, help="Of a video, take one frame in so many.")]
Window = Annotated[
    int | None, typer.Option(min=128, max=8192, help="Read images in windows of this side, as very large TIFFs are.")
]
Threshold = Annotated[float | None, typer.Option(min=0, max=1, help="By default each label's own, or the model's.")]


class Quality(StrEnum):
    fast = "fast"
    auto = "auto"
    best = "best"


def read_settings() -> "Settings":
    from pydantic import ValidationError

    from vino_core.errors import InputError
    from vino_server.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        place = f"VINO_{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        raise InputError(place + first["msg"].removeprefix("Value error, ")) from None


@contextmanager
def connect(url: str | None) -> Iterator["Client"]:
    from vino_client import Client

    if url:
        with Client(url) as client:
            yield client
        return
    from vino_server.serving import private_server

    with private_server(read_settings()) as (address, key), Client(address, key) as client:
        yield client


def progress_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(*columns, console=Console(stderr=True, markup=False, highlight=False))


def shown(text: object) -> str:
    """Users' text, without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def counts_text(counts: Mapping[str, int], empty: str = "nothing found") -> str:
    return ", ".join(f"{count} {label}" for label, count in counts.items()) or empty


def print_table(header: list[str], rows: list[list[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(shown("" if cell is None else cell) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 10_000
    console.print(table)


def numbers(text: str, names: str) -> list[float]:
    if len(values := _numbers(text)) != len(names.split(",")):
        raise typer.BadParameter(f"{text!r} is not {names} in pixels")
    return values


def detect_options(
    quality: Quality, threshold: float | None, masks: bool, region: str | None, object_size: float | None
) -> "DetectOptions":
    from vino_core.data.regions import box_and_polygon

    options: DetectOptions = {
        "quality": quality.value,
        "threshold": threshold,
        "masks": masks,
        "object_size": object_size,
    }
    if region is not None:
        if len(values := _numbers(region)) < 4 or len(values) % 2:
            raise typer.BadParameter(f"{region!r} is not x1,y1,x2,y2, or a polygon's x,y,x,y,x,y,... in pixels")
        options["region"] = values if len(values) == 4 else list(zip(values[::2], values[1::2], strict=True))
        box_and_polygon(options["region"])
    return options


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        return []
