"""Follow a context while a log is replayed, and keep both sides of each compaction."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, CompactionKind
from compactdiff.formats.agents.resumption import resumed

NO_SYSTEM_PROMPT = "The system prompt, with the rules files in it, is not in this log."


class Timeline:
    """A reader appends to `context` and reports each request and compaction, in the order they happened."""

    def __init__(self) -> None:
        self.context: list[Message] = []
        self.system: tuple[Message, ...] = ()
        """The latest system prompt given to `set_system`, with which the next compaction starts."""
        self.prompt_tokens: int | None = None
        """The size of the latest request, if there has been one since the last compaction."""
        self._compactions: list[Compaction] = []
        self._measured = 0

    def set_system(self, text: str, time: str | None, line: int) -> None:
        """Note a system prompt that is logged apart from the history, perhaps after the first request's."""
        if text and [text] != [message.text for message in self.system]:
            is_first = not self.system
            self.system = (Message("system", text, voice="reloaded", time=time, line=line),)
            if is_first and not self._compactions:
                self.context[:0] = self.system

    def request(self, prompt_tokens: int) -> None:
        """Note the provider's size of a request that succeeded; 0 if it gave none."""
        if not prompt_tokens:
            return
        self.prompt_tokens = prompt_tokens
        for index in range(self._measured, len(self._compactions)):
            compaction = self._compactions[index]
            # A prune between a summary and the next request leaves that request the measure of both.
            self._compactions[index] = replace(compaction, provider_tokens_after=prompt_tokens)
        self._measured = len(self._compactions)

    def compact(self, kind: CompactionKind | None, after: Iterable[Message], **fields: Any) -> None:
        """Put `after` in the place of the context. `fields` are those of a Compaction."""
        self._close_last()
        fields.setdefault("provider_tokens_before", self.prompt_tokens)
        compaction = Compaction(kind=kind, before=tuple(self.context), after=tuple(after), **fields)
        if kind != "prune":
            self._measured = len(self._compactions)
        self._compactions.append(compaction)
        self.context, self.prompt_tokens = list(compaction.after), None

    def amend(self, **fields: Any) -> None:
        """Add what the log says about the last compaction only after it."""
        if self._compactions:
            self._compactions[-1] = replace(self._compactions[-1], **fields)

    def finish(self) -> tuple[Compaction, ...]:
        self._close_last()
        return tuple(self._compactions)

    def _close_last(self) -> None:
        if self._compactions:
            last = self._compactions[-1]
            sent = set(last.after)  # A rewind can have taken some of these out of the context since.
            later = (message for message in self.context if message not in sent)
            self._compactions[-1] = resumed(last, (*last.after, *later))
