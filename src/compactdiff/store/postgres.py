"""The store in the schema `compactdiff` of a PostgreSQL database."""

import re
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from compactdiff.context.errors import InputError, MissingExtraError
from compactdiff.context.text import shorten
from compactdiff.store.database import GLANCE, LOCKED, Database, Row, Transaction, Work

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict, make_conninfo
except ImportError:
    raise MissingExtraError("a store on PostgreSQL", "postgres") from None

Options = dict[str, str | int | None]

# One lock for both would deadlock: a migration takes its own before a conversation's row, an event after.
_ADVISORY_LOCKS = {"migration": int.from_bytes(b"cdif-mig"), "event": int.from_bytes(b"cdif-evt")}
_WORDS_A_ROW = 5_000  # A tsvector holds a megabyte.
# One whose machine has vanished must not keep the others out.
_GIVE_UP_ON_A_WRITER = "SET LOCAL idle_in_transaction_session_timeout = '60s';"
_SLOWEST_STATEMENT, _SLOWEST_VACUUM = 60, 600
"""In seconds, beyond any wait for a lock. A server that says nothing for longer is taken to have frozen."""
# Without these a server that vanishes holds the agent up for many minutes. The URL may override them.
_DEFAULTS: Options = {
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
    "application_name": "compactdiff",
}
_PROBLEMS = {
    "55P03": LOCKED,
    "25006": "is read-only; give the URL of the primary server",
    "53100": "has no room; free some disk space on the server",
    "42501": "denies this role what it needs; let it create, or own, the schema compactdiff",
}

_silent: dict[str, threading.Thread | None] = {}


class Connection(psycopg.Connection[Row]):
    """Gives up on a server that is silent for `patience` seconds.

    No setting does that: the machine of a frozen server still answers keepalives, and the time-outs of
    statements are the server's to keep.
    """

    patience: float = _SLOWEST_STATEMENT

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        def bounded() -> Any:
            heard = time.monotonic()
            try:
                wanted = next(gen)
                while time.monotonic() - heard < self.patience:
                    if ready := (yield wanted):  # The driver also comes by now and then with nothing.
                        heard = time.monotonic()
                    wanted = gen.send(ready)
            except StopIteration as done:
                return done.value
            self.close()
            raise psycopg.OperationalError("the server stopped answering")

        return super().wait(bounded(), *arguments, **options)


class _Transaction(Transaction):
    dialect = "postgres"
    _connection: Connection

    def run(self, sql: str, *parameters: object) -> list[Row]:
        cursor = self._connection.execute(sql.replace("?", "%s"), parameters or None, binary=True)
        return cursor.fetchall() if cursor.description else []

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        with self._connection.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def index(self, originals: Iterable[tuple[int, str]]) -> None:
        rows = (
            (key, " ".join(words[start : start + _WORDS_A_ROW]))
            for key, line in originals
            for words in [line.split()]
            for start in range(0, len(words), _WORDS_A_ROW)
        )
        self.insert("words", ("original", "words"), rows)

    def exclude_others(self, work: Work) -> None:
        self.run(f"SELECT 1 FROM pg_advisory_xact_lock({_ADVISORY_LOCKS[work]})")

    def version(self) -> int | None:
        tables = {
            name for (name,) in self.run("SELECT tablename FROM pg_tables WHERE schemaname = 'compactdiff'")
        }
        if {"version", "originals"} <= tables:
            [(version,)] = self.run("SELECT max(version) FROM compactdiff.version")
            return version and int(version)
        return None if tables else 0

    def set_version(self, version: int) -> None:
        self.run("DELETE FROM version")
        self.run("INSERT INTO version VALUES (?)", version)


