"""Send the model less of a tool result than the tool gave, the same at every call."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from compactdiff.config.settings import Settings
from compactdiff.context.message import Message, ToolCall, original_id
from compactdiff.context.session import Compaction
from compactdiff.engine.cutting import has_marker, is_recall, marker, recall_ids
from compactdiff.engine.loop.journal import Journal
from compactdiff.facts.state import RULES_FILE
from compactdiff.facts.tools import tool_use
from compactdiff.store import StoreError

ResultFilter = Callable[[str, ToolCall], str]
"""Gives a tool result's text, or less of it. For a restart to send the same view, it must not vary."""

_STATE = "sent whole"
_WINDOW_SHARE = 1 / 4
_LIMIT = "A prune by curation holds only the tool calls whose results it changed, not the whole context."


class _SentWhole(Struct, frozen=True):
    """The ids of results that came while the store was down. This is a stored format."""

    version: Literal[1]
    ids: frozenset[str]


class Curation:
    """Sees each new message. A result that `filter_result` changes is stored, and its id put in a marker."""

    def __init__(self, filter_result: ResultFilter | None, journal: Journal) -> None:
        self._filter, self._journal = filter_result, journal
        self._store, self._conversation = journal.store, journal.conversation
        self._shown: dict[str, str] = {}
        self._saved_whole: frozenset[str] | None = None
        self._unsaved_whole: set[str] = set()
        self._before: list[Message] = []
        self._after: list[Message] = []

    def __call__(self, message: Message, answered: ToolCall | None) -> Message:
        """A result comes again, without its call, when the caller moves a cache marker off it."""
        for call in message.calls:
            if has_marker(call.arguments) and not is_recall(call) and not self._was_cut_by_us(call):
                self._journal.warn_once(
                    f"marker in {call.id}",
                    f"the model copied a compactdiff marker into its call {call.id} of {call.name}, "
                    "in place of the text that was cut; check what that call wrote",
                )
        if self._filter is None or message.role != "tool" or message.typed or has_marker(message.text):
            return message
        key = original_id(message)
        if key not in self._shown and answered and not is_recall(answered):
            text = self._filter(message.text, answered)
            if text != message.text and key not in self._unsaved_whole:
                self._admit(message, answered, key, f"{text}\n{marker('output filtered', key)}")
        return replace(message, text=self._shown[key]) if key in self._shown else message

    def settle(self) -> Compaction | None:
        """What was taken out since this was last called. Also notes what a restart must leave whole."""
        if self._unsaved_whole:
            with suppress(StoreError):
                ids = self._sent_whole() | self._unsaved_whole
                self._store.put_state(self._conversation, _STATE, _SentWhole(1, ids))
                self._unsaved_whole = set()
        self._saved_whole = None  # Another worker may add to them.
        if not self._before:
            return None
        before, after, self._before, self._after = tuple(self._before), tuple(self._after), [], []
        return Compaction(before=before, after=after, kind="prune", trigger="curate", limits=(_LIMIT,))

    def _admit(self, message: Message, call: ToolCall, key: str, text: str) -> None:
        try:
            if key in self._sent_whole():
                return
            if not self._store.fetch(self._conversation, key):
                self._store.save(self._conversation, [message], reason="filter")
                asking = Message("assistant", calls=(call,))
                self._before += asking, message
                self._after += asking, replace(message, text=text)
        except StoreError as error:
            self._journal.warn_once("store", f"nothing is filtered, as originals cannot be stored: {error}")
            self._unsaved_whole.add(key)
        else:
            self._shown[key] = text

    def _was_cut_by_us(self, call: ToolCall) -> bool:
        """Then its marker leads to an original that makes the same call."""
        with suppress(StoreError):
            for recall_id in recall_ids(call.arguments):
                original = self._store.fetch(self._conversation, recall_id)
                if original and any(old.id == call.id for old in original.message.calls):
                    return True
        return False

    def _sent_whole(self) -> frozenset[str]:
        if self._saved_whole is None:
            try:
                self._saved_whole = msgspec.convert(self._journal.state(_STATE), _SentWhole).ids
            except msgspec.ValidationError:  # There is none, or a newer compactdiff wrote it.
                self._saved_whole = frozenset()
        return self._saved_whole


def pipeline(first: ResultFilter | None, settings: Settings, window: int) -> ResultFilter:
    """The caller's own filter, and then `curate`'s, which must not take out rules or protected text."""
    from compactdiff.curate.pipeline import curate_result

    card_above = min(settings.curate.card_above, int(window * _WINDOW_SHARE))
    kept = [term.casefold() for term in settings.keep]

    def curated(text: str, call: ToolCall) -> str:
        text = first(text, call) if first else text
        if call.name in settings.compact.trusted_tools or any(map(RULES_FILE.search, tool_use(call).reads)):
            return text
        less = curate_result(text, call, card_above)
        before, after = text.casefold(), less.casefold()
        return text if any(term in before and term not in after for term in kept) else less

    return curated
