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
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import as_count, as_dict, as_dicts, as_json, as_list, as_text, as_time
from compactdiff.formats.records import leading_object
from compactdiff.formats.source import Source

# Only the families "context" and "micro_compaction" change what is sent, and the others keep growing.
_SILENT_CONTEXT_TYPES = ("context.undone", "context.update_token_count")
_ROLES: dict[str, Role] = {"assistant": "assistant", "tool": "tool"}
_PROMPT_TOKEN_FIELDS = ("inputOther", "inputCacheRead", "inputCacheCreation")
_KEPT_TOKENS, _OLDEST_TOKENS = 20_000, 2_000
_CLEARED, _CLEARED_FROM_TOKENS = "[Old tool result content cleared]", 100
_REBUILT = "The log does not list the prompts that were kept; they were worked out by Kimi Code's own rule."


class KimiCode(AgentLog):
    name = "kimi-code"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        replay = _Replay(source)
        for line, record in source.records():
            replay.add(record, line)
        replay.end_step()
        file = Path(source.name).absolute()
        # The log does not name its session; the folders do: <session>/agents/<agent>/wire.jsonl.
        folder = file.parents[2] if file.parent.parent.name == "agents" else None
        parent = folder.name if folder and file.parent.name != "main" else None
        state = _state(folder) if folder else {}
        yield Session(
            id=f"{file.parent.name}-{parent}" if parent else folder.name if folder else file.stem,
            format=self.name,
            compactions=replay.timeline.finish(),
            messages=tuple(replay.timeline.context),
            cwd=as_text(state.get("cwd") or state.get("workDir")) or replay.cwd or None,
            title=None if parent else as_text(state.get("title")) or None,
            model=replay.model or None,
            updated=replay.time,
            parent=parent,
            limits=() if replay.timeline.system else (NO_SYSTEM_PROMPT,),
        )

    def places(self, cwd: Path | None) -> Iterable[Path]:
        root = Path(os.environ.get("KIMI_CODE_HOME") or Path.home() / ".kimi-code").expanduser()
        key = hashlib.sha256(os.fsencode(cwd.as_posix().rstrip("/"))).hexdigest()[:12] if cwd else "*"
        return root.glob(f"sessions/wd_*_{key}/*/agents/*/wire.jsonl")