class Postgres(Database):
    """Keeps one connection. Nothing outlasts a transaction on it, so it may lead to a pooler."""

    def __init__(self, url: str, timeout: float) -> None:
        self._options = _DEFAULTS | _parse(url)
        place = ":".join(str(self._options[part]) for part in ("host", "port") if part in self._options)
        super().__init__(f"postgresql://{place}/{self._options.get('dbname', '')}", timeout)
        self._connection: Connection | None = None

    def holders(self, word: str, *, as_prefix: bool) -> tuple[str, str]:
        return "SELECT original FROM words WHERE words @@ ?::tsquery", f"'{word}'" + ":*" * as_prefix

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Transaction]:
        with self._errors():
            connection = self._begin(write=write)
            try:
                yield _Transaction(connection)
                connection.execute("COMMIT")
            except BaseException:
                self._disconnect()  # Rolls back, in whatever state an interruption left the connection.
                raise

    def _erase_deleted(self) -> None:
        with self._errors():
            tables = ("conversations", "originals", "words", "batches", "events", "states")
            names = ", ".join(f"compactdiff.{table}" for table in tables)
            self._send(f"VACUUM (SKIP_LOCKED) {names}", _SLOWEST_VACUUM)

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._close()
            self._connection = None

    def _begin(self, *, write: bool) -> Connection:
        begin = (
            f"BEGIN ISOLATION LEVEL {'READ COMMITTED' if write else 'REPEATABLE READ, READ ONLY'};"
            "SET LOCAL search_path = compactdiff;"
            f"SET LOCAL lock_timeout = {max(round(self._timeout * 1000), 1)};"
            f"{_GIVE_UP_ON_A_WRITER if write else ''}"
            "SELECT set_config('synchronous_commit', 'on', true) "
            "WHERE current_setting('synchronous_commit') = 'off'"
        )
        patience = self._timeout + _SLOWEST_STATEMENT
        if self._connection is not None:
            # The server may have restarted or frozen since, or dropped the idle connection.
            with suppress(psycopg.Error):
                connection = self._send(begin, max(float(self._options["connect_timeout"] or 0), 2))
                connection.patience = patience
                return connection
            self._disconnect()
        return self._send(begin, patience)

    def _send(self, sql: str, patience: float) -> Connection:
        if self._connection is None:
            address = make_conninfo("", **self._options | {"client_encoding": "utf8"})
            try:
                _require_awake(address)
                self._connection = Connection.connect(address, autocommit=True, prepare_threshold=None)
            except psycopg.errors.ConnectionTimeout:
                _silent.setdefault(address, None)
                raise
            self._close = weakref.finalize(self, self._connection.close)
        self._connection.patience = patience
        self._connection.execute(sql)
        return self._connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            self._disconnect()
            cause = str(error).partition("\n")[0].rpartition("failed: ")[2]
            if password := self._options.get("password"):
                cause = cause.replace(str(password), "[secret]")
            other = f"cannot be used ({shorten(cause, 200)}); check the server and the URL"
            # The driver's exception holds the connection, and with it the password.
            raise self.error(_PROBLEMS.get(error.sqlstate or "", other)) from None


def _require_awake(address: str) -> None:
    """A server that has let a connection time out is tried from a thread, until it answers in any way."""

    def knock() -> None:
        try:
            Connection.connect(address).close()
        except psycopg.errors.ConnectionTimeout:
            return
        except psycopg.Error:
            pass
        _silent.pop(address, None)

    if address in _silent and not ((knocking := _silent.get(address)) and knocking.is_alive()):
        knocking = _silent[address] = threading.Thread(target=knock, name="compactdiff-store", daemon=True)
        knocking.start()
        knocking.join(GLANCE)
    if address in _silent:
        raise psycopg.errors.ConnectionTimeout("connection timeout expired")


def _parse(url: str) -> Options:
    """Refuses without quoting: in a malformed URL any part may be the password."""
    with suppress(psycopg.Error, UnicodeError):
        if not re.search(r"[@/?].*@", url.partition("://")[2]):
            return conninfo_to_dict(url)
    raise InputError(
        "the store's URL is malformed; write postgresql://USER:PASSWORD@HOST/DATABASE, "
        "with any @, /, ? or % inside a part percent-encoded"
    )
