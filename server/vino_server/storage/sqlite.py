"""Banks in one SQLite file, for a server without Redis."""

import errno
import logging
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from queue import Empty, SimpleQueue

from vino_server.messages.problems import NO_ROOM, Problem
from vino_server.storage.backend import REVISION, Commit, Place, Table, full, unavailable
from vino_server.storage.reserve import CHUNK, Reserve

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
SIZES = """SELECT page_count * page_size, freelist_count * page_size
           FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
RESERVE_BYTES = 16 << 20
"""With a sixteenth of the database on top, it holds the log of the largest deletion."""

log = logging.getLogger(__name__)


class SqliteBackend:
    def __init__(self, path: Path, timeout: float) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path, self.timeout = path, timeout
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._reserve = Reserve(path.with_name(f"{path.name}-reserve"))
        self._write(lambda database: bool(database.executescript(SCHEMA)), urgent=True)
        with suppress(Problem):
            self._write(lambda _: True)  # Sets the reserve aside.

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                database = self._idle.get_nowait()
            except Empty:
                database = sqlite3.connect(self.path, self.timeout, isolation_level=None, check_same_thread=False)
                # Some builds would overwrite deleted pages, which takes as much room in the log as is deleted.
                database.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;")
            try:
                with database:
                    yield database
            finally:
                self._idle.put(database)
        except (sqlite3.Error, OSError) as error:
            log.warning("SQLite failed on %s: %s", self.path, error)
            no_room = error.errno in NO_ROOM if isinstance(error, OSError) else error.sqlite_errorcode in FULL
            raise (full() if no_room else unavailable()) from error

    def _write(self, change: Callable[[sqlite3.Connection], bool], urgent: bool = False) -> bool:
        """One transaction. On a full disk an `urgent` one may use the reserve, which others must leave whole."""

        def attempt() -> bool:
            with self._connection() as database:
                database.execute("BEGIN IMMEDIATE")
                changed = change(database)
                if not urgent:
                    self._leave_room(database)
                return changed

        try:
            return attempt()
        except Problem as problem:
            if problem.status != HTTPStatus.INSUFFICIENT_STORAGE:
                raise
            self._empty_log()
            if not urgent:
                raise
        self._reserve.release()
        try:
            return attempt()
        finally:
            self._empty_log()

    def _empty_log(self) -> None:
        """Gives the disk back what the log took, if the database has room for its pages."""
        with suppress(Problem), self._connection() as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _leave_room(self, database: sqlite3.Connection) -> None:
        """The file never shrinks, so its free pages stand for up to half of the reserve: deleting lets writes go on."""
        size, unused = database.execute(SIZES).fetchone()
        wanted = RESERVE_BYTES + size // 16 // CHUNK * CHUNK
        self._reserve.keep(max(wanted - unused, wanted // 2))
        if size - self.path.stat().st_size > shutil.disk_usage(self.path).free:
            raise OSError(errno.ENOSPC, "the log could not be moved into the database")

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

        def change(database: sqlite3.Connection) -> bool:
            if (_value(database, place, "records", REVISION) or b"").decode() != commit.expected:
                return False
            if not commit.revision:
                for table in ("fields", "banks", "leases"):
                    database.execute(f"DELETE FROM {table} WHERE {IN_BANK}", key)
                return True
            delete = f"DELETE FROM fields WHERE {IN_BANK} AND part = ? AND field = ?"
            database.executemany(delete, ((*key, *item) for item in commit.deletes))
            database.executemany(PUT, ((*key, *item) for item in commit.puts()))
            database.execute(PUT, (*key, "records", REVISION, commit.revision.encode()))
            database.execute("INSERT OR REPLACE INTO banks VALUES (?, ?, ?)", (*key, commit.summary))
            return True

        return self._write(change, urgent=commit.frees)

    def keep_derived(self, place: Place, values: dict[str, bytes]) -> None:
        rows = [(place.user, place.bank, "derived", *item) for item in values.items()]
        self._write(
            lambda database: bool(_value(database, place, "records", REVISION) and database.executemany(PUT, rows))
        )

    def lease(self, place: Place, name: str, holder: str, seconds: float) -> bool:
        query = """INSERT INTO leases VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                   SET holder = excluded.holder, until = excluded.until WHERE holder = excluded.holder OR until <= ?"""
        row = place.user, place.bank, name, holder, (now := time.time()) + seconds, now
        return self._write(lambda database: database.execute(query, row).rowcount > 0, urgent=True)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()


def _value(database: sqlite3.Connection, place: Place, table: Table, field: str) -> bytes | None:
    query = f"SELECT value FROM fields WHERE {IN_BANK} AND part = ? AND field = ?"
    row = database.execute(query, (place.user, place.bank, table, field)).fetchone()
    return row[0] if row else None
