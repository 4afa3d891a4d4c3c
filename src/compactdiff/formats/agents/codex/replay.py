"""Replay a rollout's records into the contexts that the model was sent."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, HiddenSummary
from compactdiff.formats.agents.codex.items import (
    content_kinds,
    cut_to,
    from_other_agent,
    new_history,
    read_messages,
    result_limit,
    with_answers,
)
from compactdiff.formats.agents.resumption import resumed
from compactdiff.formats.fields import as_count, as_dict, as_text

_QUESTION_TOOL = "request_user_input"
_REBUILT = "The log does not list the kept messages; they were worked out by Codex's own rule."


@dataclass(eq=False)
class _Window:
    """The history since one compaction, or since the start."""

    history: list[Message] = field(default_factory=list)
    compaction: Compaction | None = None
    first_request: int | None = None


_Position = tuple[_Window, int]


class Replay:
    def __init__(self) -> None:
        self.meta: dict[str, Any] = {}
        self.title: str | None = None
        self.model: str | None = None
        self.cwd: str | None = None
        self._instructions: tuple[Message, ...] = ()
        self._window = _Window()
        self._windows: list[_Window] = []
        self._turns: list[_Position] = []
        self._task_start: _Position | None = None
        """Where the running task began, until the user speaks in it."""
        self._in_task = False
        self._reply: list[Message] = []
        self._asks: dict[str | None, bool] = {}
        self._result_limit = 0
        self._usage: dict[str, Any] = {}
        self._last_request: int | None = None
        self._request_before_reply: int | None = None
        self._reply_is_summary = False

    def add(self, kind: str, record: dict[str, Any], line: int, time: str | None) -> None:
        payload = as_dict(record.get("payload"))
        if kind == "response_item":
            self._add_item(payload, as_dict(record.get("metadata")), line, time)
        elif kind == "event_msg":
            self._add_event(payload)
        elif kind == "compacted":
            self._compact(payload, line, time)
        elif kind == "turn_context":
            self.model = as_text(payload.get("model")) or self.model
            self.cwd = self.cwd or as_text(payload.get("cwd")) or None
            self._result_limit = result_limit(payload.get("truncation_policy"))
        elif kind == "inter_agent_communication":
            self._add_input(from_other_agent(payload, line, time))
        elif not self.meta:  # A fork's later `session_meta` records are its parent's.
            self.meta = payload
            base = payload.get("base_instructions")
            if text := as_text(as_dict(base).get("text") or base):
                self._instructions = (Message("system", text, voice="reloaded", time=time, line=line),)

    def messages(self) -> tuple[Message, ...]:
        self._end_reply()
        return (*self._instructions, *self._window.history)

    def compactions(self) -> tuple[Compaction, ...]:
        """All that took place, those in a turn that was later rolled back included."""
        self._end_reply()
        return tuple(
            replace(
                resumed(window.compaction, (*self._instructions, *window.history)),
                provider_tokens_after=window.first_request,
            )
            for window in self._windows
            if window.compaction
        )

    def _add_item(self, item: dict[str, Any], metadata: dict[str, Any], line: int, time: str | None) -> None:
        for message in read_messages(item, line, time):
            if message.role == "assistant":
                self._add_to_reply(message, metadata.get("compaction_output") is True)
                # An id can be used again, and an MCP server's tool can have the same name.
                is_built_in = not as_text(item.get("namespace")).startswith("mcp")
                self._asks |= {c.id: is_built_in and c.name == _QUESTION_TOOL for c in message.calls}
            else:
                self._add_input(message)
        if "model.base_instructions" in content_kinds(item) and not self._windows:
            self._instructions = ()  # Some models get them as part of the history instead.

    def _add_to_reply(self, part: Message, is_summary: bool) -> None:
        """Reasoning, text and calls are items of their own, but one message."""
        if self._reply and (self._reply[-1].text and not part.calls):
            self._end_reply()
        if not self._reply:
            self._request_before_reply = self._last_request
        self._reply.append(part)
        self._reply_is_summary = is_summary

    def _end_reply(self) -> None:
        if self._reply:
            self._window.history.append(_merged(self._reply))
        self._reply, self._reply_is_summary = [], False

    def _add_input(self, message: Message) -> None:
        self._end_reply()
        if message.role == "tool":
            message = with_answers(message) if self._asks.get(message.call_id) else message
            message = cut_to(message, self._result_limit) if self._result_limit else message
        elif message.role == "system" and not self._turns:
            message = replace(message, voice="reloaded")
        elif message.role == "user" and message.voice == "own":
            self._turns.append(self._task_start or self._position())
            self._task_start = None
        self._window.history.append(message)

    def _position(self) -> _Position:
        self._end_reply()
        return self._window, len(self._window.history)

    def _add_event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "token_count":
            self._count(as_dict(as_dict(event.get("info")).get("last_token_usage")))
        elif kind in ("task_started", "turn_started"):
            self._task_start, self._in_task = self._position(), True
        elif kind in ("task_complete", "turn_complete"):
            self._end_task()
        elif kind == "thread_rolled_back":
            self._roll_back(as_count(event.get("num_turns")))
        elif kind == "thread_name_updated":
            self.title = as_text(event.get("thread_name")) or None

    def _count(self, usage: dict[str, Any]) -> None:
        # The last figure is repeated with each change of rate limits. One with no input is an estimate.
        if (tokens := as_count(usage.get("input_tokens"))) and usage != self._usage:
            self._usage, self._last_request = usage, tokens
            self._window.first_request = self._window.first_request or tokens

    def _end_task(self) -> None:
        """A task that did nothing but compact is the user's /compact."""
        window, start = self._window, self._task_start
        if start and window.compaction and start[0] is not window:
            was_idle = len(start[0].history) == start[1] and not self._reply
            if was_idle and len(self._instructions) + len(window.history) == len(window.compaction.after):
                window.compaction = replace(window.compaction, trigger="manual")
        self._task_start, self._in_task = None, False

    def _roll_back(self, turns: int) -> None:
        self._end_reply()
        if turns and self._turns:
            self._window, length = self._turns[-turns:][0]
            del self._turns[-turns:], self._window.history[length:]
            self._task_start = None

    def _compact(self, payload: dict[str, Any], line: int, time: str | None) -> None:
        # The summariser's reply is logged like any other, but was never part of the conversation.
        reply = self._reply[-1].text if self._reply else ""
        if self._reply_is_summary or (reply and as_text(payload.get("message")).endswith(f"\n{reply}")):
            self._reply, self._last_request = [], self._request_before_reply
        before = self.messages()
        history = new_history(payload, before, line, time)
        is_listed = isinstance(payload.get("replacement_history"), list)
        compaction = Compaction(
            before=before,
            after=(*self._instructions, *history),
            kind="summary",
            hidden_summary=_hidden_summary(history),
            time=time,
            trigger="auto" if self._in_task else None,
            line=line,
            provider_tokens_before=self._last_request,
            limits=() if is_listed else (_REBUILT,),
        )
        self._window, self._last_request = _Window(history, compaction), None
        self._windows.append(self._window)


def _merged(parts: list[Message]) -> Message:
    return replace(
        parts[0],
        text="\n".join(part.text for part in parts if part.text),
        calls=tuple(call for part in parts for call in part.calls),
        attachments=tuple(attachment for part in parts for attachment in part.attachments),
    )


def _hidden_summary(history: list[Message]) -> HiddenSummary | None:
    summaries = [message for message in history if message.voice == "summary"]
    if not summaries:
        return "missing"
    return None if summaries[-1].text else "encrypted"
