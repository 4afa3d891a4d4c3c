"""Replay one conversation's records into the contexts that the model was sent.

The records' own parents will not do as the chain: parallel calls, their results and progress reports
all look like branches. So records are gathered into steps, and only a step can start a branch. A step
is a prompt, a reply or a compaction, together with whatever hangs from it.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message, Voice
from compactdiff.context.session import Compaction
from compactdiff.formats.agents.claude_code.messages import (
    SYNTHETIC_MODEL,
    Calls,
    prompt_tokens,
    queued_command,
    read_input,
    read_reply,
    read_user_content,
)
from compactdiff.formats.agents.claude_code.threads import Entry, preserved_range, preserved_uuids
from compactdiff.formats.agents.resumption import resumed
from compactdiff.formats.fields import as_count, as_dict, as_list, as_text

# These can name a parent from which the conversation has long moved on, and never start a rewind.
_ALWAYS_LATEST = ("progress", "api_error", "stop_hook_summary", "turn_duration")
_STARTS_LATE = "The log starts in the middle of the conversation; earlier messages are not in it."
_FILES_NOT_LOGGED = "This version of Claude Code does not log the files that it re-attaches after a summary."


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


class Replay:
    def __init__(self, entries: list[Entry], replaced_results: dict[str, str]) -> None:
        self.model: str | None = None
        self._replaced_results = replaced_results
        self._calls = Calls(entries)
        self._logs_attachments = any(entry.type == "attachment" for entry in entries)
        self._last_steps: dict[_Window, _Step] = {}
        """Held apart from the windows: a cycle would keep every record alive until a garbage collection."""
        self._steps: dict[str, _Step] = {}
        self._lines: dict[str, int] = {}
        first = next((entry for entry in entries if entry.uuid), None)
        self._tip = _Step(_Window(starts_late=bool(first and _continues_something(first))))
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
        return tuple(
            _completed(window.compaction, last)
            for window, last in self._last_steps.items()
            if window.compaction
        )

    def _add(self, entry: Entry) -> None:
        if self._add_from_mod(entry):
            return
        if entry.type == "assistant" and entry.record.get("isApiErrorMessage") is not True:
            step = self._add_fragment(entry)
        elif entry.type == "compact_boundary":
            step = self._summarise(entry)
        elif entry.type == "microcompact_boundary":
            parent = self._parent(entry)
            step = self._open_window(entry, _prune(entry, parent.context()), parent)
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
        step, tokens = self._parent(entry), prompt_tokens(entry)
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
        if _is_prompt(entry, messages):
            step.inputs = self._queue.without_repeats(step.inputs, messages)
            is_root = entry.record.get("parentUuid", "") is None and self._tip.parent is not None
            step = self._start_step(_Step(_Window()) if is_root else step)
        step.inputs += messages
        return step

    def _as_sent(self, result: Message, entry: Entry) -> Message:
        text = self._replaced_results.get(result.call_id or "", result.text)
        return replace(result, text=text, typed=self._calls.typed_in(result, entry.record))

    def _summarise(self, boundary: Entry) -> _Step:
        kept = [
            uuid for uuid in preserved_uuids(boundary) or preserved_range(boundary) if uuid in self._steps
        ]
        ends = [as_text(boundary.record.get("logicalParentUuid")), *kept[-1:], boundary.parent]
        parent = next((self._steps[uuid] for uuid in ends if uuid in self._steps), self._tip)
        if kept and self._steps[kept[0]].window is self._tip.window is not parent.window:
            parent = self._tip  # It can only have kept what was in the context.
        elif kept and parent in (newest := self._steps[kept[-1]]).path():
            parent = newest  # The logical parent can be the last message that was summarised.
        compaction = _summarise(boundary, parent.context(), self._lines)
        if not self._logs_attachments:
            compaction = replace(compaction, limits=(*compaction.limits, _FILES_NOT_LOGGED))
        step = self._open_window(boundary, compaction, parent)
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

    def _open_window(self, boundary: Entry, compaction: Compaction, parent: _Step) -> _Step:
        last_request = next((step.tokens for step in reversed(parent.path()) if step.tokens), None)
        starts_late = parent.window.starts_late
        compaction = replace(
            compaction,
            provider_tokens_before=compaction.provider_tokens_before or last_request,
            limits=(_STARTS_LATE, *compaction.limits) if starts_late else compaction.limits,
        )
        self._last_steps[parent.window] = parent
        window = _Window(boundary, compaction, starts_late and compaction.kind == "prune")
        self._tip = self._last_steps[window] = _Step(window)
        return self._tip


def _continues_something(first: Entry) -> bool:
    return bool(first.parent) or first.type in ("assistant", "compact_boundary")


def _is_prompt(entry: Entry, messages: list[Message]) -> bool:
    """Whether a record starts a step. What a tool adds beside its result, such as a skill, does not."""
    is_from_tool = "sourceToolUseID" in entry.record or any(message.role == "tool" for message in messages)
    return entry.type == "user" and not is_from_tool


def _completed(compaction: Compaction, last: _Step) -> Compaction:
    first_reply = next((step for step in last.path() if step.tokens), None)
    tokens = first_reply.tokens if first_reply else None
    return replace(resumed(compaction, last.context()), provider_tokens_after=tokens)


# What a boundary record does to the context before it.

_CLEARED = "[Old tool result content cleared]"
_RESULTS_NOT_LOGGED = "Some of the cleared tool results are not in the log."
_KEPT_NOT_LOGGED = "The compaction kept messages that are not in the log."


def _prune(boundary: Entry, before: tuple[Message, ...]) -> Compaction:
    """A microcompaction. The log keeps the results whole, so they are blanked here."""
    metadata = as_dict(boundary.record.get("microcompactMetadata"))
    calls = set(map(as_text, as_list(metadata.get("compactedToolIds"))))
    is_complete = calls <= {message.call_id for message in before}
    return Compaction(
        before=before,
        after=tuple(_cleared(message) if message.call_id in calls else message for message in before),
        kind="prune",
        time=boundary.time,
        trigger=_trigger(metadata),
        line=boundary.line,
        limits=() if is_complete else (_RESULTS_NOT_LOGGED,),
    )


def _summarise(boundary: Entry, before: tuple[Message, ...], lines: Mapping[str, int]) -> Compaction:
    """A compaction still without its summary. `lines` gives the line of each record's message."""
    metadata = as_dict(boundary.record.get("compactMetadata"))
    named = preserved_uuids(boundary) or list(filter(None, preserved_range(boundary)))
    return Compaction(
        before=before,
        after=_preserved(boundary, before, lines),
        kind="summary",
        hidden_summary="missing",
        time=boundary.time,
        trigger=_trigger(metadata),
        line=boundary.line,
        provider_tokens_before=as_count(metadata.get("preTokens")) or None,
        limits=() if all(uuid in lines for uuid in named) else (_KEPT_NOT_LOGGED,),
    )


