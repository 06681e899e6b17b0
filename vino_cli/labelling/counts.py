"""A CSV file with a row for each photo, and a column for each label."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path

from vino_cli.labelling.target import Outcomes, Target
from vino_cli.spreadsheets import ENCODING, inert, spreadsheet
from vino_client import Failure
from vino_core.data.drafts import drafted
from vino_core.errors import InputError

LAST_COLUMNS = ["total", "truncated", "error"]


class CountsFile(Target):
    def __init__(self, path: Path, folder: Path, append: bool) -> None:
        super().__init__(path, masks=False)
        self.folder, self.append = folder, append and path.exists()
        self.files = {row[0] for row in self._earlier()}

    def has(self, photo: Path) -> bool:
        return self._name(photo) in self.files

    def expect(self, labels: Mapping[int, str]) -> None:
        self.names = dict(labels)
        if self.append and next(self._earlier(), None) != self._header():
            raise InputError(
                f"the first row of {self.path} is not {','.join(self._header())}; "
                "save it with those columns and commas, or name another --out"
            )

    def write(self, outcomes: Outcomes) -> None:
        if not self.names:
            return
        with drafted(self.path) as draft, spreadsheet(draft, self._header()) as write:
            for row in list(self._earlier())[1:]:
                write(row)
            for photo, outcome in outcomes():
                if isinstance(outcome, Failure):
                    write([self._name(photo), *[""] * (len(self.names) + 2), outcome.error])
                else:
                    counts = [outcome.counts.get(label, 0) for label in self.names.values()]
                    write([self._name(photo), *counts, sum(counts), str(outcome.truncated).lower(), ""])

    def _header(self) -> list[str]:
        return ["file", *map(inert, self.names.values()), *LAST_COLUMNS]

    def _name(self, photo: Path) -> str:
        return inert(photo.relative_to(self.folder).as_posix()).encode(errors="replace").decode()

    def _earlier(self) -> Iterator[list[str]]:
        """With the header, but without the photos that failed: they are tried again."""
        if self.append:
            try:
                with self.path.open(encoding=ENCODING, newline="") as file:
                    yield from (row for row in csv.reader(file) if row and not _is_failure(row))
            except UnicodeError as error:
                raise InputError(f"{self.path} is not UTF-8 text; save it as CSV UTF-8") from error


def _is_failure(row: list[str]) -> bool:
    return len(row) > len(LAST_COLUMNS) and bool(row[-1]) and not any(row[1:-1])
