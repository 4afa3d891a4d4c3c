"""Turn a conversation's history into the view to send: the same one for all who share its store."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import dropwhile, takewhile
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message, Role, ToolCall, Voice
from compactdiff.engine.job import Lineage
from compactdiff.engine.loop.history import Entry, History, Request, digest, head_of, plain_copy
from compactdiff.engine.loop.journal import Journal
from compactdiff.engine.plan import head_size
from compactdiff.engine.repair import with_voices
from compactdiff.formats.providers.edits import is_mid_item, without_cache_markers
from compactdiff.store import StoreError
from compactdiff.store.store import swap_states

# What the last compaction made of the start of a history, in a form that outlives the process.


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
        had = source.attachments if source and place is not None else ()
        stayed = set(map(id, message.attachments))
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


# The checkpoints of a conversation, and the view that they make of its history.

_STATE, _REVISION = "compactor", "compactor revision"
_MOST_CHECKPOINTS = 4


class Size(NamedTuple):
    """Our estimate of a request."""

    tokens: int
    attached_tokens: int = 0
    images: int = 0


class View(NamedTuple):
    value: Any
    """In the format of the input."""
    size: Size
    has_news: bool
    """Whether the history has grown since it was last compacted."""


class _Shared(msgspec.Struct, frozen=True):
    """A stored format, of which version 1 was one checkpoint.

    There are several so that a late retry, a rewind or a subagent cannot take the view from the main line.
    """

    version: Literal[2] = 2
    checkpoints: tuple[Checkpoint, ...] = ()


class Views:
    """The history last passed, and the checkpoint that stands for its start.

    A view that is fed back starts with the handoff, so no checkpoint covers it and none is needed.
    """

    def __init__(self, history: History, journal: Journal) -> None:
        self.revision: str | None = None
        """Changes with every compaction. It is stored apart, so that the look at each call reads little."""
        self._history, self._journal = history, journal
        self._shared: _Shared | None = None
        self._splice: Splice | None = None

    def view(self, request: Request, beside: int) -> View:
        """`beside` is the tokens that are sent outside the items."""
        self._history.update(request.items)
        entries: Sequence[Entry] = self._history.entries
        head, has_news = head_of(entries), True
        # A splice is made of the items as they were; a worker that starts now must arrive at the same.
        if self._splice and self._history.unedited < head + self._splice.checkpoint.items:
            self._splice = None
        self._history.unedited = len(entries)
        try:
            self._refresh()
        except StoreError as error:
            self._journal.warn_once("state", f"the view goes on from the last one known here: {error}")
        if checkpoint := self._covering():
            has_news = len(entries) - head > checkpoint.items
            if not (self._splice and self._splice.checkpoint is checkpoint):
                self._splice = Splice(checkpoint, request, self._history)
            entries = self._splice.view(entries)
        size = Size(
            beside + sum([entry.tokens for entry in entries]),
            sum([entry.attached_tokens for entry in entries]),
            sum([entry.images for entry in entries]),
        )
        return View(request.holding([entry.item for entry in entries]), size, has_news)

    def reader(self, request: Request, tools: ToolSettings) -> Callable[[], Reading]:
        """Reads the history as it stands now, whenever it is called."""
        return partial(Reading, request, list(self._history.entries), self._covering(), tools)

    def covers(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.covers(self._history.entries)

    def commit(self, checkpoint: Checkpoint, originals: tuple[Sequence[Message], Sequence[Any]]) -> bool:
        """Store both or neither. False if another worker has compacted this history first: its view holds."""
        base, journal = self._covering(), self._journal
        while self._covering() == base:
            earlier = sorted(self._checkpoints, key=lambda other: other != base)
            shared, revision = _Shared(2, (checkpoint, *earlier)[:_MOST_CHECKPOINTS]), uuid.uuid4().hex
            states, expected = {_STATE: shared, _REVISION: revision}, {_REVISION: self.revision}
            if swap_states(
                journal.store, journal.conversation, states, expected=expected, originals=originals
            ):
                self._shared, self.revision = shared, revision
                return True
            self._refresh()
        return False

    @property
    def _checkpoints(self) -> tuple[Checkpoint, ...]:
        return self._shared.checkpoints if self._shared else ()

    def _covering(self) -> Checkpoint | None:
        """Of those that cover the history, the one that has seen most of it, and then the latest."""
        longest_first = sorted(self._checkpoints, key=attrgetter("items"), reverse=True)
        return next(filter(self.covers, longest_first), None)

    def _refresh(self) -> None:
        revision = self._journal.state(_REVISION)
        if self._shared and revision == self.revision:
            return
        state = self._journal.state(_STATE) or {}
        try:
            is_first_version = isinstance(state, dict) and state.get("version") == 1
            shared = msgspec.convert({"checkpoints": [state]} if is_first_version else state, _Shared)
        except msgspec.ValidationError as error:
            self._journal.warn_once(
                "version", f"the last view cannot be resumed, so a new one will be made: {error}"
            )
            shared = _Shared()
        self._shared, self.revision = shared, revision
