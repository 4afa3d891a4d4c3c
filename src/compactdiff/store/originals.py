"""The messages that left a context, each stored once, in batches that remember their order.

For a search, the index names the likeliest originals, and the batches give their neighbours.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from hashlib import blake2b
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, Role, ToolCall, Voice, original_id
from compactdiff.context.session import iso_time
from compactdiff.store.database import Database, Reading, Transaction
from compactdiff.store.encoding import decode, encode
from compactdiff.store.search import (
    MOST_SPOKEN,
    STRIDE,
    Archive,
    Candidates,
    Found,
    Sql,
    likeliest,
    precedence,
)
from compactdiff.store.words import Indexer, lookup_words
from compactdiff.text.ranking import Query, Word, excerpt

Place = tuple[int, str | None, int | None]
"""An original's key, and the time and line of that occurrence of it."""
Read = Callable[[], AbstractContextManager[tuple[Reading, str]]]

_MOST_CANDIDATES = 2_000
_ORIGINALS = "(SELECT key, precedence, length(message) AS size, key AS time FROM originals) stored"


class Original(Struct, frozen=True, kw_only=True):
    """A stored message. `raw` is the provider's own item, if one was given."""

    id: str
    conversation: str
    message: Message
    raw: Any = None


class Batch(Struct, frozen=True, kw_only=True):
    """The messages that were saved together, in order and with their repeats."""

    time: str
    reason: str
    originals: tuple[Original, ...]


class Match(Struct, frozen=True):
    """An original, and the passage of it that starts at about character `start` of its `full_text`."""

    original: Original
    passage: str
    start: int
    score: float
    """Above 1 if the query stands there as a phrase; otherwise the share of it that the passage covers."""


class _Stored(Struct, omit_defaults=True):
    """The part of a Message that is the same wherever it occurs. This is a stored format.

    Its fields are spelt out, so that a change to Message cannot change what stores hold unnoticed.
    """

    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    is_error: bool = False
    voice: Voice = "own"
    typed: str | None = None
    attachments: tuple[Attachment, ...] = ()


class Draft:
    """A batch, encoded and indexed beforehand so that other writers wait only for the writing."""

    def __init__(self, messages: Sequence[Message], raw: Sequence[Any]) -> None:
        self.ids: list[str] = []
        self._places: list[tuple[bytes, str | None, int | None]] = []
        self._rows: dict[bytes, tuple[str, bytes, int, bytes, bytes | None]] = {}
        self._words: dict[bytes, str] = {}
        index_words = Indexer()
        for message, item in zip(messages, raw, strict=True):
            stored = encode(_Stored(*(getattr(message, name) for name in _Stored.__struct_fields__)))
            extra = None if item is None else encode(item)
            # Not the id: two messages with the same words may carry different images.
            digest = blake2b(stored + (extra or b""), digest_size=16).digest()
            if digest not in self._rows:
                self._rows[digest] = original_id(message), digest, precedence(message), stored, extra
                self._words[digest] = index_words(message.full_text)
            self.ids.append(self._rows[digest][0])
            self._places.append((digest, message.time, message.line))

    def write(self, transaction: Transaction, conversation: int, time: float, reason: str) -> None:
        def stored_keys(digests: list[bytes]) -> dict[bytes, int]:
            query = "SELECT digest, key FROM originals WHERE conversation = ? AND digest IN"
            return {row[0]: row[1] for row in transaction.run_for_each(query, conversation, among=digests)}

        keys = stored_keys(list(self._rows))
        new = [digest for digest in self._rows if digest not in keys]
        columns = ("conversation", "id", "digest", "precedence", "message", "raw")
        transaction.insert("originals", columns, ((conversation, *self._rows[digest]) for digest in new))
        keys |= stored_keys(new)
        transaction.index((keys[digest], self._words[digest]) for digest in new)
        places = encode([(keys[digest], *place) for digest, *place in self._places])
        transaction.run(
            "INSERT INTO batches (conversation, time, reason, places) VALUES (?, ?, ?, ?)",
            *(conversation, time, reason, places),
        )


def _read_message(data: bytes) -> Message:
    stored: _Stored = decode(data, _Stored)
    return Message(**{name: getattr(stored, name) for name in _Stored.__struct_fields__})


def read_originals(reading: Reading, keys: Sequence[int]) -> dict[int, Original]:
    query = (
        "SELECT o.key, id, name, message, raw FROM originals o "
        "JOIN conversations c ON c.key = o.conversation WHERE o.key IN"
    )
    return {
        key: Original(id=id, conversation=name, message=_read_message(message), raw=raw and decode(raw))
        for key, id, name, message, raw in reading.run_for_each(query, among=keys)
    }


