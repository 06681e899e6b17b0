"""What the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

    from vino_client import Client
    from vino_server.settings import Settings

FILE_FAULTS = (413, 422)
"""The statuses that blame a file, and not the server."""
DRAWN_SUFFIX = ".found.jpg"
Url = Annotated[str | None, typer.Option(envvar="VINO_URL", help="A server. With none, the banks on this machine.")]
BankOption = Annotated[str, typer.Option("--bank", "-b", help="The bank of examples.")]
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
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = []
    if len(values) != len(names.split(",")):
        raise typer.BadParameter(f"{text!r} is not {names} in pixels")
    return values