class _Replay:
    """The state of one agent while its records are read."""

    def __init__(self, source: Source) -> None:
        self.timeline = Timeline()
        self.cwd = self.model = ""
        self.time: str | None = None
        self._source = source
        self._line = 0
        self._trigger: str | None = None
        self._prompts: dict[Message, bool] = {}
        """What a compaction keeps, and whether each starts a turn that /undo can take back."""
        self._feedback: dict[str, str] = {}
        self._reply: Message | None = None
        self._results: list[Message] = []
        self._waiting: list[Message] = []
        """What came in during the running step, which is sent behind its results."""

    def add(self, record: dict[str, Any], line: int) -> None:
        self.time, self._line = as_time(record.get("time")) or self.time, line
        match kind := as_text(record.get("type")):
            case "context.append_loop_event":
                self._add_event(as_dict(record.get("event")))
            case "context.append_message":
                message = self._message(as_dict(record.get("message")))
                (self._waiting if self._reply else self.timeline.context).append(message)
            case "context.apply_compaction":
                self._compact(record)
            case "micro_compaction.apply":
                self._prune(as_count(record.get("cutoff")))
            case "context.undo":
                self._undo(as_count(record.get("count")))
            case "context.clear":
                if self._conversation():
                    self.timeline.compact("clear", self.timeline.system, time=self.time, line=line)
            case "full_compaction.begin":
                self._trigger = "manual" if record.get("source") == "manual" else "auto"
            case "config.update" | "profile.bind":
                self.timeline.set_system(as_text(record.get("systemPrompt")), self.time, line)
                self.cwd = self.cwd or as_text(as_dict(record.get("environmentDisclosure")).get("cwd"))
            case "llm.request":
                self.model = as_text(record.get("model")) or self.model
            case "permission.record_approval_result":
                if (result := as_dict(record.get("result"))).get("decision") == "rejected":
                    self._feedback[as_text(record.get("toolCallId"))] = as_text(result.get("feedback"))
            case _:
                is_silent = "." in kind and (kind in _SILENT_CONTEXT_TYPES or not kind.startswith("context."))
                if not is_silent and kind not in ("metadata", "forked"):
                    self._source.skip(line, f"has the unknown type {kind[:40]!r}")

    def end_step(self) -> None:
        reply = self._reply
        if reply and (reply.text or reply.calls or reply.attachments):
            answered = {result.call_id for result in self._results}
            unanswered = [call.id for call in reply.calls if call.id not in answered]
            self.timeline.context += [reply, *self._results]
            self.timeline.context += [
                self._new("tool", "", call_id=call, is_error=True) for call in unanswered
            ]
        self.timeline.context += self._waiting
        self._reply, self._results, self._waiting = None, [], []

    def _conversation(self) -> list[Message]:
        self.end_step()
        return [message for message in self.timeline.context if message.role != "system"]

    def _new(self, role: Role, content: Any, **fields: Any) -> Message:
        parts = as_dicts(content)
        text = as_text(content) or "\n".join(filter(None, (as_text(part.get("text")) for part in parts)))
        others = tuple(_attachment(part) for part in parts if part.get("type") != "text")
        return Message(role, text, attachments=others, time=self.time, line=self._line, **fields)

    def _message(self, stored: dict[str, Any]) -> Message:
        content, origin = stored.get("content"), as_dict(stored.get("origin"))
        if role := _ROLES.get(as_text(stored.get("role"))):
            calls = tuple(
                _call(call.get("id"), call, "arguments") for call in as_dicts(stored.get("toolCalls"))
            )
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

    def _add_event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "step.begin":
            self.end_step()
        reply = self._reply = self._reply or self._new("assistant", "")
        if kind == "content.part":
            part = self._new("assistant", [event.get("part")])
            self._reply = replace(
                reply, text=reply.text + part.text, attachments=reply.attachments + part.attachments
            )
        elif kind == "tool.call":
            self._reply = replace(reply, calls=(*reply.calls, _call(event.get("toolCallId"), event, "args")))
        elif kind == "tool.result":
            self._results.append(
                self._result(as_text(event.get("toolCallId")), as_dict(event.get("result")), reply)
            )
        elif kind == "step.end":
            self.timeline.request(
                sum(as_count(as_dict(event.get("usage")).get(f)) for f in _PROMPT_TOKEN_FIELDS)
            )
            self.end_step()

    def _result(self, call_id: str, stored: dict[str, Any], reply: Message) -> Message:
        result = self._new(
            "tool", stored.get("output"), call_id=call_id, is_error=stored.get("isError") is True
        )
        typed = self._feedback.pop(call_id, "")
        if any((call.id, call.name) == (call_id, "AskUserQuestion") for call in reply.calls):
            typed = "\n".join(map(as_text, as_dict(leading_object(result.text)[0].get("answers")).values()))
        text = "\n".join(filter(None, (result.text, as_text(stored.get("note")))))
        return replace(result, text=text, typed=typed or None)

    def _compact(self, record: dict[str, Any]) -> None:
        conversation, written = self._conversation(), record.get("contextSummary") or record.get("summary")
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
        self.timeline.compact(
            "summary",
            (*self.timeline.system, *after),
            hidden_summary=None if summary.text else "missing",
            time=self.time,
            trigger=self._trigger,
            line=self._line,
            limits=() if keeps_tail else (_REBUILT,),
        )
        self._trigger = None

    def _prune(self, cutoff: int) -> None:
        old = self._conversation()[:cutoff]
        if cleared := {m for m in old if m.role == "tool" and _tokens(m.text) >= _CLEARED_FROM_TOKENS}:
            after = (
                replace(message, text=_CLEARED, typed=None, attachments=()) if message in cleared else message
                for message in self.timeline.context
            )
            self.timeline.compact("prune", after, time=self.time, trigger="auto", line=self._line)

    def _undo(self, turns: int) -> None:
        self.end_step()
        starts = [index for index, message in enumerate(self.timeline.context) if self._prompts.get(message)]
        if 0 < turns <= len(starts):
            del self.timeline.context[starts[-turns] :]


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


def _call(call_id: Any, fields: dict[str, Any], arguments: str) -> ToolCall:
    fields = as_dict(fields.get("function")) or fields
    return ToolCall(as_text(call_id), as_text(fields.get("name")), as_json(fields.get(arguments) or {}))


def _attachment(part: dict[str, Any]) -> Attachment:
    kind = as_text(part.get("type"))
    return Attachment("reasoning" if kind == "think" else "image" if kind == "image_url" else "other", kind)


def _state(folder: Path) -> dict[str, Any]:
    with suppress(OSError):
        return leading_object((folder / "state.json").read_text(encoding="utf-8", errors="replace"))[0]
    return {}
