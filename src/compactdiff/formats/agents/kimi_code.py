"""Kimi Code's wire logs, one for each agent of a session."""

import hashlib
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, Role, ToolCall
from compactdiff.context.session import Session
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline, answers_in, blanked
from compactdiff.formats.base import AgentLog, agent_home
from compactdiff.formats.fields import (
    Json,
    as_call,
    as_count,
    as_dict,
    as_dicts,
    as_lines,
    as_list,
    as_text,
    as_time,
    as_total,
    leading_object,
)
from compactdiff.formats.source import Source

# Only the families "context" and "micro_compaction" change what is sent, and the others keep growing.
_SILENT_CONTEXT_TYPES = ("context.undone", "context.update_token_count")
_ROLES: dict[str, Role] = {"assistant": "assistant", "tool": "tool"}
_KEPT_TOKENS, _OLDEST_TOKENS = 20_000, 2_000
_CLEARED_FROM_TOKENS = 100
_REBUILT = "The log does not list the prompts that were kept; they were worked out by Kimi Code's own rule."


class KimiCode(AgentLog):
    name = "kimi-code"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        replay = _Replay(source)
        for line, record in source.records():
            replay.read(record, line)
        replay.end_step()
        file = Path(source.name).absolute()
        # The log does not name its session; the folders do: <session>/agents/<agent>/wire.jsonl.
        folder = file.parents[2] if file.parent.parent.name == "agents" else None
        parent = folder.name if folder and file.parent.name != "main" else None
        state = _state(folder) if folder else {}
        replay.cwd = as_text(state.get("cwd") or state.get("workDir")) or replay.cwd
        replay.title = "" if parent else as_text(state.get("title"))
        name = f"{file.parent.name}-{parent}" if parent else folder and folder.name
        limits = () if replay.system else (NO_SYSTEM_PROMPT,)
        yield replay.session(self.name, name, parent=parent, limits=limits)

    def places(self, cwd: Path | None) -> Iterable[Path]:
        key = hashlib.sha256(os.fsencode(cwd.as_posix().rstrip("/"))).hexdigest()[:12] if cwd else "*"
        return agent_home("KIMI_CODE_HOME", ".kimi-code").glob(f"sessions/wd_*_{key}/*/agents/*/wire.jsonl")


class _Replay(Timeline):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._trigger: str | None = None
        self._prompts: dict[Message, bool] = {}
        """What a compaction keeps, and whether each starts a turn that /undo can take back."""
        self._feedback: dict[str, str] = {}
        self._reply: Message | None = None
        self._results: list[Message] = []
        self._waiting: list[Message] = []
        """What came in during the running step, which is sent behind its results."""

    def read(self, record: Json, line: int) -> None:
        self.time, self.line = as_time(record.get("time")) or self.time, line
        match kind := as_text(record.get("type")):
            case "context.append_loop_event":
                self._add_event(as_dict(record.get("event")))
            case "context.append_message":
                message = self._message(as_dict(record.get("message")))
                (self._waiting if self._reply else self.context).append(message)
            case "context.apply_compaction":
                self._compact(record)
            case "micro_compaction.apply":
                self._prune(as_count(record.get("cutoff")))
            case "context.undo":
                self._undo(as_count(record.get("count")))
            case "context.clear":
                if self.conversation():
                    self.compact("clear", self.system)
            case "full_compaction.begin":
                self._trigger = "manual" if record.get("source") == "manual" else "auto"
            case "config.update" | "profile.bind":
                self.set_system(as_text(record.get("systemPrompt")))
                self.cwd = self.cwd or as_text(as_dict(record.get("environmentDisclosure")).get("cwd"))
            case "llm.request":
                self.model = as_text(record.get("model")) or self.model
            case "permission.record_approval_result":
                if (result := as_dict(record.get("result"))).get("decision") == "rejected":
                    self._feedback[as_text(record.get("toolCallId"))] = as_text(result.get("feedback"))
            case _:
                is_silent = "." in kind and (kind in _SILENT_CONTEXT_TYPES or not kind.startswith("context."))
                if not is_silent and kind not in ("metadata", "forked"):
                    self.source.skip(line, f"has the unknown type {kind[:40]!r}")

    def end_step(self) -> None:
        reply = self._reply
        if reply and (reply.text or reply.calls or reply.attachments):
            answered = {result.call_id for result in self._results}
            unanswered = [call.id for call in reply.calls if call.id not in answered]
            failed = (self.new("tool", "", call_id=call, is_error=True) for call in unanswered)
            self.context += [reply, *self._results, *failed]
        self.context += self._waiting
        self._reply, self._results, self._waiting = None, [], []

    def conversation(self) -> list[Message]:
        self.end_step()
        return super().conversation()

    def _new(self, role: Role, content: Any, **fields: Any) -> Message:
        parts = as_dicts(content)
        text = as_text(content) or as_lines(part.get("text") for part in parts)
        others = tuple(_attachment(part) for part in parts if part.get("type") != "text")
        return self.new(role, text, attachments=others, **fields)

    def _message(self, stored: Json) -> Message:
        content, origin = stored.get("content"), as_dict(stored.get("origin"))
        if role := _ROLES.get(as_text(stored.get("role"))):
            calls = tuple(_call(call, "id", "arguments") for call in as_dicts(stored.get("toolCalls")))
            return self._new(role, content, calls=calls, call_id=as_text(stored.get("toolCallId")) or None)
        kind = origin.get("kind", "user")
        if kind == "user":  # Each skill named in a prompt is a part of its own, ahead of the user's.
            skills = len(as_list(origin.get("skillActivations")))
            typed = self._new("user", as_list(content)[skills:]).text if skills else None
            message = self._new("user", content, typed=typed)
        elif origin.get("trigger") == "user-slash":
            typed = as_text(origin.get("skillArgs") or origin.get("commandArgs")) or None
            message = self._new("user", content, typed=typed, voice="own" if typed else "injected")
        else:
            return self._new("user", content, voice="summary" if kind == "compaction_summary" else "injected")
        self._prompts[message] = origin.get("inTurn") is not True
        return message

    def _add_event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "step.begin":
            self.end_step()
        reply = self._reply = self._reply or self._new("assistant", "")
        if kind == "content.part":
            part = self._new("assistant", [event.get("part")])
            attachments = reply.attachments + part.attachments
            self._reply = replace(reply, text=reply.text + part.text, attachments=attachments)
        elif kind == "tool.call":
            self._reply = replace(reply, calls=(*reply.calls, _call(event, "toolCallId", "args")))
        elif kind == "tool.result":
            self._results.append(self._result(event, reply))
        elif kind == "step.end":
            self.request(as_total(event.get("usage"), "inputOther", "inputCacheRead", "inputCacheCreation"))
            self.end_step()

    def _result(self, event: Json, reply: Message) -> Message:
        call_id, stored = as_text(event.get("toolCallId")), as_dict(event.get("result"))
        result = self._new("tool", stored.get("output"), call_id=call_id)
        typed = self._feedback.pop(call_id, "")
        if any((call.id, call.name) == (call_id, "AskUserQuestion") for call in reply.calls):
            typed = "\n".join(map(as_text, answers_in(result.text)))
        text = as_lines((result.text, stored.get("note")))
        return replace(result, text=text, is_error=stored.get("isError") is True, typed=typed or None)

    def _compact(self, record: Json) -> None:
        conversation, written = self.conversation(), record.get("contextSummary") or record.get("summary")
        summary = self._new("user", as_dict(written).get("content", written), voice="summary")
        keeps_tail = record.get("legacyTail", "keptUserMessageCount" not in record)
        if keeps_tail:
            after = [summary, *conversation[as_count(record.get("compactedCount", record.get("count"))) :]]
        else:
            # Early releases kept only the newest prompts, and wrote no such count.
            oldest = _OLDEST_TOKENS if "keptHeadUserMessageCount" in record else 0
            kept = _kept_prompts([message for message in conversation if message in self._prompts], oldest)
            self._prompts = dict.fromkeys(kept, False)
            # Kimi Code's own note on where the log is follows the model's summary, and is none of its claims.
            text, own, note = summary.text.partition(as_text(record.get("summary")).strip() or "\0")
            after = [*kept, replace(summary, text=text + own)]
            after += [self._new("user", note.strip(), voice="injected")] if note.strip() else []
        self.compact(
            "summary",
            (*self.system, *after),
            hidden_summary=None if summary.text else "missing",
            trigger=self._trigger,
            limits=() if keeps_tail else (_REBUILT,),
        )
        self._trigger = None

    def _prune(self, cutoff: int) -> None:
        old = self.conversation()[:cutoff]
        if cleared := {m for m in old if m.role == "tool" and _tokens(m.text) >= _CLEARED_FROM_TOKENS}:
            after = (blanked(message) if message in cleared else message for message in self.context)
            self.compact("prune", after, trigger="auto")

    def _undo(self, turns: int) -> None:
        self.end_step()
        starts = [index for index, message in enumerate(self.context) if self._prompts.get(message)]
        if 0 < turns <= len(starts):
            del self.context[starts[-turns] :]


