"""GitHub Copilot CLI's event logs."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message
from compactdiff.context.session import Session
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline
from compactdiff.formats.base import AgentLog, agent_home, names_folder
from compactdiff.formats.fields import Json, as_call, as_count, as_dict, as_dicts, as_text, as_time
from compactdiff.formats.source import Source

# Each family gains events with every release. Those that are not read below send nothing.
_FAMILIES = frozenset(
    ("abort", "assistant", "external_tool", "hook", "instruction", "model", "permission", "session")
) | {"skill", "subagent", "system", "tool", "tool_search", "user"}
_ANSWER_OPENINGS = ("User selected: ", "User responded: ")
_SUMMARY = "Here is a summary of the prior context:\n<summary>\n{}\n</summary>"
_CUT = "...<truncated>..."
# How many prompts, of how many characters together, are quoted beside a summary: all, or else both ends.
# Found by resuming release 1.0.102 on made-up logs.
_ALL, _FIRST, _LAST = (20, 30_000), (3, 6_000), (16, 24_000)
_REBUILT = "The log does not list the prompts that were kept; they were worked out by Copilot CLI's own rule."
_TRUNCATED = "Copilot CLI also left messages out of some requests, and the log does not say which."


class CopilotCli(AgentLog):
    name = "copilot-cli"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        replay = _Replay(source)
        for line, record in source.records():
            kind, data = as_text(record.get("type")), as_dict(record.get("data"))
            if kind.partition(".")[0] not in _FAMILIES:
                source.skip(line, f"has the unknown type {kind[:40]!r}")
            elif not (record.get("agentId") or data.get("parentToolCallId")):  # A subagent's.
                replay.time, replay.line = as_time(record.get("timestamp")) or replay.time, line
                replay.read(kind, data)
        file = Path(source.name)
        name = replay.id or (file.stem == "events" and file.absolute().parent.name)
        limits = {NO_SYSTEM_PROMPT: not replay.system, _TRUNCATED: replay.was_truncated}
        yield replay.session(self.name, name, limits=tuple(filter(limits.get, limits)))

    def places(self, cwd: Path | None) -> Iterable[Path]:
        root = agent_home("COPILOT_HOME", ".copilot") / "session-state"
        paths = (*root.glob("*/events.jsonl"), *root.glob("*.jsonl"))
        return (path for path in paths if cwd is None or names_folder(path, cwd))


class _Replay(Timeline):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.id = ""
        self.was_truncated = False
        self._prompts: dict[Message, str] = {}
        """Every prompt so far, as it would be quoted."""
        self._tools: dict[str, str] = {}
        self._feedback: dict[str, str] = {}
        self._skill = ""
        self._start: tuple[int, Any] | None = None
        """How many messages the running compaction covers, and its trigger."""

    def read(self, kind: str, data: Json) -> None:
        text = as_text(data.get("content"))
        match kind:
            case "session.start" | "session.resume":
                self.id = self.id or as_text(data.get("sessionId"))
                self.cwd = self.cwd or as_text(as_dict(data.get("context")).get("cwd"))
            case "system.message" if data.get("role") != "developer":
                self.set_system(text)
            case "user.message":
                self._add_prompt(text, data)
            case "assistant.message":
                self._add_reply(text, data)
            case "tool.execution_complete":
                self._add_result(data)
            case "system.notification":
                self.add("user", text, voice="injected")
            case "skill.invoked":
                self._skill = text
            case "permission.completed":
                result = as_dict(data.get("result"))
                if result.get("kind") == "denied-interactively-by-user":
                    self._feedback[as_text(data.get("toolCallId"))] = as_text(result.get("feedback"))
            case "session.usage_record":
                if (usage := as_dict(data.get("usage"))).get("interactionType") == "conversation-agent":
                    self.request(as_count(usage.get("inputTokens")))
            case "session.truncation":
                self.was_truncated |= as_count(data.get("messagesRemovedDuringTruncation")) > 0
            case "session.compaction_start":
                self._start = len(self.conversation()), data.get("trigger")
            case "session.compaction_complete":
                if data.get("success") is True:
                    self._compact(data)
                self._start = None
            case "session.context_cleared":
                self._clear(as_text(data.get("initialMessage")))

    def _add_prompt(self, typed: str, data: Json) -> None:
        sent, origin = as_text(data.get("transformedContent")) or typed, as_text(data.get("source")) or "user"
        if origin == "user" and not data.get("isAutopilotContinuation"):
            message = self.add("user", sent, typed=None if typed == sent else typed)
        else:
            message = self.add("user", sent, voice="injected")
        if origin == "user" or origin.startswith("agent-"):
            self._prompts[message] = typed

    def _add_reply(self, text: str, data: Json) -> None:
        calls = tuple(
            as_call(call.get("toolCallId"), call.get("name"), call.get("arguments", {}))
            for call in as_dicts(data.get("toolRequests"))
        )
        self._tools |= {call.id: call.name for call in calls}
        self.model = as_text(data.get("model")) or self.model
        has_reasoned = data.get("reasoningOpaque") or data.get("reasoningText")
        if text or calls:
            reasoning = (Attachment("reasoning"),) if has_reasoned else ()
            self.add("assistant", text, calls=calls, attachments=reasoning)

    def _add_result(self, data: Json) -> None:
        call_id, failed = as_text(data.get("toolCallId")), data.get("success") is False
        result, error = as_dict(data.get("result")), as_dict(data.get("error"))
        text = as_text(result.get("content") or error.get("message"))
        typed = self._feedback.pop(call_id, "")
        if self._tools.get(call_id) == "ask_user" and text.startswith(_ANSWER_OPENINGS):
            typed = text.partition(": ")[2]
        if data.get("isUserRequested") is True:  # A shell command that the user ran.
            self.add("user", text, voice="injected")
        else:
            self.add("tool", text, call_id=call_id, is_error=failed, typed=typed or None)

    def _compact(self, data: Json) -> None:
        """The summary is made in the background, and what was said meanwhile stays behind it."""
        conversation = self.conversation()
        covered, trigger = self._start or (len(conversation), None)
        tail, summary = conversation[covered:], as_text(data.get("summaryContent"))
        added = [self.new("user", _SUMMARY.format(summary), voice="summary")] if summary else []
        added += [self.new("user", self._skill, voice="injected")] if self._skill else []
        quoted = [message for message in _quoted(self._prompts) if message not in tail]
        trigger = data.get("trigger") or trigger
        self.compact(
            "summary",
            (*self.system, *quoted, *added, *tail),
            hidden_summary=None if summary else "missing",
            trigger="manual" if trigger == "manual" else "auto" if trigger else None,
            limits=(_REBUILT,),
        )

    def _clear(self, opening: str) -> None:
        self.compact("clear", self.system)
        self._prompts, self._start = {}, None
        if opening:
            self._prompts[self.add("user", opening, voice="injected")] = opening


def _quoted(prompts: dict[Message, str]) -> list[Message]:
    every = list(prompts.items())
    if len(every) <= 1 or (len(every) <= _ALL[0] and sum(map(len, prompts.values())) <= _ALL[1]):
        return _first_that_fit(every, *_ALL)
    first = _first_that_fit(every[:-1], *_FIRST)
    return first + _first_that_fit(every[len(first) :][::-1], *_LAST)[::-1]


def _first_that_fit(prompts: list[tuple[Message, str]], count: int, room: int) -> list[Message]:
    """Whole prompts, except that the first is cut short rather than left out."""
    kept: list[Message] = []
    for message, text in prompts[:count]:
        if len(text) > room:
            start = text[: room - len(_CUT)]
            return kept or [replace(message, text=start + _CUT, typed=start if message.user_words else None)]
        kept.append(message)
        room -= len(text)
    return kept
