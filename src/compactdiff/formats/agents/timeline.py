"""Follow a context while a log is replayed, and keep both sides of each compaction."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message, Role
from compactdiff.context.session import Compaction, CompactionKind, Session
from compactdiff.formats.agents.resumption import resumed
from compactdiff.formats.fields import as_dict, as_text, leading_object
from compactdiff.formats.source import Source

NO_SYSTEM_PROMPT = "The system prompt, with the rules files in it, is not in this log."
CLEARED = "[Old tool result content cleared]"


class Timeline:
    """A reader extends it: it appends to `context`, and reports requests and compactions in their order."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.cwd = self.model = self.title = ""
        self.time: str | None = None
        self.line: int | None = None
        """The time and the line of the record at hand, which new messages and compactions get."""
        self.context: list[Message] = []
        self.system: tuple[Message, ...] = ()
        """The latest system prompt, with which the next compaction starts."""
        self.prompt_tokens: int | None = None
        """The size of the latest request, if there has been one since the last compaction."""
        self._compactions: list[Compaction] = []
        self._measured = 0

    def new(self, role: Role, text: str, **fields: Any) -> Message:
        return Message(role, text, time=self.time, line=self.line, **fields)

    def add(self, role: Role, text: str, **fields: Any) -> Message:
        self.context.append(self.new(role, text, **fields))
        return self.context[-1]

    def conversation(self) -> list[Message]:
        return [message for message in self.context if message.role != "system"]

    def set_system(self, text: str) -> None:
        """Note a system prompt that is logged apart from the history, perhaps after the first request's."""
        if text and [text] != [message.text for message in self.system]:
            is_first = not self.system
            self.system = (self.new("system", text, voice="reloaded"),)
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
        fields = {"time": self.time, "line": self.line, "provider_tokens_before": self.prompt_tokens} | fields
        compaction = Compaction(kind=kind, before=tuple(self.context), after=tuple(after), **fields)
        if kind != "prune":
            self._measured = len(self._compactions)
        self._compactions.append(compaction)
        self.context, self.prompt_tokens = list(compaction.after), None

    def amend(self, **fields: Any) -> None:
        """Add what the log says about the last compaction only after it."""
        if self._compactions:
            self._compactions[-1] = replace(self._compactions[-1], **fields)

    def session(self, format_name: str, session_id: Any, **fields: Any) -> Session:
        """At the end of the log. `fields` are those of a Session; without an id, it is named for its file."""
        self._close_last()
        return Session(
            id=as_text(session_id) or Path(self.source.name).stem,
            format=format_name,
            compactions=tuple(self._compactions),
            messages=tuple(self.context),
            cwd=self.cwd or None,
            title=self.title or None,
            model=self.model or None,
            updated=self.time,
            **fields,
        )

    def _close_last(self) -> None:
        if self._compactions:
            last = self._compactions[-1]
            sent = set(last.after)  # A rewind can have taken some of these out of the context since.
            later = (message for message in self.context if message not in sent)
            self._compactions[-1] = resumed(last, (*last.after, *later))


def blanked(result: Message) -> Message:
    return replace(result, text=CLEARED, typed=None, attachments=())


def answers_in(result: str) -> list[Any]:
    """What the user answered, in the JSON result of a tool by which the model asks questions."""
    return list(as_dict(leading_object(result)[0].get("answers")).values())