def _with_summary(compaction: Compaction, boundary: Entry, summary: list[Message]) -> Compaction:
    """Kept messages follow their anchor: the summary, or the boundary if the start was kept."""
    metadata = as_dict(boundary.record.get("compactMetadata"))
    preserved = as_dict(metadata.get("preservedMessages") or metadata.get("preservedSegment"))
    keeps_start = preserved.get("anchorUuid") == boundary.uuid
    after = (*compaction.after, *summary) if keeps_start else (*summary, *compaction.after)
    return replace(compaction, after=after, hidden_summary=None if summary else "missing")


def _preserved(boundary: Entry, before: tuple[Message, ...], lines: Mapping[str, int]) -> tuple[Message, ...]:
    head, tail = preserved_range(boundary)
    if uuids := preserved_uuids(boundary):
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


def _cleared(result: Message) -> Message:
    return result if result.text == _CLEARED else replace(result, text=_CLEARED, typed=None, attachments=())


def _trigger(metadata: dict[str, Any]) -> str | None:
    trigger = as_text(metadata.get("trigger"))
    return trigger if trigger in ("auto", "manual") else None


# Follow what was typed while the model worked, in logs that record only the queue.

_Waiting = tuple[object, list[Message]]


class Queue:
    """`remove` hands an item to the running turn. `dequeue` makes it an ordinary prompt, which has its
    own record, and `popAll` takes it back into the editor."""

    def __init__(self, entries: list[Entry]) -> None:
        self._typed: deque[_Waiting] = deque()
        self._notices: deque[_Waiting] = deque()
        self._handed_over: set[Message] = set()
        # These versions write a record for whatever they hand over, which must not count twice.
        self._recording = {as_text(entry.record.get("version")) for entry in entries if queued_command(entry)}

    def apply(self, entry: Entry, version: str) -> list[Message]:
        """Carry out a queue operation, and return what the model got by it."""
        operation, content = entry.record.get("operation"), entry.record.get("content")
        if operation == "enqueue":
            messages = read_user_content(content, entry, {})
            is_notice = bool(messages) and not any(message.user_words for message in messages)
            (self._notices if is_notice else self._typed).append((content, messages))
        elif operation == "popAll":
            self._typed.clear()
        elif operation in ("remove", "dequeue"):
            messages = self._take(content)
            is_sent = operation == "remove" and entry.record.get("reason") in (None, "absorbed_mid_turn")
            if is_sent and version not in self._recording:
                self._handed_over.update(messages)
                return messages
        return []

    def without_repeats(self, unanswered: list[Message], prompt: list[Message]) -> list[Message]:
        """An item removed just as the turn ends can be recorded again, as the next prompt."""
        texts = {message.text for message in prompt}
        return [
            message for message in unanswered if message not in self._handed_over or message.text not in texts
        ]

    def _take(self, content: object) -> list[Message]:
        """The item named, or else the next: the user's words go ahead of notifications."""
        for waiting in (self._typed, self._notices):
            for position, (queued, messages) in enumerate(waiting):
                if not content or queued == content:
                    del waiting[position]
                    return messages
        return []
