"""Search all that agents' logs hold, through an index that is kept as a private cache."""

import os
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace
from zstandard import ZstdCompressor, ZstdDecompressor, ZstdError

from compactdiff import __version__
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.recall import (
    Fate,
    Recalled,
    Results,
    Spot,
    later_of,
    masked,
    originals_of,
    recalled,
    unescaped,
)
from compactdiff.config.loading import private_folder
from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.formats.discovery import ran_in
from compactdiff.formats.logs import read_sessions
from compactdiff.formats.source import Source
from compactdiff.store.database import LOCKED, Row, StoreError, Transaction
from compactdiff.store.encoding import UnreadableError, decode, encode
from compactdiff.store.schema import Migration
from compactdiff.store.search import (
    MOST_SPOKEN,
    STRIDE,
    Archive,
    Candidates,
    Found,
    Models,
    Search,
    Sql,
    checked_query,
    likeliest,
    precedence,
)
from compactdiff.store.sqlite import Sqlite
from compactdiff.store.words import Indexer, full_lookup
from compactdiff.text.ranking import Query, Span, Word, rank_among

_VERSION = 1
_TABLES = [
    "CREATE TABLE logs (path BLOB PRIMARY KEY, stamp TEXT)",
    "CREATE TABLE sessions (key INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB, name BLOB, digest BLOB, "
    "about BLOB, UNIQUE (path, name))",
    # The key of these three is a message's place.
    "CREATE TABLE messages (key INTEGER PRIMARY KEY, precedence INTEGER, size INTEGER, time REAL, "
    "digest BLOB, fate BLOB)",
    "CREATE TABLE texts (key INTEGER PRIMARY KEY, message BLOB)",
    "CREATE VIRTUAL TABLE words USING "
    "fts5(line, tokenize=\"ascii tokenchars '_'\", detail=none, columnsize=0)",
]
_MOST_RANKED, _LOCK_WAIT = 200, 10
_Result = TypeVar("_Result")
Progress = Callable[[int, int], None]


class Indexed(Struct, frozen=True, kw_only=True):
    """A session. Only its title is masked: the rest finds it again. `project` is where the agent ran."""

    path: str
    id: str
    format: str
    title: str | None
    project: str | None
    parent: str | None
    shares_file: bool


class LogHit(Struct, frozen=True):
    """`marks` are the spans of `passage.text` that hold the query's words."""

    session: Indexed
    spot: Spot
    passage: Recalled
    marks: tuple[Span, ...]


class LogHits(Struct, frozen=True):
    """Some of the `count` messages that match. `unread` logs were still waiting to be indexed."""

    hits: tuple[LogHit, ...]
    count: int
    unread: int


class _Cache(Sqlite):
    def migrations(self) -> Sequence[Migration]:
        return [lambda _: _TABLES]

    def error(self, problem: str) -> StoreError:
        return StoreError(f"the index of logs at {self.name} {problem}")


