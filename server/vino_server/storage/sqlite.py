"""Banks in one SQLite file, for a server without Redis."""

import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from vino_server.storage.backend import REVISION, Commit, Place, Table, full, unavailable

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS banks (user TEXT, bank TEXT, summary BLOB, PRIMARY KEY (user, bank));
CREATE TABLE IF NOT EXISTS fields (
    user TEXT, bank TEXT, part TEXT, field TEXT, value BLOB, PRIMARY KEY (user, bank, part, field));
CREATE TABLE IF NOT EXISTS leases (
    user TEXT, bank TEXT, name TEXT, holder TEXT, until REAL, PRIMARY KEY (user, bank, name));
"""
IN_BANK = "user = ? AND bank = ?"
PUT = "INSERT OR REPLACE INTO fields VALUES (?, ?, ?, ?, ?)"

log = logging.getLogger(__name__)


class SqliteBackend:
    def __init__(self, path: Path, timeout: float) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path, self.timeout = path, timeout
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        with self._connection() as database:
            database.executescript(SCHEMA)

    @contextmanager
    def _connection(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            try:
                database = self._idle.get_nowait()
            except Empty:
                database = sqlite3.connect(self.path, self.timeout, isolation_level=None, check_same_thread=False)
                database.execute("PRAGMA synchronous = FULL")
            try:
                with database:
                    if write:
                        database.execute("BEGIN IMMEDIATE")
                    yield database
            finally:
                self._idle.put(database)
        except sqlite3.Error as error:
            log.warning("SQLite failed on %s: %s", self.path, error)
            raise (full() if error.sqlite_errorcode == sqlite3.SQLITE_FULL else unavailable()) from error

    def ping(self) -> None:
        self.summaries("")

    def summaries(self, user: str) -> dict[str, bytes]:
        with self._connection() as database:
            return dict(database.execute("SELECT bank, summary FROM banks WHERE user = ?", (user,)))

    def records(self, place: Place) -> dict[str, bytes]:
        query = f"SELECT field, value FROM fields WHERE {IN_BANK} AND part = 'records'"
        with self._connection() as database:
            return dict(database.execute(query, (place.user, place.bank)))

    def fields(self, place: Place, table: Table) -> list[str]:
        query = f"SELECT field FROM fields WHERE {IN_BANK} AND part = ?"
        with self._connection() as database:
            return [field for (field,) in database.execute(query, (place.user, place.bank, table))]

    def get(self, place: Place, table: Table, fields: Sequence[str]) -> dict[str, bytes]:
        with self._connection() as database:
            return {field: value for field in fields if (value := _value(database, place, table, field)) is not None}

    def commit(self, place: Place, commit: Commit) -> bool:
        key = place.user, place.bank
        with self._connection(write=True) as database:
            if (_value(database, place, "records", REVISION) or b"").decode() != commit.expected:
                return False
            if not commit.revision:
                for table in ("fields", "banks", "leases"):
                    database.execute(f"DELETE FROM {table} WHERE {IN_BANK}", key)
                return True
            delete = f"DELETE FROM fields WHERE {IN_BANK} AND part = ? AND field = ?"
            database.executemany(delete, ((*key, *item) for item in commit.deletes))
            database.executemany(PUT, ((*key, *item) for item in commit.puts))
            database.execute(PUT, (*key, "records", REVISION, commit.revision.encode()))
            database.execute("INSERT OR REPLACE INTO banks VALUES (?, ?, ?)", (*key, commit.summary))
            return True

    def keep_derived(self, place: Place, values: dict[str, bytes]) -> None:
        with self._connection(write=True) as database:
            if _value(database, place, "records", REVISION):
                database.executemany(PUT, ((place.user, place.bank, "derived", *item) for item in values.items()))

    def lease(self, place: Place, name: str, holder: str, seconds: float) -> bool:
        query = """INSERT INTO leases VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                   SET holder = excluded.holder, until = excluded.until WHERE holder = excluded.holder OR until <= ?"""
        now = time.time()
        with self._connection(write=True) as database:
            return database.execute(query, (place.user, place.bank, name, holder, now + seconds, now)).rowcount > 0

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()


def _value(database: sqlite3.Connection, place: Place, table: Table, field: str) -> bytes | None:
    query = f"SELECT value FROM fields WHERE {IN_BANK} AND part = ? AND field = ?"
    row = database.execute(query, (place.user, place.bank, table, field)).fetchone()
    return row[0] if row else None
