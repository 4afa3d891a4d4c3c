"""What the last compaction made of the start of a history, in a form that outlives the process."""

from collections.abc import Mapping, Sequence
from itertools import dropwhile, takewhile
from typing import Any

from msgspec import Struct

from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message, Role, ToolCall, Voice
from compactdiff.engine.cutting.plan import head_size
from compactdiff.engine.driver import with_voices
from compactdiff.engine.job import Lineage
from compactdiff.engine.loop.history import Entry, History, Request, digest, head_of, plain_copy
from compactdiff.formats.providers.edits import is_mid_item, without_cache_markers


class Change(Struct, frozen=True):
    """A new message, or with a `source` a changed copy of the message at that index."""

    source: int | None
    role: Role
    voice: Voice
    text: str
    calls: tuple[ToolCall, ...]
    call_id: str | None
    attachments: tuple[int, ...]
    """Those of the source's that stay."""
    kinds: tuple[str, ...] = ()
    """Of all that the source had. A view that is fed back may have lost some of them already."""


class Checkpoint(Struct, frozen=True, kw_only=True):
    """A stored format. Indices start after the system prompt, which may change from call to call.

    It holds for any history with the same items in the places that it drops or changes. Those that stay whole
    are taken from the caller, who may send the newest with a prefix, and without it the next time.
    """

    items: int
    """The length of the history that was compacted."""
    tail: int = 0
    """How many of its last items stay whole."""
    loose: tuple[int, ...] = ()
    """The others that do."""
    digest: str
    messages: int
    view: tuple[int | Change, ...]
    """What stands for the messages before the tail."""

    def covers(self, entries: Sequence[Entry]) -> bool:
        head = head_of(entries)
        is_as_long = len(entries) - head >= self.items
        return is_as_long and digest(entries[head : head + self.items - self.tail], self.loose) == self.digest

    def apply(self, messages: Sequence[Message], lineage: Lineage) -> list[Message]:
        """The view of a history that it covers."""
        head = head_size(messages)
        body = messages[head:]
        view = [body[part] if isinstance(part, int) else _changed(part, body, lineage) for part in self.view]
        return [*messages[:head], *view, *body[self.messages :]]


class Reading:
    """A history as messages, whole and as the view that a checkpoint makes of it."""

    def __init__(
        self, request: Request, entries: Sequence[Entry], checkpoint: Checkpoint | None, tools: ToolSettings
    ) -> None:
        self._entries = entries[head_of(entries) :]
        self._request = request
        self._snapshot = request.parse([entry.item for entry in entries])
        self.whole = self._snapshot.messages
        self.body = self.whole[head_size(self.whole) :]
        self.lineage = Lineage(self.whole)
        messages = checkpoint.apply(self.whole, self.lineage) if checkpoint else self.whole
        self.view = with_voices(messages, tools, self.lineage)

    def checkpoint(self, after: Sequence[Message]) -> Checkpoint:
        """One that makes `after` of this history, whatever system prompt leads it."""
        body, after = self.body, after[head_size(after) :]
        ends = takewhile(lambda pair: self._is_same(*pair), zip(body[::-1], after[::-1], strict=False))
        tail = list(dropwhile(is_mid_item, body[len(body) - len(list(ends)) :]))
        start, tail_items = after[: len(after) - len(tail)], len(self._written(tail))
        places = {message: index for index, message in enumerate(body)}
        whole, firm = set(map(id, self._written(start))), self._entries[: len(self._entries) - tail_items]
        loose = tuple(index for index, entry in enumerate(firm) if id(entry.item) in whole)
        return Checkpoint(
            items=len(self._entries),
            tail=tail_items,
            loose=loose,
            digest=digest(firm, loose),
            messages=len(body) - len(tail),
            view=tuple(places[m] if m in places else self._change(m, places) for m in start),
        )

    def _written(self, messages: Sequence[Message]) -> Sequence[Any]:
        return self._request.written(self._snapshot, messages)

    def _is_same(self, old: Message, new: Message) -> bool:
        """A copy that has only been given its voice is written as the same item."""
        is_alike = (old.text, old.calls, old.attachments) == (new.text, new.calls, new.attachments)
        return is_alike and self.lineage.source(new) is old

    def _change(self, message: Message, places: Mapping[Message, int]) -> Change:
        source = self.lineage.source(message)
        place = places.get(source) if source else None
        had, stayed = (
            source.attachments if source and place is not None else (),
            set(map(id, message.attachments)),
        )
        kept = tuple(index for index, attachment in enumerate(had) if id(attachment) in stayed)
        said = (message.role, message.voice, message.text, message.calls, message.call_id)
        return Change(place, *said, kept, tuple(attachment.kind for attachment in had))


class Splice:
    """A checkpoint as items, so that a call between compactions only joins lists.

    Items that stayed whole are taken from the caller each time, since callers move cache markers about.
    """

    def __init__(self, checkpoint: Checkpoint, request: Request, history: History) -> None:
        head = head_of(history.entries)
        covered = [entry.item for entry in history.entries[: head + checkpoint.items]]
        snapshot = request.parse(covered)
        written = request.written(snapshot, checkpoint.apply(snapshot.messages, Lineage(snapshot.messages)))
        self.checkpoint = checkpoint
        self._parts: list[int | Entry] = []
        places: dict[int, int] = {id(item): index for index, item in enumerate(covered[head:])}
        for item in written[head:]:
            # A marker in an item of ours would stay for good, and Claude allows only four.
            is_ours = id(item) not in places
            self._parts.append(history.measure(without_cache_markers(item)) if is_ours else places[id(item)])

    def view(self, entries: Sequence[Entry]) -> list[Entry]:
        head = head_of(entries)
        start = [
            entries[head + part] if isinstance(part, int) else Entry(plain_copy(part.item), *part[1:])
            for part in self._parts
        ]
        return [*entries[:head], *start, *entries[head + self.checkpoint.items :]]


def _changed(change: Change, body: Sequence[Message], lineage: Lineage) -> Message:
    if change.source is None:
        return Message(change.role, change.text, change.calls, change.call_id, voice=change.voice)
    source = body[change.source]
    attachments = tuple(item for index, item in enumerate(source.attachments) if index in change.attachments)
    if change.kinds and len(change.kinds) != len(source.attachments):
        kinds = {change.kinds[index] for index in change.attachments}
        attachments = tuple(item for item in source.attachments if item.kind in kinds)
    return lineage.changed(
        source, voice=change.voice, text=change.text, calls=change.calls, attachments=attachments
    )