def _read_places(reading: Reading, scope: str) -> list[tuple[float, str, list[Place]]]:
    """Each batch in the order of saving: the time of that, its reason and its messages."""
    rows = reading.run(f"SELECT time, reason, places FROM batches WHERE {scope} ORDER BY key")
    return [(time, reason, decode(places, list[Place])) for time, reason, places in rows]


def read_batches(reading: Reading, scope: str) -> list[Batch]:
    keys = reading.run(f"SELECT key FROM originals WHERE {scope}")
    originals = read_originals(reading, [key for (key,) in keys])

    def placed(key: int, time: str | None, line: int | None) -> Original:
        return replace(originals[key], message=replace(originals[key].message, time=time, line=line))

    return [
        Batch(time=iso_time(time), reason=reason, originals=tuple(placed(*place) for place in places))
        for time, reason, places in _read_places(reading, scope)
    ]


class StoredArchive(Archive):
    """One conversation's originals, or all. Each step reads anew, so that no writer waits for a model."""

    def __init__(self, database: Database, reading: Read, scope: str) -> None:
        self._database, self._reading, self._scope = database, reading, scope
        self._orders: dict[int, list[tuple[Place, float]]] = {}
        self._places: dict[int, int] = {}

    def candidates(self, query: Query) -> Candidates:
        likely = likeliest(self._database.run, query, self._holding, _ORIGINALS, _MOST_CANDIDATES)
        return likely._replace(places=self._placed(likely.places))

    def read(self, places: Iterable[int]) -> dict[int, Message]:
        wanted = {place: entry[0] for place in places if (entry := self._entry(place))}
        with self._reading() as (reading, _):
            query, keys = "SELECT key, message FROM originals WHERE key IN", [k for k, *_ in wanted.values()]
            stored = {key: _read_message(data) for key, data in reading.run_for_each(query, among=keys)}
        return {
            place: replace(stored[key], time=time, line=line)
            for place, (key, time, line) in wanted.items()
            if key in stored
        }

    def spoken(self, conversation: int | None) -> Sequence[int]:
        scope = self._scope if conversation is None else f"conversation = {conversation:d}"
        query = f"SELECT key FROM originals WHERE {scope} AND precedence < 2 ORDER BY key DESC LIMIT ?"
        keys = {key for (key,) in self._database.run(query, MOST_SPOKEN)}
        # Every "yes" is one original, and answers something else each time.
        orders = [(owner, self._orders[owner]) for owner in {at // STRIDE for at in self._placed(list(keys))}]
        return [
            owner * STRIDE + position
            for owner, order in orders
            for position, ((key, *_), _) in enumerate(order)
            if key in keys
        ][-MOST_SPOKEN:]

    def saved(self, place: int) -> float:
        """When the message was stored."""
        return self._orders[place // STRIDE][place % STRIDE][1]

    def matches(self, found: Sequence[Found]) -> dict[int, Match]:
        """By place. One that was deleted meanwhile is left out."""
        keys = {each.place: entry[0][0] for each in found if (entry := self._entry(each.place))}
        with self._reading() as (reading, _):
            originals = read_originals(reading, list(keys.values()))
        return {
            each.place: Match(
                replace(originals[keys[each.place]], message=each.message),
                excerpt(each.text, each.passage),
                each.passage[0],
                each.score,
            )
            for each in found
            if keys[each.place] in originals
        }

    def _holding(self, word: Word | None) -> Sql:
        # A single letter starts too many words to tell anything.
        lookups = [
            self._database.holders(part, as_prefix=len(part) > 1 or not part.isascii())
            for part in lookup_words(word.root if word else "")
        ]
        conditions = " AND ".join([self._scope, *(f"key IN ({sql})" for sql, _ in lookups)])
        return f"SELECT key FROM originals WHERE {conditions}", [part for _, part in lookups]

    def _placed(self, keys: Sequence[int]) -> list[int]:
        """Where each original last stood."""
        with self._reading() as (reading, _):
            rows = reading.run_for_each("SELECT conversation FROM originals WHERE key IN", among=keys)
            for owner in {owner for (owner,) in rows} - self._orders.keys():
                batches = _read_places(reading, f"conversation = {owner:d}")
                self._orders[owner] = order = [(each, time) for time, _, batch in batches for each in batch]
                self._places |= {key: owner * STRIDE + at for at, ((key, *_), _) in enumerate(order)}
        return [self._places[key] for key in keys if key in self._places]

    def _entry(self, place: int) -> tuple[Place, float] | None:
        order = self._orders.get(place // STRIDE, ())
        return order[place % STRIDE] if place % STRIDE < len(order) else None
