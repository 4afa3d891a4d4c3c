"""Turn a conversation's history into the view to send: the same one for all who share its store."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import msgspec

from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message
from compactdiff.engine.loop.checkpoint import Checkpoint, Reading, Splice
from compactdiff.engine.loop.history import Entry, History, Request, head_of
from compactdiff.engine.loop.journal import Journal
from compactdiff.engine.loop.pacing import Size
from compactdiff.store import Store, StoreError
from compactdiff.store.store import swap_states

_STATE, _REVISION = "compactor", "compactor revision"
_MOST_CHECKPOINTS = 4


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

    def __init__(self, history: History, store: Store, conversation: str, journal: Journal) -> None:
        self.revision: str | None = None
        """Changes with every compaction. It is stored apart, so that the look at each call reads little."""
        self._history = history
        self._store = store
        self._conversation = conversation
        self._journal = journal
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
        base = self._covering()
        while self._covering() == base:
            earlier = sorted(self._checkpoints, key=lambda other: other != base)
            shared, revision = _Shared(2, (checkpoint, *earlier)[:_MOST_CHECKPOINTS]), uuid.uuid4().hex
            states, expected = {_STATE: shared, _REVISION: revision}, {_REVISION: self.revision}
            if swap_states(self._store, self._conversation, states, expected=expected, originals=originals):
                self._shared, self.revision = shared, revision
                return True
            self._refresh()
        return False

    @property
    def _checkpoints(self) -> tuple[Checkpoint, ...]:
        return self._shared.checkpoints if self._shared else ()

    def _covering(self) -> Checkpoint | None:
        """Of those that cover the history, the one that has seen most of it, and then the latest."""
        return next(
            filter(self.covers, sorted(self._checkpoints, key=attrgetter("items"), reverse=True)), None
        )

    def _refresh(self) -> None:
        revision = self._store.get_state(self._conversation, _REVISION)
        if self._shared and revision == self.revision:
            return
        state = self._store.get_state(self._conversation, _STATE) or {}
        try:
            is_first_version = isinstance(state, dict) and state.get("version") == 1
            shared = msgspec.convert({"checkpoints": [state]} if is_first_version else state, _Shared)
        except msgspec.ValidationError as error:
            self._journal.warn_once(
                "version", f"the last view cannot be resumed, so a new one will be made: {error}"
            )
            shared = _Shared()
        self._shared, self.revision = shared, revision
