"""pi's session files, versions 1 to 3."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.context.session import Session
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline
from compactdiff.formats.agents.wrappers import unwrap
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import as_count, as_dict, as_dicts, as_json, as_text, as_time
from compactdiff.formats.source import Source


class Pi(AgentLog):
    name = "pi"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        yield Replay(source).session(read_branch(source.records(), source, Replay.types), self.name)

    def places(self, cwd: Path | None) -> Iterable[Path]:
        root = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser() / "sessions"
        if cwd is None:
            yield from root.glob("*/*.jsonl")
        else:
            project = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", str(cwd)))
            yield from (root / f"--{project}--").glob("*.jsonl")
        if folder := os.environ.get("PI_CODING_AGENT_SESSION_DIR"):
            yield from Path(folder).expanduser().glob("*.jsonl")


# Find the branch of a pi session tree that leads to its last entry.


class Entry(Struct, eq=False):
    """A record, with its place in the tree."""

    type: str
    id: str
    record: dict[str, Any]
    line: int
    parent: "Entry | None"


class Branch(Struct):
    """The header of a session, and its entries from the root to the leaf."""

    header: dict[str, Any]
    entries: list[Entry]
    abandoned_compactions: int


def read_branch(
    records: Iterable[tuple[int, dict[str, Any]]], source: Source, types: Container[str]
) -> Branch:
    """An entry whose type is not among `types` only links its child to its parent."""
    header: dict[str, Any] = {}
    by_id: dict[str, Entry | None] = {}
    leaf: Entry | None = None
    position = compactions = 0
    for line, record in records:
        kind, entry_id = as_text(record.get("type")), as_text(record.get("id"))
        if kind == "session":
            header = header or record
            continue
        # Only earlier entries can be parents, so there is no cycle. A damaged one is bridged.
        parent_id = record.get("parentId", "")
        parent = None if parent_id is None else by_id.get(as_text(parent_id), leaf)
        if kind not in types:
            source.skip(line, f"has the unknown type {kind!r}")
            if entry_id:
                by_id.setdefault(entry_id, parent)
            continue
        if kind == "leaf":  # OpenClaw records a move to another branch; pi only appends there.
            target = record.get("targetId")
            by_id[entry_id] = leaf = None if target is None else by_id.get(as_text(target), leaf)
            if "appendParentId" in record:
                by_id[as_text(record["appendParentId"])] = leaf
            continue
        # Version 1 names entries by position. It is closed, so pi never counted a type unknown here.
        position += 1
        entry = Entry(kind, entry_id or str(position), record, line, parent)
        by_id[entry.id] = entry
        if record.get("appendMode") != "side":
            leaf = entry
        compactions += kind == "compaction"
    entries = []
    while leaf:
        entries.append(leaf)
        compactions -= leaf.type == "compaction"
        leaf = leaf.parent
    return Branch(header, entries[::-1], compactions)


# Replay a branch of pi entries into the contexts that the model was sent.

_SUMMARISER_RESULT_LIMIT = 2000
_ROLE_OF_ENTRY = {"custom_message": "custom", "branch_summary": "branchSummary"}


class Replay:
    """The state of one session while its entries are read. OpenClaw extends it."""

    types: ClassVar[frozenset[str]] = frozenset(
        ("message", "compaction", "context_edit", "model_change", "session_info", *_ROLE_OF_ENTRY)
    ) | {"thinking_level_change", "label", "custom", "usage"}

    def __init__(self, source: Source) -> None:
        self.source = source
        self.timeline = Timeline()
        self.sent: dict[str, Message | None] = {}
        """For each entry so far, in order, what it adds to a context that keeps it."""
        self._stored: dict[str, dict[str, Any]] = {}
        self._model = self._title = ""
        self._has_system_prompt = self._overflowed = self._cuts_results = False

    def session(self, branch: Branch, format_name: str) -> Session:
        self._cuts_results = as_count(branch.header.get("version")) >= 3
        for is_edit, entries in groupby(branch.entries, lambda entry: entry.type == "context_edit"):
            if is_edit:
                self._edit(list(entries))
            else:
                for entry in entries:
                    self.read_entry(entry)
        last = branch.entries[-1].record if branch.entries else branch.header
        return Session(
            id=as_text(branch.header.get("id")) or Path(self.source.name).stem,
            format=format_name,
            compactions=self.timeline.finish(),
            messages=tuple(self.timeline.context),
            cwd=as_text(branch.header.get("cwd")) or None,
            title=self._title or None,
            model=self._model or None,
            updated=as_time(last.get("timestamp")),
            limits=tuple(self._limits(branch)),
        )

    def read_entry(self, entry: Entry) -> None:
        self.sent[entry.id] = None
        if entry.type == "message":
            self._add(entry, as_dict(entry.record.get("message")))
        elif entry.type in _ROLE_OF_ENTRY:
            self._add(entry, {**entry.record, "role": _ROLE_OF_ENTRY[entry.type]})
        elif entry.type == "compaction":
            self._compact(entry)
        elif entry.type == "custom" and entry.record.get("customType") == "compactdiff":
            # Our extension sends this after the summary, until the next compaction.
            stored = {"role": "custom", "content": as_dict(entry.record.get("data")).get("text")}
            self.timeline.context += filter(None, [self.message(stored, entry)])
        elif entry.type == "model_change":
            self._model = as_text(entry.record.get("modelId"))
        elif entry.type == "session_info":
            self._title = as_text(entry.record.get("name"))

    def message(self, stored: dict[str, Any], entry: Entry) -> Message | None:
        return _read_message(stored, as_time(entry.record.get("timestamp")), entry.line)

    def kept(self, entry: Entry) -> list[Message]:
        """The messages from the first kept entry on; none if that is not on the branch."""
        first = as_text(entry.record.get("firstKeptEntryId"))
        if "firstKeptEntryIndex" in entry.record and not first:
            # Position 0 is the header, which keeps as much as position 1 does.
            first = str(as_count(entry.record["firstKeptEntryIndex"]) or 1)
        kept = []
        if first in self.sent:
            for entry_id, message in reversed(self.sent.items()):
                if message and message.role != "system":
                    kept.append(message)
                if entry_id == first:
                    break
        return kept[::-1]

    def rewrite(self, replacements: dict[str, Message | None], entry: Entry) -> None:
        """Hide or replace the messages of earlier entries."""
        changes = {old: new for target, new in replacements.items() if (old := self.sent[target])}
        self.sent.update(replacements)
        if not changes:
            return
        changed = [message for message in self.timeline.context if message in changes]
        after = [new for old in self.timeline.context if (new := changes.get(old, old))]
        where = {"time": as_time(entry.record.get("timestamp")), "line": entry.line}
        if any(message.user_words for message in changed):
            self.timeline.compact("trim", after, **where)
        elif all(message.role == "tool" for message in changed) and self._has_been_read(changed):
            self.timeline.compact("prune", after, **where)
        else:  # A reply taken back to be asked for again, or a result cut before it is first sent.
            self.timeline.context = after

    def _has_been_read(self, messages: list[Message]) -> bool:
        unread = takewhile(lambda message: message.role != "assistant", reversed(self.timeline.context))
        return not set(unread).issuperset(messages)

    def _add(self, entry: Entry, stored: dict[str, Any]) -> None:
        role = as_text(stored.get("role"))
        if role not in _ROLES:
            self.source.skip(entry.line, f"has the unknown role {role!r}")
        elif role == "assistant" and not _has_failed(stored) and (tokens := prompt_tokens(stored)):
            self.timeline.request(tokens)
            self._model = as_text(stored.get("model")) or self._model
        self._has_system_prompt |= role == "system"
        self._overflowed = False
        self._stored[entry.id] = stored
        self.sent[entry.id] = message = self.message(stored, entry)
        if message:
            self.timeline.context.append(message)

    def _edit(self, edits: list[Entry]) -> None:
        replacements: dict[str, Message | None] = {}
        for edit in edits:
            self.sent[edit.id] = None
            target = as_text(edit.record.get("targetId"))
            if stored := self._stored.get(target):
                content = as_dict(edit.record.get("replacement")).get("content")
                edited = {**stored, "content": content}
                replacements[target] = None if content is None else self.message(edited, edit)
                self._overflowed |= content is None and stored.get("stopReason") in ("error", "length")
        self.rewrite(replacements, edits[0])

    def _compact(self, entry: Entry) -> None:
        record = entry.record
        system = self.message({**as_dict(record.get("systemMessage")), "role": "system"}, entry)
        lead = next(iter(self.timeline.context), None)
        if system and lead and (lead.role, lead.text) == ("system", system.text):
            system = lead
        summary = self.message({"role": "compactionSummary", "summary": record.get("summary")}, entry)
        # pi's figure is the provider's for the last request, plus what has been added since.
        tokens = self.timeline.prompt_tokens and (as_count(record.get("tokensBefore")) or None)
        by_pi = self._cuts_results and not record.get("fromHook")
        self.timeline.compact(
            "summary",
            filter(None, (system, summary, *self.kept(entry))),
            hidden_summary=None if isinstance(record.get("summary"), str) else "missing",
            time=as_time(record.get("timestamp")),
            trigger="overflow" if self._overflowed else None,
            line=entry.line,
            provider_tokens_before=tokens or self.timeline.prompt_tokens,
            summarizer_result_limit=_SUMMARISER_RESULT_LIMIT if by_pi else None,
        )
        self._overflowed = False

    def _limits(self, branch: Branch) -> Iterable[str]:
        if not self._has_system_prompt:
            yield NO_SYSTEM_PROMPT
        if branch.abandoned_compactions:
            yield f"Compactions on abandoned branches are left out ({branch.abandoned_compactions})."


# Turn a stored pi message into what pi sends for it.

_ROLES = frozenset(
    ("user", "assistant", "toolResult", "system", "bashExecution", "custom", "hookMessage")
) | {
    "branchSummary",
    "compactionSummary",
}

_SUMMARY_FRAMES = {
    "compactionSummary": (
        "The conversation history before this point was compacted into the following summary:"
        "\n\n<summary>\n{}\n</summary>"
    ),
    "branchSummary": (
        "The following is a summary of a branch that this conversation came back from:"
        "\n\n<summary>\n{}</summary>"
    ),
}
# pi puts the files named on its command line, and an invoked skill, in front of the prompt.
_INLINED = re.compile(r'<(file) name="(?:/|\w:\\)|^<(skill) name="')


def _read_message(stored: dict[str, Any], time: str | None, line: int | None) -> Message | None:
    """None for a message that stays in the log but is never sent."""
    role = as_text(stored.get("role"))
    text, calls, attachments = _read_content(stored.get("content"))
    if role == "toolResult":
        call_id, failed = as_text(stored.get("toolCallId")), stored.get("isError") is True
        return Message("tool", text, (), call_id, failed, attachments=attachments, time=time, line=line)
    if role == "assistant":
        if _has_failed(stored) or not (text or calls or attachments):
            return None
        return Message("assistant", text, calls, attachments=attachments, time=time, line=line)
    if role == "user":
        return Message("user", text, typed=_typed(text), attachments=attachments, time=time, line=line)
    if role == "system":
        text = "\n\n".join(filter(None, (text, *map(as_text, as_dict(stored.get("sections")).values()))))
        return Message("system", text, voice="reloaded", time=time, line=line) if text else None
    if role in _SUMMARY_FRAMES:
        text = _SUMMARY_FRAMES[role].format(as_text(stored.get("summary")))
        # A branch summary tells of work that was never in this context, so it stands in for nothing.
        is_summary = role == "compactionSummary"
        return Message("user", text, voice="summary" if is_summary else "injected", time=time, line=line)
    if role not in _ROLES or stored.get("excludeFromContext"):
        return None
    if role == "bashExecution":
        text = _shell_run(stored)
    return Message("user", text, voice="injected", attachments=attachments, time=time, line=line)


def _has_failed(stored: dict[str, Any]) -> bool:
    return stored.get("stopReason") in ("error", "aborted")


def prompt_tokens(stored: dict[str, Any]) -> int:
    usage = as_dict(stored.get("usage"))
    return as_count(usage.get("input")) + as_count(usage.get("cacheRead")) + as_count(usage.get("cacheWrite"))


def _read_content(content: Any) -> tuple[str, tuple[ToolCall, ...], tuple[Attachment, ...]]:
    if isinstance(content, str):
        return content, (), ()
    texts, calls, attachments = [], [], []
    for block in as_dicts(content):
        kind = block.get("type")
        if kind == "text":
            texts.append(as_text(block.get("text")))
        elif kind == "toolCall":
            arguments = as_json(block.get("arguments", {}))
            calls.append(ToolCall(as_text(block.get("id")), as_text(block.get("name")), arguments))
        elif kind == "thinking":
            attachments.append(Attachment("reasoning"))
        elif kind == "image":
            attachments.append(Attachment("image", as_text(block.get("mimeType"))))
        else:
            attachments.append(Attachment("other", as_text(kind)))
    return "\n".join(texts), tuple(calls), tuple(attachments)


def _typed(text: str) -> str | None:
    typed, inlined = unwrap(text, _INLINED)
    return typed if inlined else None


def _shell_run(stored: dict[str, Any]) -> str:
    output, status = as_text(stored.get("output")), stored.get("exitCode")
    text = f"Ran `{as_text(stored.get('command'))}`\n" + (f"```\n{output}\n```" if output else "(no output)")
    if stored.get("cancelled"):
        text += "\n\n(command cancelled)"
    elif status:
        text += f"\n\nCommand exited with code {status}"
    if stored.get("truncated") and (path := as_text(stored.get("fullOutputPath"))):
        text += f"\n\n[Output truncated. Full output: {path}]"
    return text
