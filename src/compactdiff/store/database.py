"""What the store needs of a database, and what SQLite and PostgreSQL share."""

import os
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, Literal

from compactdiff.context.errors import CompactdiffError
from compactdiff.store import schema

Row = Sequence[Any]
Work = Literal["migration", "event"]

LOCKED = "is locked by another process; try again when that one has finished"
_MOST_PARAMETERS = 500
GLANCE = 0.1
"""The seconds given to a store that has already been waited for in vain."""

_stalled: set[tuple[str, float, bool]] = set()
"""The name and time-out of each such store, and whether it was for writing. Many Stores may lead to one."""


class StoreError(CompactdiffError):
    """The store cannot be read or written now. A later call tries afresh."""


class Reading:
    """SQL with `?` for parameters. By itself it reads a database in which nothing was ever stored."""

    def run(self, sql: str, *parameters: object) -> list[Row]:
        return []

    def run_for_each(self, sql: str, *parameters: object, among: Sequence[object]) -> Iterator[Row]:
        """Run a query that ends in `IN` over any number of values."""
        for start in range(0, len(among), _MOST_PARAMETERS):
            values = among[start : start + _MOST_PARAMETERS]
            yield from self.run(f"{sql} ({', '.join('?' * len(values))})", *parameters, *values)


class Transaction(Reading, ABC):
    """The few operations that each database spells in its own way."""

    dialect: schema.Dialect

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @abstractmethod
    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def index(self, originals: Iterable[tuple[int, str]]) -> None:
        """Index each original's key under its words, which spaces part."""

    def exclude_others(self, work: Work) -> None:
        """Wait for every other transaction that does this work, unless there is only ever one writer."""

    @abstractmethod
    def version(self) -> int | None:
        """The version of the schema: 0 in an empty database, None in another program's."""

    @abstractmethod
    def set_version(self, version: int) -> None: ...


class Database(ABC):
    """Runs one transaction at a time, on a schema that is up to date."""

    def __init__(self, name: str, timeout: float) -> None:
        self.name = name
        self._patience = timeout
        self._lock = threading.RLock()
        self._failures: dict[bool, tuple[float, str]] = {}
        with _REGISTRY_LOCK:
            _guard_forks()
            _DATABASES.add(self)

    @abstractmethod
    def holders(self, word: str, *, as_prefix: bool) -> tuple[str, str]:
        """A query for the keys of the originals indexed under `word`, and its one parameter."""

    @abstractmethod
    def _transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """Commits on success, and turns the driver's errors into StoreError."""

    @abstractmethod
    def _erase_deleted(self) -> None:
        """Clear deleted rows out of the database's files."""

    def _disconnect(self) -> None:  # noqa: B027
        """Let go of the connection, if one outlives its transaction."""

    @contextmanager
    def reading(self) -> Iterator[Reading]:
        """One consistent view."""
        with self._turn(write=False):
            with self._transaction(write=False) as transaction:
                version = self._version(transaction)
                if version in (0, len(self.migrations())):
                    yield transaction if version else Reading()
                    return
            with self.writing() as migrated:
                yield migrated

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._turn(write=True), self._transaction(write=True) as transaction:
            if self._version(transaction) < len(self.migrations()):
                self._migrate(transaction)
            yield transaction

    def run(self, sql: str, *parameters: object) -> list[Row]:
        with self.reading() as reading:
            return reading.run(sql, *parameters)

    def erase_deleted(self) -> None:
        with self._lock:
            self._erase_deleted()

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def migrations(self) -> Sequence[schema.Migration]:
        return schema.MIGRATIONS

    def error(self, problem: str) -> StoreError:
        return StoreError(f"the store at {self.name} {problem}")

    @property
    def _timeout(self) -> float:
        """How long to wait for a lock: in full once, and then hardly at all until the store is back."""
        is_stalled = any((self.name, self._patience, write) in _stalled for write in (True, False))
        return min(GLANCE, self._patience) if is_stalled else self._patience

    @contextmanager
    def _turn(self, *, write: bool) -> Iterator[None]:
        """Threads that queued behind a failure share it, so that their time-outs do not add up."""
        asked = time.monotonic()
        with self._lock:
            failed, message = self._failures.get(write, (asked, ""))
            if failed > asked:
                raise StoreError(message)
            started = time.monotonic()
            try:
                yield
            except StoreError as error:
                self._failures[write] = time.monotonic(), str(error)
                if time.monotonic() - started > self._timeout / 2:
                    _stalled.add((self.name, self._patience, write))
                raise
            _stalled.difference_update((self.name, self._patience, kind) for kind in (write, False))

    def _version(self, transaction: Transaction) -> int:
        version = transaction.version()
        if version is None:
            raise self.error("is another program's database; give the store a place of its own")
        if version > len(self.migrations()):
            raise self.error(f"was written by a newer compactdiff (schema {version}); upgrade compactdiff")
        return version

    def _migrate(self, transaction: Transaction) -> None:
        transaction.exclude_others("migration")
        # Another process may have done it during the wait.
        for migration in self.migrations()[self._version(transaction) :]:
            for statement in migration(transaction.dialect):
                transaction.run(statement)
        transaction.set_version(len(self.migrations()))


_DATABASES: "weakref.WeakSet[Database]" = weakref.WeakSet()
_REGISTRY_LOCK = threading.RLock()
_paused: list[Database] = []


def _pause_all() -> None:
    """No connection may cross a fork: the child would share its socket, or believe it holds its locks."""
    _REGISTRY_LOCK.acquire()
    for database in list(_DATABASES):
        database._lock.acquire()
        _paused.append(database)
        database.close()


def _resume_all() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _REGISTRY_LOCK.release()


@cache
def _guard_forks() -> None:
    """Once, when the first database is made."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_pause_all, after_in_parent=_resume_all, after_in_child=_resume_all)
