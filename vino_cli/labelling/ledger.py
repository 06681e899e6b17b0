"""What a training set remembers of its photos, in a hidden file that moves with it."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vino_client.journal import stamp_of
from vino_core.errors import InputError

SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS digests (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT);
CREATE TABLE IF NOT EXISTS photos (name BLOB PRIMARY KEY, digest TEXT, source BLOB, labels TEXT, doubt, objects);
CREATE INDEX IF NOT EXISTS by_digest ON photos (digest);
"""


class Labelled(NamedTuple):
    name: Path
    """Under `images`."""
    digest: str
    """Of the photo."""
    labels: str
    """The digest of the label file as the model made it."""
    doubt: float
    objects: int


class Ledger:
    """One run has it at a time, and nothing is kept until `commit`."""

    def __init__(self, path: Path | str) -> None:
        try:
            self.database = sqlite3.connect(path, timeout=0)
            self.database.executescript(f"{SCHEMA} BEGIN IMMEDIATE;")
        except sqlite3.Error as error:
            raise InputError(f"cannot use {path} ({error}); stop the other run, or delete the file") from error

    def settings(self) -> dict[str, Any]:
        return dict(self.database.execute("SELECT * FROM settings"))

    def digest(self, photo: Path) -> str:
        """A file is read once, until it changes."""
        key = os.fsencode(photo.absolute()), stamp_of(photo)
        if row := self.database.execute("SELECT digest FROM digests WHERE path = ? AND stamp = ?", key).fetchone():
            return str(row[0])
        with photo.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.database.execute("INSERT OR REPLACE INTO digests VALUES (?, ?, ?)", (*key, digest))
        return digest

    def of_photo(self, photo: Path) -> Labelled | None:
        """A photo is known by its content and file name, wherever it has moved."""
        return next(self._rows("WHERE digest = ? AND source = ?", self.digest(photo), os.fsencode(photo.name)), None)

    def named(self, name: Path) -> Labelled | None:
        return next(self._rows("WHERE name = ?", os.fsencode(name.as_posix())), None)

    def by_doubt(self) -> Iterator[Labelled]:
        return self._rows("ORDER BY doubt DESC, name")

    def put(self, photo: Path, item: Labelled) -> None:
        row = os.fsencode(item.name.as_posix()), item.digest, os.fsencode(photo.name), *item[2:]
        self.database.execute("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?, ?, ?)", row)

    def commit(self, **settings: object) -> None:
        self.database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", settings.items())
        self.database.commit()

    def _rows(self, which: str, *values: object) -> Iterator[Labelled]:
        rows = self.database.execute(f"SELECT name, digest, labels, doubt, objects FROM photos {which}", values)
        return (Labelled(Path(os.fsdecode(name)), *rest) for name, *rest in rows)
