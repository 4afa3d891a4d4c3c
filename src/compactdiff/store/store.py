"""The store: what each conversation dropped, what each compaction lost, and where its writers had got to."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from compactdiff.config.loading import home_folder
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.context.session import iso_time
from compactdiff.store.database import Database, Reading, StoreError, Transaction
from compactdiff.store.encoding import UnreadableError, decode, encode
from compactdiff.store.events import Event, Record, joined_report, read_events
from compactdiff.store.originals import (
    Batch,
    Draft,
    Match,
    Original,
    StoredArchive,
    read_batches,
    read_originals,
)
from compactdiff.store.search import Search

Location = str | os.PathLike[str] | None

_DAY = 86_400
_EXPIRY_INTERVAL = 3_600
_NAME = re.compile("[^\x00\ud800-\udfff]{1,500}")

_log = logging.getLogger("compactdiff")


class Conversation(Struct, frozen=True):
    """How much is stored for a conversation, and when it was last written to."""

    id: str
    originals: int
    events: int
    time: str


class Store:
    """Originals, events and state, in a SQLite file or at a postgresql:// URL.

    Threads, forks and other processes may share it. A write is on disk when its call returns, and whole or
    absent if the process dies before. `timeout` is the seconds to wait for another writer.
    """

    def __init__(
        self, location: Location = None, *, retention_days: float | None = None, timeout: float = 10
    ) -> None:
        if retention_days is not None:
            _check_days(retention_days)
        self._database = _database(location, timeout)
        self._retention_days = retention_days
        self._next_expiry = 0.0

    @property
    def location(self) -> str:
        """The path, or the URL without its credentials."""
        return self._database.name

    def __repr__(self) -> str:
        return f"Store({self.location!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the connection. A later call opens another."""
        self._database.close()

    def save(
        self,
        conversation: str,
        messages: Sequence[Message],
        raw: Sequence[Any] | None = None,
        *,
        reason: str = "compaction",
    ) -> list[str]:
        """Store messages as one batch, and give their ids. `raw` is the provider's own JSON for each."""
        _check_name(reason, "reason")
        if not all(isinstance(message, Message) for message in messages):
            raise InputError("the store takes compactdiff.Message values; give providers' items as raw")
        if raw is not None and len(raw) != len(messages):
            raise InputError(
                f"{len(raw)} raw items for {len(messages)} messages; give one, or None, for each"
            )
        if not messages:
            return []
        draft = Draft(messages, raw or [None] * len(messages))
        with self._writing(conversation) as (transaction, key):
            draft.write(transaction, key, time.time(), reason)
        return draft.ids

    def fetch(self, conversation: str | None, id: str) -> Original | None:
        """As with `search`, no conversation means all of them."""
        if not _NAME.fullmatch(id):
            return None
        with self._reading(conversation) as (reading, scope):
            keys = [key for (key,) in reading.run(f"SELECT key FROM originals WHERE id = ? AND {scope}", id)]
            return read_originals(reading, [max(keys)])[max(keys)] if keys else None

    def search(self, query: str, conversation: str | None = None, top: int = 5) -> list[Match]:
        """The best matches first. With no conversation it looks in all, which no agent should be let do."""
        archive = archive_of(self, conversation)
        return list(archive.matches(Search(archive, query).matches[:top]).values())

    def batches(self, conversation: str) -> list[Batch]:
        """Everything that was saved, oldest first."""
        _check_name(conversation, "conversation")
        with self._reading(conversation) as (reading, scope):
            return read_batches(reading, scope)

    def record(
        self,
        conversation: str,
        report: Report,
        *,
        source: str,
        duration: float | None = None,
        overflow_retries: int = 0,
    ) -> int:
        """Store the report of one compaction as an event, and give the event's id."""
        if len(report.compactions) != 1:
            raise InputError(f"an event holds one compaction, not {len(report.compactions)}; record each")
        record = Record(source=source, duration=duration, overflow_retries=overflow_retries, report=report)
        data = encode(record)
        with self._writing(conversation) as (transaction, key):
            return _add_event(transaction, key, data)

    def events(self, conversation: str | None = None, after: int = 0) -> list[Event]:
        """Oldest first. Poll with the last id seen as `after`."""
        with self._reading(conversation) as (reading, scope):
            return read_events(reading, scope, after)

    def report(self, conversation: str) -> Report | None:
        _check_name(conversation, "conversation")
        return joined_report(events) if (events := self.events(conversation)) else None

    def conversations(self) -> list[Conversation]:
        """The one last written to comes first."""
        with self._database.reading() as reading:
            return list(_summaries(reading, "TRUE").values())

    def get_state(self, conversation: str, key: str) -> Any:
        """The JSON value that was put under the key, or None."""
        _check_name(key, "state's key")
        _check_name(conversation, "conversation")
        with self._reading(conversation) as (reading, scope):
            return _state(reading, scope, key)

    def put_state(self, conversation: str, key: str, value: Any) -> None:
        swap_states(self, conversation, {key: value}, expected={})

    def delete(self, conversation: str) -> list[Conversation]:
        """Remove all of a conversation. Like the other deletions, it gives what was removed."""
        _check_name(conversation, "conversation")
        return self._delete("name = ?", conversation)

    def delete_older_than(self, days: float) -> list[Conversation]:
        """Remove the conversations that nothing has been written to for so long. None goes in part."""
        _check_days(days)
        return self._delete("time < ?", time.time() - days * _DAY)

    def delete_all(self) -> list[Conversation]:
        return self._delete("TRUE")

    def _delete(self, condition: str, *parameters: object) -> list[Conversation]:
        if not self._database.run(f"SELECT 1 FROM conversations WHERE {condition}", *parameters):
            return []
        with self._database.writing() as transaction:
            doomed = _summaries(transaction, condition, *parameters)
            # Asked again, as a conversation may have come back to life since it was counted.
            delete = f"DELETE FROM conversations WHERE key = ? AND {condition} RETURNING key"
            gone = {key for key in sorted(doomed) if transaction.run(delete, key, *parameters)}
        self._database.erase_deleted()
        return [summary for key, summary in doomed.items() if key in gone]

    @contextmanager
    def _writing(self, conversation: str) -> Iterator[tuple[Transaction, int]]:
        """Marks the conversation as active, which also makes its other writers wait."""
        _check_name(conversation, "conversation")
        with self._database.writing() as transaction:
            [(key,)] = transaction.run(
                "INSERT INTO conversations (name, time) VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET time = excluded.time RETURNING key",
                *(conversation, time.time()),
            )
            yield transaction, key
        if self._retention_days is None or time.time() < self._next_expiry:
            return
        self._next_expiry = time.time() + _EXPIRY_INTERVAL
        try:
            self.delete_older_than(self._retention_days)
        except StoreError as error:  # The write that led here has succeeded, and must not seem to fail.
            _log.warning("old conversations were not removed: %s", error)

    @contextmanager
    def _reading(self, conversation: str | None = None) -> Iterator[tuple[Reading, str]]:
        """Also gives the condition for that conversation's rows, or for all rows."""
        if conversation is not None:
            _check_name(conversation, "conversation")
        try:
            with self._database.reading() as reading:
                if conversation is None:
                    yield reading, "TRUE"
                else:
                    rows = reading.run("SELECT key FROM conversations WHERE name = ?", conversation)
                    yield reading, f"conversation = {rows[0][0]:d}" if rows else "FALSE"
        except UnreadableError as error:
            problem = "holds a record that is damaged or from a newer compactdiff; upgrade, or delete it"
            raise self._database.error(problem) from error


