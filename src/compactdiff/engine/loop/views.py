"""Turn a conversation's history into the view to send, compacting when that is due."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message
from compactdiff.engine.driver import with_voices
from compactdiff.engine.lineage import Lineage
from compactdiff.engine.loop.checkpoint import Checkpoint, Splice, make_checkpoint
from compactdiff.engine.loop.gauge import Size
from compactdiff.engine.loop.history import Entry, History, head_of
from compactdiff.engine.loop.journal import Journal
from compactdiff.engine.loop.request import Request


class View(NamedTuple):
    value: Any
    """In the format of the input."""
    size: Size
    has_news: bool
    """Whether the history has grown since it was last compacted."""


class Reading(NamedTuple):
    """The whole history and its view, as messages."""

    whole: tuple[Message, ...]
    view: tuple[Message, ...]
    lineage: Lineage


class Views:
    """The history last passed, and the checkpoint that stands for its start.

    A view that is fed back starts with the handoff, so the checkpoint does not cover it and is not needed.
    """

    def __init__(self, history: History, journal: Journal) -> None:
        self._history = history
        self._journal = journal
        self._is_loaded = False
        self._checkpoint: Checkpoint | None = None
        self._splice: Splice | None = None

    def view(self, request: Request, beside: int) -> View:
        """`beside` is the tokens that are sent outside the items."""
        self._history.update(request.items)
        entries: Sequence[Entry] = self._history.entries
        has_news = True
        if checkpoint := self._covering():
            has_news = len(entries) - head_of(entries) > checkpoint.items
            self._splice = self._splice or Splice(checkpoint, request, self._history)
            entries = self._splice.view(entries)
        size = Size(
            beside + sum([entry.tokens for entry in entries]),
            sum([entry.media_tokens for entry in entries]),
            sum([entry.images for entry in entries]),
        )
        return View(request.holding([entry.item for entry in entries]), size, has_news)

    def read(self, request: Request, tools: ToolSettings) -> Reading:
        whole = request.parse([entry.item for entry in self._history.entries]).messages
        lineage, checkpoint = Lineage(whole), self._covering()
        messages = checkpoint.apply(whole, lineage) if checkpoint else whole
        return Reading(whole, with_voices(messages, tools, lineage), lineage)

    def commit(self, reading: Reading, after: Sequence[Message]) -> None:
        self._checkpoint = make_checkpoint(self._history.entries, reading.whole, after, reading.lineage)
        self._splice = None
        self._journal.save(self._checkpoint)

    def _covering(self) -> Checkpoint | None:
        if not self._is_loaded:
            self._checkpoint, self._is_loaded = self._journal.load(), True
        is_covered = self._checkpoint and self._checkpoint.covers(self._history.entries)
        return self._checkpoint if is_covered else None