class _IndexedLogs(Archive):
    """Some of the sessions in the cache."""

    def __init__(self, database: _Cache, sessions: dict[int, Indexed], masking: Masking) -> None:
        self._database, self.sessions, self._mask = database, sessions, Mask(masking)
        self._within = f"rowid / {STRIDE} IN ({', '.join(map(str, sessions))})"

    def candidates(self, query: Query) -> Candidates:
        def holding(word: Word | None) -> Sql:
            if word is None:
                return f"SELECT key FROM messages WHERE {self._within}", []
            return self._holding([word])

        return likeliest(self._database.run, query, holding, "messages", _MOST_RANKED)

    def read(self, places: Iterable[int]) -> dict[int, Message]:
        unpack = ZstdDecompressor().decompress
        return {key: decode(unpack(data), Message) for key, data in self._rows("message FROM texts", places)}

    def spoken(self, conversation: int | None) -> Sequence[int]:
        first = (conversation or 0) * STRIDE
        scope = self._within if conversation is None else f"key >= {first} AND key < {first + STRIDE}"
        query = f"SELECT key FROM messages WHERE {scope} AND precedence < 2 ORDER BY time DESC, key DESC"
        return [key for (key,) in self._database.run(f"{query} LIMIT ?", MOST_SPOKEN)]

    def fates(self, places: Iterable[int]) -> dict[int, Fate]:
        return {key: decode(data, Fate) for key, data in self._rows("fate FROM messages", places)}

    def holding_all(self, query: Query, since: datetime | None, until: datetime | None) -> list[int]:
        ends = ((">=", since), ("<", until))
        period = " AND ".join(["TRUE", *(f"time {sign} {end.timestamp()}" for sign, end in ends if end)])
        held, parameters = self._holding(query.typed)
        order = "precedence, time DESC, key DESC"
        sql = f"SELECT key FROM ({held}) CROSS JOIN messages USING (key) WHERE {period} ORDER BY {order}"
        return [key for (key,) in self._database.run(sql, *parameters)]

    def hits(self, query: Query, places: Sequence[int]) -> Iterator[LogHit]:
        messages = {place: unescaped(message) for place, message in self.read(places).items()}
        fates = self.fates(places)
        spans = {hit.index: hit.span for hit in rank_among(query, _texts_of(messages))}
        for place in (place for place in places if place in messages and place in fates):
            found, session = Found(place, messages[place], spans.get(place)), self.sessions[place // STRIDE]
            passage = recalled(found, self._mask(session.id), fates[place])
            yield LogHit(session, fates[place].spot, passage, query.spans(passage.text))

    def recall(self, query: str, top: int, models: Models | None, *, whole: bool) -> Results:
        search, passages = Search(self, query, models), []
        fates = self.fates(found.place for found in search.matches[:top])
        for found in (found for found in search.matches[:top] if found.place in fates):
            session, text = self._mask(self.sessions[found.place // STRIDE].id), found.text if whole else None
            passages.append(recalled(found, session, fates[found.place], text, later_of(search, found)))
        return Results(passages, len(search.matches))

    def _holding(self, words: Sequence[Word]) -> Sql:
        sql = f"SELECT rowid AS key FROM words WHERE words MATCH ? AND {self._within}"
        return sql, [" AND ".join(map(full_lookup, words))]

    def _rows(self, source: str, places: Iterable[int]) -> list[Row]:
        return self._database.run(f"SELECT key, {source} WHERE key IN ({', '.join(map(str, places))})")


def _cache_file(masking: Masking) -> Path | None:
    try:
        folder = private_folder("cache", "logs")
        for path in folder.glob("*.sqlite*"):
            if f".v{_VERSION}." not in path.name:
                path.unlink(missing_ok=True)
    except OSError:
        return None
    return folder / f"{masking}.v{_VERSION}.sqlite"


def _texts_of(messages: dict[int, Message]) -> dict[int, str]:
    return {place: message.full_text for place, message in messages.items()}


class LogIndex:
    """Searches the logs that it was last updated with. Threads may search while one updates it.

    All processes share one file for each masking, which holds masked text alone. With no masking, or no home
    to write to, the file is a temporary one.
    """

    def __init__(self, masking: Masking = "secrets") -> None:
        self._masking = masking
        self._paths: dict[bytes, Path] = {}
        self._unread: set[bytes] = set()
        self._open(None if masking == "none" else _cache_file(masking))

    def update(self, paths: Iterable[Path], progress: Progress = lambda done, total: None) -> list[str]:
        """Read those that are new or changed, forget any log that is gone, and give warnings."""
        given = {os.fsencode(p): p for p in map(Path.absolute, paths) if p.parent != self._file.parent}
        self._paths, self._unread = given, given.keys() - self._paths.keys()
        return self._mending(lambda: self._update(progress))

    def search(
        self,
        query: str,
        *,
        project: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        start: int = 0,
        top: int = 20,
    ) -> LogHits:
        """The messages that have every word, in any order: `top` of them from number `start`, best first.

        `project` takes in the folders below it. `since` is the first moment, and `until` the first left out.
        """
        asked, unread = checked_query(query), len(self._unread)
        if not asked.typed:
            raise InputError("the query has no word or number; give one to look for")

        def search() -> LogHits:
            archive = self._archive(lambda session: not project or _is_within(session.project, project))
            places = archive.holding_all(asked, since, until)
            messages = archive.read(places[:_MOST_RANKED])
            scores = {hit.index: hit.score for hit in rank_among(asked, _texts_of(messages))}
            places[:_MOST_RANKED] = sorted(places[:_MOST_RANKED], key=lambda at: -round(scores.get(at, 0), 1))
            return LogHits(tuple(archive.hits(asked, places[start : start + top])), len(places), unread)

        return self._mending(search)

    def recall(
        self,
        query: str,
        folders: Sequence[Path] | None,
        top: int,
        *,
        whole: bool = False,
        models: Models | None = None,
    ) -> Results:
        """What best answers a question, with some of its words or all, in these folders' sessions or all."""

        def is_wanted(session: Indexed) -> bool:
            if folders is None:
                return True
            if session.project is None and session.shares_file:
                return False
            return any(ran_in(each, session.project, Path(session.path), or_below=True) for each in folders)

        return self._mending(lambda: self._archive(is_wanted).recall(query, top, models, whole=whole))

    def _open(self, file: Path | None) -> None:
        if file is None:
            file = Path(tempfile.mkdtemp(prefix="compactdiff-"), "logs.sqlite")
            weakref.finalize(self, shutil.rmtree, file.parent, ignore_errors=True)
        self._file = file
        # Two, so that a search does not wait for a write.
        self._reader, self._writer = _Cache(self._file, _LOCK_WAIT), _Cache(self._file, _LOCK_WAIT)

    def _mending(self, work: Callable[[], _Result]) -> _Result:
        """A cache that is damaged is made again, and one that cannot be used gives way to a temporary one."""
        try:
            return work()
        except (StoreError, UnreadableError, ZstdError) as error:
            if LOCKED in str(error):
                raise
        try:
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self._file}{suffix}").unlink(missing_ok=True)
            self._update()
        except (OSError, StoreError):
            self._open(None)
            self._update()
        return work()

    def _update(self, progress: Progress = lambda done, total: None) -> list[str]:
        known = {row[0]: row[1] for row in self._writer.run("SELECT path, stamp FROM logs")}
        stamps = {name: stamp_of(os.fsdecode(name)) for name in (*self._paths, *known)}
        # Another release may read or mask the same log differently.
        marks = {name: f"{__version__} {stamps[name]}" for name in self._paths if stamps[name]}
        due = [name for name, mark in marks.items() if mark != known.get(name)]
        self._unread, warnings, indexer = set(due), [], Indexer(in_full=True)
        try:
            self._forget([name for name in known if not stamps[name]])
            for done, name in enumerate(due, 1):
                warnings += self._read(name, marks[name], indexer)
                self._unread.discard(name)
                progress(done, len(due))
        except StoreError as error:
            if LOCKED not in str(error):
                raise
            warnings.append(f"{len(self._unread):,} of the logs are unread, as {error}")
        return list(map(Mask(self._masking), warnings))

    def _read(self, name: bytes, stamp: str, indexer: Indexer) -> list[str]:
        path, written, seen, warnings = self._paths[name], set(), Counter[str](), []
        with self._writer.writing() as transaction:  # So that sessions never outlive their log unnoticed.
            transaction.run("REPLACE INTO logs VALUES (?, '')", name)
        try:
            source = Source.open(path)
            for session in read_sessions(source):
                seen[session.id] += 1
                label = encode([session.id, seen[session.id]])
                self._write(name, label, session, source.is_database, indexer)
                written.add(label)
        except UnrecognisedInputError:
            pass
        except StoreError:
            raise
        except Exception as error:  # One log, or one plug-in, must not hide the others.
            other = f"{path} could not be read ({error!r}); see why with: compactdiff diff {path}"
            warnings.append(str(error) if isinstance(error, InputError) else other)
        with self._writer.writing() as transaction:
            rows = transaction.run("SELECT name, key FROM sessions WHERE path = ?", name)
            _drop(transaction, [key for label, key in rows if label not in written])
            # Another process may have begun the cache again meanwhile.
            if not warnings and written <= {label for label, _ in rows}:
                transaction.run("REPLACE INTO logs VALUES (?, ?)", name, stamp)
        return warnings

    def _write(self, path: bytes, label: bytes, session: Session, is_shared: bool, indexer: Indexer) -> None:
        """Only the messages that are new or changed. Other writers wait for nothing but the writing."""
        originals, fates = originals_of(session)
        outline = [__version__, session.id, session.title, session.cwd, fates]
        fingerprint = blake2b(encode(outline), digest_size=16)
        for message in originals:
            fingerprint.update(encode(replace(message, raw=None)))
        known = self._writer.run("SELECT key, digest FROM sessions WHERE path = ? AND name = ?", path, label)
        if known and known[0][1] == fingerprint.digest():
            return
        mask, pack = Mask(self._masking, originals), ZstdCompressor(level=1).compress
        messages = [masked(message, mask) for message in originals]
        digests = [blake2b(encode(message), digest_size=8).digest() for message in messages]
        times = list(_times(session, messages))
        about = Indexed(
            path=os.fsdecode(path),
            id=session.id,
            format=session.format,
            title=session.title and mask(session.title),
            project=session.cwd,
            parent=session.parent,
            shares_file=is_shared,
        )

        @cache
        def row(position: int) -> tuple[bytes, str]:
            return pack(encode(messages[position])), indexer(messages[position].full_text)

        def changed(run: Callable[..., list[Row]], first: int) -> dict[int, bool]:
            """The positions to write, and whether each held other words before."""
            query = "SELECT key - ?, digest FROM messages WHERE key >= ? AND key < ?"
            old = {found[0]: found[1] for found in run(query, first, first, first + STRIDE)}
            return {at: at in old for at, digest in enumerate(digests) if old.get(at) != digest}

        for position in changed(self._writer.run, known[0][0] * STRIDE if known else 0):
            row(position)
        with self._writer.writing() as transaction:
            [(key,)] = transaction.run(
                "INSERT INTO sessions (path, name, digest, about) VALUES (?, ?, ?, ?) "
                "ON CONFLICT (path, name) DO UPDATE SET digest = excluded.digest, about = excluded.about "
                "RETURNING key",
                *(path, label, fingerprint.digest(), encode(about)),
            )
            first = key * STRIDE
            _delete(transaction, first + len(messages), first + STRIDE)
            new = changed(transaction.run, first)
            for at in new:
                packed, words = row(at)
                transaction.run("REPLACE INTO texts VALUES (?, ?)", first + at, packed)
                transaction.run("REPLACE INTO words (rowid, line) VALUES (?, ?)", first + at, words)
            for at, (message, time) in enumerate(zip(messages, times, strict=True)):
                facts = precedence(message), len(message.full_text), time, digests[at], encode(fates[at])
                transaction.run("REPLACE INTO messages VALUES (?, ?, ?, ?, ?, ?)", first + at, *facts)
        # A later message may have shown that an earlier one holds a secret.
        if any(was_there and "[secret]" in messages[at].full_text for at, was_there in new.items()):
            self._erase()

    def _forget(self, paths: Sequence[bytes]) -> None:
        if not paths:
            return
        with self._writer.writing() as transaction:
            for path in paths:
                rows = transaction.run("SELECT key FROM sessions WHERE path = ?", path)
                _drop(transaction, [key for (key,) in rows])
                transaction.run("DELETE FROM logs WHERE path = ?", path)
        self._erase()

    def _erase(self) -> None:
        with suppress(StoreError):  # While another process reads, the text goes at a later checkpoint.
            self._writer.erase_deleted()

    def _archive(self, is_wanted: Callable[[Indexed], bool]) -> _IndexedLogs:
        """A session that was copied to another log counts once."""
        chosen: dict[bytes, tuple[int, Indexed]] = {}
        for key, path, digest, about in self._reader.run("SELECT key, path, digest, about FROM sessions"):
            if path in self._paths:
                session: Indexed = decode(about, Indexed)
                if is_wanted(session):
                    chosen.setdefault(digest, (key, session))
        return _IndexedLogs(self._reader, dict(chosen.values()), self._masking)


def stamp_of(path: str | Path) -> tuple[int, ...]:
    """It changes with the log, and starts with the time of the last write. Empty if nothing is there."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ()
    stamp = status.st_mtime_ns, status.st_ctime_ns, status.st_size
    # A running agent writes to its database's write-ahead log. Opening one can leave that there, empty.
    with suppress(OSError):
        if (journal := os.stat(f"{path}-wal")).st_size:  # noqa: PTH116
            return max(journal.st_mtime_ns, status.st_mtime_ns), *stamp, journal.st_size
    return stamp if status.st_size else ()


def _times(session: Session, messages: Sequence[Message]) -> Iterator[float]:
    """A message with no time has that of the last with one, or else the log's."""
    first = next((message.time for message in messages if message.time), session.updated)
    time = 0.0 if first else Path(session.path or "").stat().st_mtime
    for message in messages:
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(message.time or ("" if time else first or "")).timestamp()
        yield time


def _drop(transaction: Transaction, sessions: Iterable[int]) -> None:
    for key in sessions:
        _delete(transaction, key * STRIDE, (key + 1) * STRIDE)
        transaction.run("DELETE FROM sessions WHERE key = ?", key)


def _delete(transaction: Transaction, start: int, end: int) -> None:
    for table in ("messages", "texts", "words"):
        transaction.run(f"DELETE FROM {table} WHERE rowid >= ? AND rowid < ?", start, end)


def _is_within(folder: str | None, project: str) -> bool:
    """By its spelling, as a log may come from another machine."""
    inner, outer = (re.sub(r"[/\\]+", "/", f"{path}/") for path in (folder, project))
    return folder is not None and inner.startswith(outer)