StoreOrPlace = Store | Location


def open_store(settings: Settings, given: StoreOrPlace = None) -> Store:
    """The store that was given, or else that the settings name. Nothing is opened until it is used."""
    if isinstance(given, Store):
        return given
    if not isinstance(given, str | os.PathLike | None):
        raise InputError(f"the store is {given!r}; give a compactdiff.Store, a path or a postgresql:// URL")
    return Store(settings.store.url if given is None else given, retention_days=settings.store.retention_days)


def swap_states(
    store: Store,
    conversation: str,
    states: Mapping[str, Any],
    *,
    expected: Mapping[str, Any],
    originals: tuple[Sequence[Message], Sequence[Any]] = ((), ()),
    event: Record | None = None,
) -> bool:
    """Write states, originals and an event together, unless another writer has changed what is expected."""
    draft, data = Draft(*originals) if originals[0] else None, encode(event) if event else None
    for key in states:
        _check_name(key, "state's key")
    rows = [(key, encode(value)) for key, value in states.items()]
    with store._writing(conversation) as (transaction, owner):
        if any(_state(transaction, f"conversation = {owner}", key) != old for key, old in expected.items()):
            return False
        if draft:
            draft.write(transaction, owner, time.time(), "compaction")
        for row in rows:
            transaction.run(
                "INSERT INTO states (conversation, name, value) VALUES (?, ?, ?) "
                "ON CONFLICT (conversation, name) DO UPDATE SET value = excluded.value",
                *(owner, *row),
            )
        if data:
            _add_event(transaction, owner, data)
    return True


def _add_event(transaction: Transaction, conversation: int, data: bytes) -> int:
    # Or a poller could see a later id commit first, and never look for this one.
    transaction.exclude_others("event")
    insert = "INSERT INTO events (conversation, time, event) VALUES (?, ?, ?) RETURNING key"
    return int(transaction.run(insert, conversation, time.time(), data)[0][0])


def _state(reading: Reading, scope: str, key: str) -> Any:
    rows = reading.run(f"SELECT value FROM states WHERE {scope} AND name = ?", key)
    return decode(rows[0][0]) if rows else None


def archive_of(store: Store, conversation: str | None) -> StoredArchive:
    """For a search that wants more than the matches."""
    with store._reading(conversation) as (_, scope):
        return StoredArchive(store._database, store._reading, scope)


def _database(location: Location, timeout: float) -> Database:
    place = os.fspath(home_folder() / "store.db" if location is None else location)
    if place.startswith(("postgresql://", "postgres://")):
        from compactdiff.store.postgres import Postgres

        return Postgres(place, timeout)
    if re.search(r"^\s*$|^:memory:$|://|password=|\x00", place):
        raise InputError("the store's location is neither a file's path nor a postgresql:// URL; give one")
    from compactdiff.store.sqlite import Sqlite

    return Sqlite(Path(place).expanduser().absolute(), timeout)


def _summaries(reading: Reading, condition: str, *parameters: object) -> dict[int, Conversation]:
    rows = reading.run(
        "SELECT c.key, name, (SELECT count(*) FROM originals WHERE conversation = c.key), "
        "(SELECT count(*) FROM events WHERE conversation = c.key), time FROM conversations c "
        f"WHERE {condition} ORDER BY time DESC, name",
        *parameters,
    )
    return {key: Conversation(name, saved, events, iso_time(last)) for key, name, saved, events, last in rows}


def _check_name(name: object, what: str) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(f"a {what} needs a name of 1 to 500 characters, with no NUL; give such a string")


def _check_days(days: float) -> None:
    if not days > 0:
        raise InputError(f"{days} days is no age at which to remove conversations; give a number above 0")
