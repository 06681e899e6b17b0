"""CSV files that a spreadsheet opens rightly."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

ENCODING = "utf-8-sig"
"""Excel needs the mark."""
WriteRow = Callable[[Iterable[object]], object]


@contextmanager
def spreadsheet(path: Path, header: Iterable[str]) -> Iterator[WriteRow]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=ENCODING, errors="replace", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(map(inert, header))
        yield lambda row: rows.writerow(inert(cell) if isinstance(cell, str) else cell for cell in row)


def inert(text: str) -> str:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
