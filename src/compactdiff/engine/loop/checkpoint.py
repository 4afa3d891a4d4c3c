"""What the last compaction made of the start of a history, in a form that outlives the process."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from compactdiff.context.message import Message, Role, ToolCall, Voice
from compactdiff.engine.cutting.plan import head_size
from compactdiff.engine.lineage import Lineage
from compactdiff.engine.loop.history import Entry, History, digest, head_of, plain_copy
from compactdiff.engine.loop.request import Request
from compactdiff.formats.providers.edits import without_cache_markers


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


class Checkpoint(Struct, frozen=True, kw_only=True):
    """A stored format. Indices start after the system prompt, which may change from call to call."""

    version: Literal[1]
    items: int
    digest: str
    """Of the `items` first items: a history that starts otherwise is another history."""
    messages: int
    view: tuple[int | Change, ...]
    """What stands for those items' messages."""

    def covers(self, entries: Sequence[Entry]) -> bool:
        head = head_of(entries)
        return digest(entries[head : head + self.items]) == self.digest

    def apply(self, messages: Sequence[Message], lineage: Lineage) -> list[Message]:
        """The view of a history that it covers."""
        head = head_size(messages)
        body = messages[head:]
        view = [body[part] if isinstance(part, int) else _changed(part, body, lineage) for part in self.view]
        return [*messages[:head], *view, *body[self.messages :]]


def make_checkpoint(
    entries: Sequence[Entry], before: Sequence[Message], after: Sequence[Message], lineage: Lineage
) -> Checkpoint:
    """`before` is the whole history, as `entries` read."""
    head = head_size(before)
    places = {message: index for index, message in enumerate(before[head:])}

    def part(message: Message) -> int | Change:
        if message in places:
            return places[message]
        source = lineage.source(message)
        place = places.get(source) if source else None
        stayed = set(map(id, message.attachments))
        attachments = enumerate(source.attachments if source and place is not None else ())
        kept = tuple(index for index, attachment in attachments if id(attachment) in stayed)
        return Change(place, message.role, message.voice, message.text, message.calls, message.call_id, kept)

    items = entries[head_of(entries) :]
    view = tuple(map(part, after[head:]))
    return Checkpoint(version=1, items=len(items), digest=digest(items), messages=len(places), view=view)


class Splice:
    """A checkpoint as items, so that a call between compactions only joins lists.

    Items that stayed whole are taken from the caller each time, since callers move cache markers about.
    """

    def __init__(self, checkpoint: Checkpoint, request: Request, history: History) -> None:
        head = head_of(history.entries)
        covered = [entry.item for entry in history.entries[: head + checkpoint.items]]
        snapshot = request.parse(covered)
        written = request.written(snapshot, checkpoint.apply(snapshot.messages, Lineage(snapshot.messages)))
        self._covered = checkpoint.items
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
        return [*entries[:head], *start, *entries[head + self._covered :]]


def _changed(change: Change, body: Sequence[Message], lineage: Lineage) -> Message:
    if change.source is None:
        return Message(change.role, change.text, change.calls, change.call_id, voice=change.voice)
    source = body[change.source]
    attachments = tuple(item for index, item in enumerate(source.attachments) if index in change.attachments)
    return lineage.changed(
        source, voice=change.voice, text=change.text, calls=change.calls, attachments=attachments
    )
