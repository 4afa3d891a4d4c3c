"""The database behind the index of logs: its tables, its file, and the queries that read it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from zstandard import ZstdDecompressor

from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.recall import Fate, Recalled, Spot, recalled
from compactdiff.config.loading import private_folder
from compactdiff.context.message import Message
from compactdiff.store.database import Row, StoreError
from compactdiff.store.encoding import decode
from compactdiff.store.schema import Migration
from compactdiff.store.search import (
    MOST_SPOKEN,
    STRIDE,
    Archive,
    Candidates,
    Found,
    Sql,
    likeliest,
)
from compactdiff.store.sqlite import Sqlite
from compactdiff.store.words import full_lookup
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
MOST_RANKED = 200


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


class Cache(Sqlite):
    def migrations(self) -> Sequence[Migration]:
        return [lambda _: _TABLES]

    def error(self, problem: str) -> StoreError:
        return StoreError(f"the index of logs at {self.name} {problem}")


class IndexedLogs(Archive):
    """Some of the sessions in the cache."""

    def __init__(self, database: Cache, sessions: dict[int, Indexed], masking: Masking) -> None:
        self._database, self.sessions, self._mask = database, sessions, Mask(masking)
        self._within = f"rowid / {STRIDE} IN ({', '.join(map(str, sessions))})"

    def candidates(self, query: Query) -> Candidates:
        def holding(word: Word | None) -> Sql:
            if word is None:
                return f"SELECT key FROM messages WHERE {self._within}", []
            return self._holding([word])

        return likeliest(self._database.run, query, holding, "messages", MOST_RANKED)

    def read(self, places: Iterable[int]) -> dict[int, Message]:
        unpack = ZstdDecompressor().decompress
        return {key: decode(unpack(data), Message) for key, data in self._rows("message FROM texts", places)}

    def spoken(self, conversation: int | None) -> Sequence[int]:
        first = (conversation or 0) * STRIDE
        scope = self._within if conversation is None else f"key >= {first} AND key < {first + STRIDE}"
        query = (
            f"SELECT key FROM messages WHERE {scope} AND precedence < 2 ORDER BY time DESC, key DESC LIMIT ?"
        )
        return [key for (key,) in self._database.run(query, MOST_SPOKEN)]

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
        messages, fates = self.read(places), self.fates(places)
        spans = {hit.index: hit.span for hit in rank_among(query, texts_of(messages))}
        for place in (place for place in places if place in messages and place in fates):
            session = self.sessions[place // STRIDE]
            passage = recalled(
                Found(place, messages[place], spans.get(place)), self._mask(session.id), fates[place]
            )
            yield LogHit(session, fates[place].spot, passage, query.spans(passage.text))

    def _holding(self, words: Sequence[Word]) -> Sql:
        sql = f"SELECT rowid AS key FROM words WHERE words MATCH ? AND {self._within}"
        return sql, [" AND ".join(map(full_lookup, words))]

    def _rows(self, source: str, places: Iterable[int]) -> list[Row]:
        return self._database.run(f"SELECT key, {source} WHERE key IN ({', '.join(map(str, places))})")


def cache_file(masking: Masking) -> Path | None:
    try:
        folder = private_folder("cache", "logs")
        for path in folder.glob("*.sqlite*"):
            if f".v{_VERSION}." not in path.name:
                path.unlink(missing_ok=True)
    except OSError:
        return None
    return folder / f"{masking}.v{_VERSION}.sqlite"


def texts_of(messages: dict[int, Message]) -> dict[int, str]:
    return {place: message.full_text for place, message in messages.items()}
