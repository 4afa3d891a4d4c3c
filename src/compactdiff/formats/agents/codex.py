"""The Codex CLI's rollout files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message, Voice
from compactdiff.context.session import Compaction, Session
from compactdiff.formats.agents.resumption import resumed
from compactdiff.formats.agents.timeline import answers_in
from compactdiff.formats.base import AgentLog, agent_home, names_folder
from compactdiff.formats.fields import Json, as_count, as_dict, as_dicts, as_lines, as_list, as_text, as_time
from compactdiff.formats.providers.openai import is_readable, read_item
from compactdiff.formats.signs import CODEX_HISTORY_TYPES
from compactdiff.formats.source import Source

_BOOKKEEPING = frozenset(
    {
        *("dynamic_tools_updated", "inter_agent_communication_metadata", "realtime_item"),
        *("retained_context", "security_risk_score", "session_state", "token_usage_record", "world_state"),
    }
)
_FORK = "This session is a fork, and can open with a copy of its parent's history and compactions."
_STARTS_ELSEWHERE = "The start of this conversation is in another rollout file, which was not read."


class Codex(AgentLog):
    name = "codex"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        replay = _Replay()
        for line, record in source.records():
            kind = as_text(record.get("type"))
            if kind in CODEX_HISTORY_TYPES:
                replay.time, replay.line = as_time(record.get("timestamp")) or replay.time, line
                replay.add(kind, record)
                _note_unknown_items(kind, as_dict(record.get("payload")), line, source)
            elif kind not in _BOOKKEEPING:
                source.skip(line, f"has the unknown type {kind[:40]!r}")
        meta, limits = replay.meta, {"forked_from_id": _FORK, "history_base": _STARTS_ELSEWHERE}
        yield Session(
            id=as_text(meta.get("id")) or Path(source.name).stem,
            format=self.name,
            compactions=replay.compactions(),
            messages=replay.messages(),
            cwd=as_text(meta.get("cwd")) or replay.cwd or None,
            title=replay.title or None,
            model=replay.model or None,
            updated=replay.time,
            parent=_parent(meta),
            limits=tuple(limit for name, limit in limits.items() if meta.get(name)),
        )

    def places(self, cwd: Path | None) -> Iterable[Path]:
        for folder in ("sessions", "archived_sessions"):
            for path in (agent_home("CODEX_HOME", ".codex") / folder).rglob("rollout-*.jsonl*"):
                is_only_packed = path.suffix == ".zst" and not path.with_suffix("").exists()
                if (path.suffix == ".jsonl" or is_only_packed) and (cwd is None or names_folder(path, cwd)):
                    yield path


def _note_unknown_items(kind: str, payload: Json, line: int, source: Source) -> None:
    if kind == "response_item" and (problem := _unknown(payload)):
        source.skip(line, problem)
    for problem in filter(None, map(_unknown, as_list(payload.get("replacement_history")))):
        source.warn(f"skipped part of line {line}, which {problem}")


def _unknown(item: Any) -> str | None:
    kind = as_text(as_dict(item).get("type"))
    is_known = kind in ("agent_message", "context_compaction", *_SILENT_ITEMS) or is_readable(as_dict(item))
    return None if is_known else f"has the unknown item type {kind[:40]!r}"


def _parent(meta: Json) -> str | None:
    """The session that started a subagent. A fork that the user made is their own session."""
    subagent = as_dict(meta.get("source")).get("subagent")
    spawn = as_dict(as_dict(subagent).get("thread_spawn"))
    parent = spawn.get("parent_thread_id") or meta.get("parent_thread_id") or meta.get("forked_from_id")
    return (as_text(parent) or None) if subagent else None


# Replay a rollout's records into the contexts that the model was sent.

_QUESTION_TOOL = "request_user_input"
_REBUILT = "The log does not list the kept messages; they were worked out by Codex's own rule."


@dataclass(eq=False)
class _Window:
    """The history since one compaction, or since the start."""

    history: list[Message] = field(default_factory=list)
    compaction: Compaction | None = None
    first_request: int | None = None


_Position = tuple[_Window, int]


class _Replay:
    def __init__(self) -> None:
        self.meta: Json = {}
        self.title = self.model = self.cwd = ""
        self.time: str | None = None
        self.line = 0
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
        self._usage: Json = {}
        self._last_request: int | None = None
        self._request_before_reply: int | None = None
        self._reply_is_summary = False

    def add(self, kind: str, record: Json) -> None:
        payload = as_dict(record.get("payload"))
        if kind == "response_item":
            self._add_item(payload, as_dict(record.get("metadata")))
        elif kind == "event_msg":
            self._add_event(payload)
        elif kind == "compacted":
            self._compact(payload)
        elif kind == "turn_context":
            self.model = as_text(payload.get("model")) or self.model
            self.cwd = self.cwd or as_text(payload.get("cwd"))
            self._result_limit = _result_limit(payload.get("truncation_policy"))
        elif kind == "inter_agent_communication":
            self._add_input(_from_other_agent(payload, self.line, self.time))
        elif not self.meta:  # A fork's later `session_meta` records are its parent's.
            self.meta = payload
            base = payload.get("base_instructions")
            if text := as_text(as_dict(base).get("text") or base):
                self._instructions = (
                    Message("system", text, voice="reloaded", time=self.time, line=self.line),
                )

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

    def _add_item(self, item: Json, metadata: Json) -> None:
        for message in _read_messages(item, self.line, self.time):
            if message.role == "assistant":
                self._add_to_reply(message, metadata.get("compaction_output") is True)
                # An id can be used again, and an MCP server's tool can have the same name.
                is_built_in = not as_text(item.get("namespace")).startswith("mcp")
                self._asks |= {c.id: is_built_in and c.name == _QUESTION_TOOL for c in message.calls}
            else:
                self._add_input(message)
        if "model.base_instructions" in _content_kinds(item) and not self._windows:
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
            message = _with_answers(message) if self._asks.get(message.call_id) else message
            message = _cut_to(message, self._result_limit) if self._result_limit else message
        elif message.role == "system" and not self._turns:
            message = replace(message, voice="reloaded")
        elif message.role == "user" and message.voice == "own":
            self._turns.append(self._task_start or self._position())
            self._task_start = None
        self._window.history.append(message)

    def _position(self) -> _Position:
        self._end_reply()
        return self._window, len(self._window.history)

    def _add_event(self, event: Json) -> None:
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
            self.title = as_text(event.get("thread_name"))

    def _count(self, usage: Json) -> None:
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

    def _compact(self, payload: Json) -> None:
        # The summariser's reply is logged like any other, but was never part of the conversation.
        reply = self._reply[-1].text if self._reply else ""
        if self._reply_is_summary or (reply and as_text(payload.get("message")).endswith(f"\n{reply}")):
            self._reply, self._last_request = [], self._request_before_reply
        before = self.messages()
        history = _new_history(payload, before, self.line, self.time)
        summaries = [message for message in history if message.voice == "summary"]
        is_listed = isinstance(payload.get("replacement_history"), list)
        compaction = Compaction(
            before=before,
            after=(*self._instructions, *history),
            kind="summary",
            hidden_summary="missing" if not summaries else None if summaries[-1].text else "encrypted",
            time=self.time,
            trigger="auto" if self._in_task else None,
            line=self.line,
            provider_tokens_before=self._last_request,
            limits=() if is_listed else (_REBUILT,),
        )
        self._window, self._last_request = _Window(history, compaction), None
        self._windows.append(self._window)


def _merged(parts: list[Message]) -> Message:
    return replace(
        parts[0],
        text=as_lines(part.text for part in parts),
        calls=tuple(call for part in parts for call in part.calls),
        attachments=tuple(attachment for part in parts for attachment in part.attachments),
    )


# A rollout's items as messages.

_SILENT_ITEMS = ("additional_tools", "compaction_trigger", "configuration_update", "ghost_snapshot", "other")
_SUMMARY_OPENING = "Another language model started to solve this problem"
_RELOADED = ("# AGENTS.md instructions", "<user_instructions>")
_INJECTED = re.compile(
    r"<(?:environment_context|turn_aborted|subagent_notification|user_shell_command|user_action|skill"
    r"|hook_prompt|goal_context|codex_internal_context|recommended_plugins|/?image)[ >]"
    r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec|Your account was flagged)"
)
# Editors and the desktop app put open files and selections ahead of this heading.
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)


def _read_messages(item: Json, line: int, time: str | None) -> list[Message]:
    if item.get("type") == "agent_message":
        return [_from_other_agent(item, line, time)]
    if item.get("type") == "context_compaction":  # An encrypted summary, or else only a marker.
        item = item | {"type": "compaction" if item.get("encrypted_content") else "other"}
    messages = []
    for message in read_item(item):
        voice, typed = message.voice, None
        if message.role == "user" and voice == "own":
            voice, typed = _user_voice(item)
        elif message.role == "system":
            voice = "injected"
        messages.append(replace(message, voice=voice, typed=typed, time=time, line=line, raw=None))
    return messages


def _from_other_agent(item: Json, line: int, time: str | None) -> Message:
    return Message("user", "\n".join(_texts(item)), voice="injected", time=time, line=line)


def _with_answers(result: Message) -> Message:
    """The result of the tool by which the model asks the user questions."""
    choices = (as_list(as_dict(answer).get("answers")) for answer in answers_in(result.text))
    words = (as_text(word) for chosen in choices for word in chosen)
    return replace(result, typed="\n".join(word.removeprefix("user_note: ") for word in words) or None)


def _content_kinds(item: Json) -> list[Any]:
    """Recent versions say what each part of a message is, such as "user.text"."""
    return as_list(as_dict(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))


def _user_voice(item: Json) -> tuple[Voice, str | None]:
    texts = _texts(item)
    kinds = _content_kinds(item) if len(_content_kinds(item)) == len(texts) else [""] * len(texts)
    voices = [_part_voice(text, as_text(kind)) for text, kind in zip(texts, kinds, strict=True)]
    if voices and "own" not in voices:
        return next((voice for voice in voices if voice != "injected"), "injected"), None
    typed = [_request(text) for text, voice in zip(texts, voices, strict=True) if voice == "own"]
    return "own", None if typed == texts else as_lines(typed)


def _part_voice(text: str, kind: str) -> Voice:
    opening = text.lstrip()
    if kind == "compaction.summary" or opening.startswith(_SUMMARY_OPENING):
        return "summary"
    if opening.startswith(_RELOADED):
        return "reloaded"
    is_from_program = kind not in ("", "unknown") and not kind.startswith("user.")
    return "injected" if is_from_program or _INJECTED.match(opening) else "own"


def _request(text: str) -> str:
    *context, request = _REQUEST_HEADING.split(text)
    return request.strip() if context else text


def _texts(item: Json) -> list[str]:
    content = item.get("content")
    return [content] if isinstance(content, str) else [as_text(p.get("text")) for p in as_dicts(content)]


# The history that Codex puts in place of the old one, and how it cuts text short.

_BYTES_A_TOKEN = 4  # Codex's own estimate.
_KEPT_USER_BYTES = 20_000 * _BYTES_A_TOKEN
_RESULT_ALLOWANCE = 1.2  # Codex allows a result this much of its limit, for the framing.
_MARKER_BYTES = 100


def _new_history(payload: Json, before: Sequence[Message], line: int, time: str | None) -> list[Message]:
    """The history after a `compacted` record. What it kept is given as the objects in `before`."""
    summary = as_text(payload.get("message"))
    if not isinstance(payload.get("replacement_history"), list):
        history = [message for message in before if message.voice == "reloaded" and message.role == "user"]
        history += _recent_user_messages(before)
        history += [Message("user", summary, voice="summary", time=time, line=line)] if summary else []
        return history
    history = []
    for item in as_dicts(payload["replacement_history"]):
        for message in _read_messages(item, line, time):
            if summary and message.text == summary:
                history.append(replace(message, voice="summary", typed=None))
            else:
                history.append(replace(message, voice="reloaded") if message.role == "system" else message)
    return _with_originals(history, before)


def _result_limit(policy: Any) -> int:
    """The bytes of a tool result that a `truncation_policy` lets through; 0 if there is none."""
    unit = _BYTES_A_TOKEN if as_dict(policy).get("mode") == "tokens" else 1
    return int(min(as_count(as_dict(policy).get("limit")), 2**40) * unit * _RESULT_ALLOWANCE)


def _cut_to(message: Message, limit: int) -> Message:
    """Cut the middle out of a message over `limit` bytes, unless it was cut to that already."""
    encoded = _encoded(message.text)
    if len(encoded) <= limit + _MARKER_BYTES:
        return message
    start, end = encoded[: limit // 2], encoded[len(encoded) - limit // 2 :]
    marker = f"…{(len(encoded) - limit) // _BYTES_A_TOKEN} tokens truncated…"
    text = start.decode(errors="ignore") + marker + end.decode(errors="ignore")
    return replace(message, text=text, typed=None if message.typed is None else "")


def _with_originals(history: list[Message], before: Sequence[Message]) -> list[Message]:
    """Match from the end, as the newest of several equal messages are the ones kept."""
    originals = defaultdict(list)
    for message in before:
        if message.text and not message.calls:
            originals[message.role, message.text, message.call_id].append(message)
    matched = []
    for message in reversed(history):
        equals = originals.get((message.role, message.text, message.call_id))
        matched.append(equals.pop() if equals and message.voice != "summary" else message)
    return matched[::-1]


def _recent_user_messages(before: Sequence[Message]) -> list[Message]:
    kept, room = [], _KEPT_USER_BYTES
    for message in reversed(before):
        if message.role == "user" and message.voice == "own" and room > 0:
            kept.append(_cut_to(message, room))
            room -= len(_encoded(message.text))
    return kept[::-1]


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
