"""A job's results so far, on disk: it is what lets the job resume, and keeps its memory flat."""

import json
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from vino_client.errors import VinoError
from vino_client.replies import Failure, Result

SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS pin (text TEXT);
CREATE TABLE IF NOT EXISTS outcomes (path BLOB PRIMARY KEY, stamp TEXT, failed INTEGER, outcome TEXT);
"""


class Journal:
    """`pin` is what must stay the same for all of the results to agree."""

    def __init__(self, path: Path, pin: Mapping[str, object], restart: bool = False) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        try:
            self.database = sqlite3.connect(path, timeout=0, isolation_level=None)
            self.database.executescript(SCHEMA + ("DELETE FROM pin; DELETE FROM outcomes;" if restart else ""))
        except sqlite3.Error as error:
            raise VinoError(409, f"cannot use {path} ({error}); stop the other run, or delete the file") from error
        if row := self.database.execute("SELECT text FROM pin").fetchone():
            then, now = json.loads(row[0]), json.loads(json.dumps(pin))
            if changed := [name for name in then | now if then.get(name) != now.get(name)]:
                self.database.close()
                raise VinoError(
                    409, f"the {' and '.join(changed)} changed since this run began; give --restart to begin again"
                )
        else:
            self.database.execute("INSERT INTO pin VALUES (?)", (json.dumps(pin),))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def has(self, key: bytes, stamp: str = "") -> bool:
        """What failed, or has another stamp by now, is done again."""
        query = "SELECT 1 FROM outcomes WHERE path = ? AND stamp = ? AND NOT failed"
        return self.database.execute(query, (key, stamp)).fetchone() is not None

    def put(self, key: bytes, outcome: Result | Failure, stamp: str = "") -> None:
        row = key, stamp, isinstance(outcome, Failure), outcome.model_dump_json(exclude_unset=True)
        self.database.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?)", row)

    def get(self, key: bytes) -> Result | Failure | None:
        row = self.database.execute("SELECT failed, outcome FROM outcomes WHERE path = ?", (key,)).fetchone()
        return (Failure if row[0] else Result).model_validate_json(row[1]) if row else None

    def finish(self) -> None:
        self.database.close()
        self.path.unlink()


def stamp_of(path: Path) -> str:
    """It changes when the file does."""
    return f"{(status := path.stat()).st_size} {status.st_mtime_ns}" if path.exists() else ""
