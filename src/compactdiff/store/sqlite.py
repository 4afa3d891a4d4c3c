"""The store in one private SQLite file."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from compactdiff.store.database import LOCKED, Database, Row, Transaction

_APPLICATION_ID = int.from_bytes(b"cdif")
_READ_ONLY = "is read-only; make it and its folder writable, or set COMPACTDIFF_STORE to another place"
_PROBLEMS = {
    sqlite3.SQLITE_BUSY: LOCKED,
    sqlite3.SQLITE_LOCKED: LOCKED,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_FULL: "has no room; free some disk space",
    sqlite3.SQLITE_CORRUPT: "is damaged; restore it from a backup, or move it away to start a new one",
    sqlite3.SQLITE_NOTADB: "is damaged or is not a store; check the path, or move the file away",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check that it is a file that you may read and write",
}
# Closing a file drops all of a process's locks on it, so no thread may connect while another creates it.
_CREATING = threading.Lock()


class _Transaction(Transaction):
    dialect = "sqlite"
    _connection: sqlite3.Connection

    def run(self, sql: str, *parameters: object) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        marks = ", ".join("?" * len(columns))
        self._connection.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)

    def index(self, originals: Iterable[tuple[int, str]]) -> None:
        self.insert("words", ("rowid", "line"), originals)

    def version(self) -> int | None:
        if self.run("PRAGMA application_id")[0][0] == _APPLICATION_ID:
            return int(self.run("PRAGMA user_version")[0][0])
        return None if self.run("SELECT 1 FROM sqlite_master LIMIT 1") else 0

    def set_version(self, version: int) -> None:
        self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {version}")


class Sqlite(Database):
    """Connects for each transaction, so that it never writes to a file that has been moved or deleted."""

    def __init__(self, path: Path, timeout: float) -> None:
        super().__init__(str(path), timeout)
        self._path = path

    def holders(self, word: str, *, as_prefix: bool) -> tuple[str, str]:
        return "SELECT rowid FROM words WHERE words MATCH ?", f'"{word}"' + "*" * as_prefix

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Transaction]:
        with self._connection(write=write) as connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield _Transaction(connection)
            connection.execute("COMMIT")

    def _erase_deleted(self) -> None:
        with self._connection(write=True) as connection:
            # The index only marks words as deleted until it is merged.
            connection.execute("INSERT INTO words (words) VALUES ('optimize')")
            is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise self.error("is being read by another process; deleted text stays on disk until that ends")

    @contextmanager
    def _connection(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        try:
            address = self._address(write=write)
            with closing(
                sqlite3.connect(address, timeout=self._timeout, isolation_level=None, uri=True)
            ) as opened:
                if write:
                    self._prepare_to_write(opened)
                yield opened
        except sqlite3.Error as error:
            other = f"cannot be used ({error}); check the file, its disk and the room left on it"
            raise self.error(_PROBLEMS.get(_code(error), other)) from error
        except OSError as error:
            cause = str(error.strerror).lower()
            raise self.error(f"cannot be opened: {cause}; set COMPACTDIFF_STORE to another place") from error

    def _address(self, *, write: bool) -> str:
        with _CREATING:
            if not self._path.exists():
                if not write:
                    return ":memory:"
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # SQLite gives its journals the mode of this file.
                with suppress(FileExistsError):
                    self._path.resolve().touch(mode=0o600, exist_ok=False)
        # Where SQLite could not make its journals, and none is there, nobody is writing.
        is_frozen = not (write or os.access(self._path.parent, os.W_OK) or Path(f"{self._path}-wal").exists())
        return f"{self._path.as_uri()}?{'immutable=1' if is_frozen else 'mode=rw'}"

    def _prepare_to_write(self, connection: sqlite3.Connection) -> None:
        for setting in ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {setting}")
        if connection.execute("PRAGMA page_count").fetchone()[0]:
            return
        # A write-ahead log lets readers and a writer work at once. The switch ignores the time-out.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
