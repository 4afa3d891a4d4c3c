"""Claude Code's session logs, replayed into the contexts that the model was sent.

The records' own parents will not do as the chain: parallel calls, their results and progress reports
all look like branches. So records are gathered into steps, and only a step can start a branch. A step
is a prompt, a reply or a compaction, together with whatever hangs from it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from compactdiff.context.message import Message, Voice
from compactdiff.context.session import Compaction, Session
from compactdiff.formats.agents.claude_code.messages import (
    SYNTHETIC_MODEL,
    Calls,
    Queue,
    read_input,
    read_reply,
)
from compactdiff.formats.agents.claude_code.threads import Entry, Log
from compactdiff.formats.agents.resumption import resumed
from compactdiff.formats.agents.timeline import CLEARED, blanked
from compactdiff.formats.base import AgentLog, agent_home
from compactdiff.formats.fields import Json, as_count, as_dict, as_list, as_text, as_total
from compactdiff.formats.source import Source

_FOLDER_NAME_LIMIT = 200
_LIMITS = ("The log does not hold the system prompt or CLAUDE.md; Claude Code reloads both.",)
# These can name a parent from which the conversation has long moved on, and never start a rewind.
_ALWAYS_LATEST = ("progress", "api_error", "stop_hook_summary", "turn_duration")
_PROMPT_TOKEN_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STARTS_LATE = "The log starts in the middle of the conversation; earlier messages are not in it."
_RESULTS_NOT_LOGGED = "Some of the cleared tool results are not in the log."
_KEPT_NOT_LOGGED = "The compaction kept messages that are not in the log."
_FILES_NOT_LOGGED = "This version of Claude Code does not log the files that it re-attaches after a summary."


class ClaudeCode(AgentLog):
    name = "claude-code"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        log = Log(source)
        main_id = log.session_id or Path(source.name).stem
        main, *subagents = log.threads
        for agent in (main, *reversed(subagents)):
            if not (entries := log.threads[agent]) and subagents:
                continue
            replay = _Replay(entries, log.replaced_results)
            yield Session(
                id=f"agent-{agent}" if agent else main_id,
                format=self.name,
                compactions=replay.compactions(),
                messages=replay.messages(),
                cwd=next(filter(None, (as_text(entry.record.get("cwd")) for entry in entries)), None),
                title=None if agent else log.title,
                model=replay.model,
                updated=next((entry.time for entry in reversed(entries) if entry.time), None),
                parent=main_id if agent else None,
                limits=_LIMITS,
            )

    def places(self, cwd: Path | None) -> Iterable[Path]:
        root = agent_home("CLAUDE_CONFIG_DIR", ".claude")
        for project in (root / "projects").glob(_folder_pattern(cwd) if cwd else "*"):
            yield from project.glob("*.jsonl")
            yield from project.glob("*/subagents/**/agent-*.jsonl")


def _folder_pattern(cwd: Path) -> str:
    # Claude Code counts in UTF-16, where a character beyond U+FFFF is two.
    name = re.sub(r"[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", str(cwd))
    return name if len(name) <= _FOLDER_NAME_LIMIT else f"{name[:_FOLDER_NAME_LIMIT]}-*"


@dataclass(eq=False, slots=True)
class _Window:
    """The steps that descend from one compaction, or from the start."""

    boundary: Entry | None = None
    compaction: Compaction | None = None
    starts_late: bool = False


@dataclass(eq=False, slots=True)
class _Step:
    window: _Window
    parent: "_Step | None" = None
    fragments: list[Entry] = field(default_factory=list)
    inputs: list[Message] = field(default_factory=list)
    tokens: int = 0
    reply: list[Message] | None = None
    """Made once, when first needed, so that every context holds the same object."""

    def messages(self) -> list[Message]:
        if not self.fragments:
            return self.inputs
        if self.reply is None:
            self.reply = read_reply(self.fragments)
        # Results are sent ahead of whatever else came in while the tools ran.
        return [*self.reply, *sorted(self.inputs, key=lambda message: message.role != "tool")]

    def is_continued_by(self, entry: Entry, tokens: int) -> bool:
        reply_id = entry.message.get("id")
        if not reply_id or not self.fragments or reply_id != self.fragments[0].message.get("id"):
            return False
        # Redaction, and some gateways, give different replies the same id.
        has_results = any(message.role == "tool" for message in self.inputs[-1:])
        return not (has_results and tokens and self.tokens and tokens != self.tokens)

    def path(self) -> list["_Step"]:
        """The steps from the start of its window to this one."""
        steps = [self]
        while parent := steps[-1].parent:
            steps.append(parent)
        return steps[::-1]

    def context(self) -> tuple[Message, ...]:
        start = self.window.compaction.after if self.window.compaction else ()
        return (*start, *(message for step in self.path() for message in step.messages()))


class _Replay:
    def __init__(self, entries: list[Entry], replaced_results: dict[str, str]) -> None:
        self.model: str | None = None
        self._replaced_results = replaced_results
        self._calls = Calls(entries)
        self._logs_files = any(entry.type == "attachment" for entry in entries)
        self._last_steps: dict[_Window, _Step] = {}
        """Held apart from the windows: a cycle would keep every record alive until a garbage collection."""
        self._steps: dict[str, _Step] = {}
        self._lines: dict[str, int] = {}
        first = next((entry for entry in entries if entry.uuid), None)
        starts_late = first and (first.parent or first.type in ("assistant", "compact_boundary"))
        self._tip = _Step(_Window(starts_late=bool(starts_late)))
        self._queue, version = Queue(entries), ""
        for entry in entries:
            version = as_text(entry.record.get("version")) or version
            if entry.type == "queue-operation":
                self._tip.inputs += self._queue.apply(entry, version)
            else:
                self._add(entry)

    def messages(self) -> tuple[Message, ...]:
        return self._tip.context()

    def compactions(self) -> tuple[Compaction, ...]:
        """All that took place, those on a branch that was later rewound included."""
        ends = self._last_steps.items()
        return tuple(_completed(window.compaction, last) for window, last in ends if window.compaction)

    def _add(self, entry: Entry) -> None:
        if self._add_from_mod(entry):
            return
        if entry.type == "assistant" and entry.record.get("isApiErrorMessage") is not True:
            step = self._add_fragment(entry)
        elif entry.type == "compact_boundary":
            step = self._summarise(entry)
        elif entry.type == "microcompact_boundary":
            step = self._prune(entry)
        elif entry.type == "user" and entry.record.get("isCompactSummary") is True:
            step = self._add_summary(entry)
        else:
            step = self._add_input(entry)
        if entry.uuid:
            self._steps[entry.uuid] = step
            is_fragment = step.fragments and step.fragments[-1] is entry
            self._lines[entry.uuid] = step.fragments[0].line if is_fragment else entry.line

    def _add_from_mod(self, entry: Entry) -> bool:
        """A history that a mod has changed is logged whole: its own rows, and copies of the kept ones."""
        window, original = self._tip.window, as_text(entry.record.get("copyOf"))
        compaction = window.compaction
        if self._tip.parent or not compaction or compaction.kind == "prune":
            return False
        if original in self._lines:
            line, after = self._lines[original], compaction.after
            kept = [m for m in compaction.before if m.line == line and m not in after]
            window.compaction = replace(compaction, after=(*after, *kept))
            self._steps[original], self._lines[entry.uuid] = self._tip, line
        elif entry.type == "user" and entry.record.get("rowSource") == "hook":
            voice: Voice = "summary" if compaction.hidden_summary else "injected"
            own = (replace(message, voice=voice, typed=None) for message in read_input(entry))
            window.compaction = replace(compaction, after=(*compaction.after, *own), hidden_summary=None)
            self._lines[entry.uuid] = entry.line
        else:
            return False
        self._steps[entry.uuid] = self._tip
        return True

    def _parent(self, entry: Entry) -> _Step:
        """A parent that is missing from the log gives way to the latest step."""
        return self._steps.get(entry.parent, self._tip)

    def _start_step(self, parent: _Step) -> _Step:
        self._tip = self._last_steps[parent.window] = _Step(parent.window, parent)
        return self._tip

    def _add_fragment(self, entry: Entry) -> _Step:
        step, tokens = self._parent(entry), as_total(entry.message.get("usage"), *_PROMPT_TOKEN_FIELDS)
        if not step.is_continued_by(entry, tokens):
            step = self._tip if self._tip.is_continued_by(entry, tokens) else self._start_step(step)
        step.fragments.append(entry)
        step.reply = None
        self._calls.add(entry)
        step.tokens = tokens or step.tokens
        if (model := as_text(entry.message.get("model"))) not in ("", SYNTHETIC_MODEL):
            self.model = model
        return step

    def _add_input(self, entry: Entry) -> _Step:
        step = self._tip if entry.type in _ALWAYS_LATEST else self._parent(entry)
        messages = [self._as_sent(m, entry) if m.role == "tool" else m for m in read_input(entry)]
        # A prompt starts a step. What a tool adds beside its result, such as a skill, does not.
        is_from_tool = "sourceToolUseID" in entry.record or any(m.role == "tool" for m in messages)
        if entry.type == "user" and not is_from_tool:
            step.inputs = self._queue.without_repeats(step.inputs, messages)
            is_root = entry.record.get("parentUuid", "") is None and self._tip.parent is not None
            step = self._start_step(_Step(_Window()) if is_root else step)
        step.inputs += messages
        return step

    def _as_sent(self, result: Message, entry: Entry) -> Message:
        text = self._replaced_results.get(result.call_id or "", result.text)
        return replace(result, text=text, typed=self._calls.typed_in(result, entry.record))

    def _prune(self, boundary: Entry) -> _Step:
        """A microcompaction. The log keeps the results whole, so they are blanked here."""
        parent, metadata = self._parent(boundary), as_dict(boundary.record.get("microcompactMetadata"))
        before, calls = parent.context(), set(map(as_text, as_list(metadata.get("compactedToolIds"))))
        after = tuple(blanked(m) if m.call_id in calls and m.text != CLEARED else m for m in before)
        limits = () if calls <= {message.call_id for message in before} else (_RESULTS_NOT_LOGGED,)
        compaction = Compaction(before=before, after=after, kind="prune", limits=limits)
        return self._open_window(boundary, metadata, compaction, parent)

    def _summarise(self, boundary: Entry) -> _Step:
        """A compaction, still without its summary."""
        named = boundary.kept_uuids or list(filter(None, boundary.kept_range))
        kept = [uuid for uuid in boundary.kept_uuids or boundary.kept_range if uuid in self._steps]
        ends = [as_text(boundary.record.get("logicalParentUuid")), *kept[-1:], boundary.parent]
        parent = next((self._steps[uuid] for uuid in ends if uuid in self._steps), self._tip)
        if kept and self._steps[kept[0]].window is self._tip.window is not parent.window:
            parent = self._tip  # It can only have kept what was in the context.
        elif kept and parent in (newest := self._steps[kept[-1]]).path():
            parent = newest  # The logical parent can be the last message that was summarised.
        before, metadata = parent.context(), as_dict(boundary.record.get("compactMetadata"))
        is_logged = {_KEPT_NOT_LOGGED: self._lines.keys() >= set(named), _FILES_NOT_LOGGED: self._logs_files}
        compaction = Compaction(
            before=before,
            after=_preserved(boundary, before, self._lines),
            kind="summary",
            hidden_summary="missing",
            provider_tokens_before=as_count(metadata.get("preTokens")),
            limits=tuple(limit for limit, logged in is_logged.items() if not logged),
        )
        step = self._open_window(boundary, metadata, compaction, parent)
        # The conversation can go on from the last kept record instead of the summary.
        self._steps.update(dict.fromkeys(kept, step))
        return step

    def _add_summary(self, entry: Entry) -> _Step:
        window = self._tip.window
        awaits_summary = window.compaction and window.compaction.hidden_summary and not self._tip.parent
        if not awaits_summary and self._tip.context():  # Early versions write no boundary.
            window = self._summarise(entry).window
        if window.boundary and window.compaction:
            window.compaction = _with_summary(window.compaction, window.boundary, read_input(entry))
        else:
            self._tip.inputs += read_input(entry)
        return self._tip

    def _open_window(self, boundary: Entry, metadata: Json, compaction: Compaction, parent: _Step) -> _Step:
        last_request = next((step.tokens for step in reversed(parent.path()) if step.tokens), None)
        starts_late = parent.window.starts_late
        compaction = replace(
            compaction,
            time=boundary.time,
            line=boundary.line,
            trigger=metadata["trigger"] if metadata.get("trigger") in ("auto", "manual") else None,
            provider_tokens_before=compaction.provider_tokens_before or last_request,
            limits=(_STARTS_LATE, *compaction.limits) if starts_late else compaction.limits,
        )
        self._last_steps[parent.window] = parent
        window = _Window(boundary, compaction, starts_late and compaction.kind == "prune")
        self._tip = self._last_steps[window] = _Step(window)
        return self._tip


def _completed(compaction: Compaction, last: _Step) -> Compaction:
    tokens = next((step.tokens for step in last.path() if step.tokens), None)
    return replace(resumed(compaction, last.context()), provider_tokens_after=tokens)


def _with_summary(compaction: Compaction, boundary: Entry, summary: list[Message]) -> Compaction:
    """Kept messages follow their anchor: the summary, or the boundary if the start was kept."""
    metadata = as_dict(boundary.record.get("compactMetadata"))
    preserved = as_dict(metadata.get("preservedMessages") or metadata.get("preservedSegment"))
    keeps_start = preserved.get("anchorUuid") == boundary.uuid
    after = (*compaction.after, *summary) if keeps_start else (*summary, *compaction.after)
    return replace(compaction, after=after, hidden_summary=None if summary else "missing")


def _preserved(boundary: Entry, before: tuple[Message, ...], lines: Mapping[str, int]) -> tuple[Message, ...]:
    """`lines` gives the line of each record's message."""
    head, tail = boundary.kept_range
    if uuids := boundary.kept_uuids:
        kept_lines = {lines[uuid] for uuid in uuids if uuid in lines}
        kept = {message for message in before if message.line in kept_lines}
    elif head in lines and tail in lines:
        kept = {message for message in before if _is_within(message, lines[head], lines[tail])}
    else:
        return ()
    # The results of parallel calls lie off the chain that a range follows.
    calls = {call.id for message in kept for call in message.calls}
    return tuple(message for message in before if message in kept or message.call_id in calls)


def _is_within(message: Message, first: int, last: int) -> bool:
    # An earlier summary is logged after the messages that it kept, but sent ahead of them.
    return message.line == first or (first < (message.line or 0) <= last and message.voice != "summary")
