"""A run's results so far, on disk: it is what lets a run resume, and keeps its memory flat."""

import json
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from vino_cli.labelling.photos import photos_in
from vino_client import Failure, Result
from vino_core.detections import Quality
from vino_core.errors import InputError

SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS pin (text TEXT);
CREATE TABLE IF NOT EXISTS outcomes (path BLOB PRIMARY KEY, stamp TEXT, failed INTEGER, outcome TEXT);
"""


@dataclass(frozen=True)
class Pin:
    """What must stay the same for all of a run's labels to agree."""

    folder: str
    bank: str
    revision: str
    model: str
    quality: Quality
    threshold: float | None
    masks: bool


class Journal:
    def __init__(self, path: Path, pin: Pin, restart: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.database = sqlite3.connect(path, timeout=0, isolation_level=None)
        try:
            self.database.executescript(SCHEMA + ("DELETE FROM pin; DELETE FROM outcomes;" if restart else ""))
        except sqlite3.Error as error:
            raise InputError(f"cannot use {path} ({error}); stop the other run, or delete the file") from error
        if row := self.database.execute("SELECT text FROM pin").fetchone():
            if changed := [name for name, value in json.loads(row[0]).items() if getattr(pin, name) != value]:
                self.database.close()
                raise InputError(
                    f"the {' and '.join(changed)} changed since this run began; give --restart to begin again"
                )
        else:
            self.database.execute("INSERT INTO pin VALUES (?)", (json.dumps(asdict(pin)),))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def has(self, path: Path) -> bool:
        """A file that failed, or has changed since, is done again."""
        query = "SELECT 1 FROM outcomes WHERE path = ? AND stamp = ? AND NOT failed"
        return self.database.execute(query, (_key(path), _stamp(path))).fetchone() is not None

    def put(self, path: Path, outcome: Result | Failure) -> None:
        row = _key(path), _stamp(path), isinstance(outcome, Failure), outcome.model_dump_json()
        self.database.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?)", row)

    def outcomes(self, folder: Path) -> Iterator[tuple[Path, Result | Failure]]:
        for path in photos_in(folder):
            if row := self.database.execute(
                "SELECT failed, outcome FROM outcomes WHERE path = ?", (_key(path),)
            ).fetchone():
                yield path, (Failure if row[0] else Result).model_validate_json(row[1])

    def finish(self) -> None:
        self.database.close()
        self.path.unlink()


def _key(path: Path) -> bytes:
    return os.fsencode(path.parent.resolve() / path.name)


def _stamp(path: Path) -> str:
    return f"{(status := path.stat()).st_size} {status.st_mtime_ns}" if path.exists() else ""
