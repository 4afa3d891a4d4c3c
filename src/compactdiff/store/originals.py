"""The messages that left a context, each stored once, in batches that remember their order."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.ids import original_id
from compactdiff.context.message import Attachment, Message, Role, ToolCall, Voice
from compactdiff.context.session import iso_time
from compactdiff.store.database import Reading, Transaction
from compactdiff.store.encoding import decode, encode
from compactdiff.store.words import Indexer

Place = tuple[int, str | None, int | None]
"""An original's key, and the time and line of that occurrence of it."""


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


def precedence(message: Message) -> int:
    """Among equal matches the lowest goes first: the user's words, others' own, tool output, copies."""
    if message.user_words:
        return 0
    return 3 if message.voice != "own" else 2 if message.role == "tool" else 1


def read_message(data: bytes) -> Message:
    stored: _Stored = decode(data, _Stored)
    return Message(**{name: getattr(stored, name) for name in _Stored.__struct_fields__})


def read_originals(reading: Reading, keys: Sequence[int]) -> dict[int, Original]:
    query = (
        "SELECT o.key, id, name, message, raw FROM originals o "
        "JOIN conversations c ON c.key = o.conversation WHERE o.key IN"
    )
    return {
        key: Original(id=id, conversation=name, message=read_message(message), raw=raw and decode(raw))
        for key, id, name, message, raw in reading.run_for_each(query, among=keys)
    }


def read_places(reading: Reading, scope: str) -> list[tuple[float, str, list[Place]]]:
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
        for time, reason, places in read_places(reading, scope)
    ]