def _kept_prompts(prompts: list[Message], oldest_tokens: int) -> list[Message]:
    """The newest prompts that fit, behind the oldest ones. The last at either end is cut to the room left."""
    if sum(map(_size, prompts)) <= _KEPT_TOKENS:
        return prompts
    rest, newest, room = list(prompts), [], _KEPT_TOKENS - oldest_tokens
    while rest and room > 0:
        message = rest.pop()
        kept = _cut(message, room, from_end=oldest_tokens > 0)
        newest.append(kept)
        if kept is not message:
            rest.append(_part(message, message.text.removesuffix(kept.text)))
        room -= _size(message)
    oldest, room = [], oldest_tokens
    for message in rest:
        if room > 0:
            oldest.append(_cut(message, room, from_end=False))
        room -= _size(message)
    return oldest + newest[::-1]


def _cut(message: Message, room: int, *, from_end: bool) -> Message:
    if _size(message) <= room:
        return message
    step = -1 if from_end else 1
    text = message.text[::step][: room * 4]
    length = bisect_right(range(len(text) + 1), room, key=lambda end: _tokens(text[:end])) - 1
    return _part(message, text[:length][::step])


def _part(message: Message, text: str) -> Message:
    """What was typed beside a skill counts only while it is whole."""
    typed = message.typed if message.typed is None or message.typed in text else ""
    return replace(message, text=text, typed=typed, attachments=())


def _size(message: Message) -> int:
    return _tokens(message.role) + _tokens(message.text)


def _tokens(text: str) -> int:
    """Kimi Code's own estimate: four ASCII characters, or any other one."""
    plain = len(text.encode("ascii", "ignore"))
    return (plain + 3) // 4 + len(text) - plain


def _call(stored: Json, id_key: str, arguments_key: str) -> ToolCall:
    fields = as_dict(stored.get("function")) or stored
    return as_call(stored.get(id_key), fields.get("name"), fields.get(arguments_key) or {})


def _attachment(part: Json) -> Attachment:
    kind = as_text(part.get("type"))
    return Attachment("reasoning" if kind == "think" else "image" if kind == "image_url" else "other", kind)


def _state(folder: Path) -> Json:
    with suppress(OSError):
        return leading_object((folder / "state.json").read_text(encoding="utf-8", errors="replace"))[0]
    return {}
