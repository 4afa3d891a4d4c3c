"""pi's session files, versions 1 to 3."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.context.session import Session
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline
from compactdiff.formats.agents.wrappers import unwrap
from compactdiff.formats.base import AgentLog, agent_home
from compactdiff.formats.fields import (
    Json,
    as_call,
    as_count,
    as_dict,
    as_dicts,
    as_text,
    as_time,
    as_total,
)
from compactdiff.formats.source import Source


class Pi(AgentLog):
    name = "pi"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        yield Replay(source).run(source.records(), self.name)

    def places(self, cwd: Path | None) -> Iterable[Path]:
        root = agent_home("PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"
        if cwd is None:
            yield from root.glob("*/*.jsonl")
        else:
            project = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", str(cwd)))
            yield from (root / f"--{project}--").glob("*.jsonl")
        if folder := os.environ.get("PI_CODING_AGENT_SESSION_DIR"):
            yield from Path(folder).expanduser().glob("*.jsonl")


class Entry(Struct, eq=False):
    """A record, with its place in the tree."""

    type: str
    id: str
    record: Json
    line: int
    parent: "Entry | None"


_SUMMARISER_RESULT_LIMIT = 2000
_ROLE_OF_ENTRY = {"custom_message": "custom", "branch_summary": "branchSummary"}


class Replay(Timeline):
    """Replays the branch of a session's tree that leads to its last entry. OpenClaw extends it."""

    types: ClassVar[frozenset[str]] = frozenset(
        ("message", "compaction", "context_edit", "model_change", "session_info", *_ROLE_OF_ENTRY)
    ) | {"thinking_level_change", "label", "custom", "usage"}

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.sent: dict[str, Message | None] = {}
        """For each entry so far, in order, what it adds to a context that keeps it."""
        self._header: Json = {}
        self._stored: dict[str, Json] = {}
        self._has_system_prompt = self._overflowed = False

    def run(self, records: Iterable[tuple[int, Json]], format_name: str) -> Session:
        branch, abandoned = self._read_branch(records)
        for is_edit, entries in groupby(branch, lambda entry: entry.type == "context_edit"):
            if is_edit:
                self._edit(list(entries))
            else:
                for entry in entries:
                    self.read_entry(entry)
        self.cwd = as_text(self._header.get("cwd"))
        self.time = as_time((branch[-1].record if branch else self._header).get("timestamp"))
        left_out = f"Compactions on abandoned branches are left out ({abandoned})."
        limits = {NO_SYSTEM_PROMPT: not self._has_system_prompt, left_out: abandoned}
        return self.session(format_name, self._header.get("id"), limits=tuple(filter(limits.get, limits)))

    def _read_branch(self, records: Iterable[tuple[int, Json]]) -> tuple[list[Entry], int]:
        """Its entries from the root to the leaf, and how many compactions lie on other branches."""
        by_id: dict[str, Entry | None] = {}
        leaf: Entry | None = None
        position = compactions = 0
        for line, record in records:
            kind, entry_id = as_text(record.get("type")), as_text(record.get("id"))
            # Only earlier entries can be parents, so there is no cycle. A damaged one is bridged.
            parent_id = record.get("parentId", "")
            parent = None if parent_id is None else by_id.get(as_text(parent_id), leaf)
            if kind == "session":
                self._header = self._header or record
            elif kind not in self.types:  # It only links its child to its parent.
                self.source.skip(line, f"has the unknown type {kind!r}")
                if entry_id:
                    by_id.setdefault(entry_id, parent)
            elif kind == "leaf":  # OpenClaw records a move to another branch; pi only appends there.
                target = record.get("targetId")
                by_id[entry_id] = leaf = None if target is None else by_id.get(as_text(target), leaf)
                if "appendParentId" in record:
                    by_id[as_text(record["appendParentId"])] = leaf
            else:
                # Version 1 names entries by position. It is closed, so pi never counted a type unknown here.
                position += 1
                entry = Entry(kind, entry_id or str(position), record, line, parent)
                by_id[entry.id] = entry
                leaf = leaf if record.get("appendMode") == "side" else entry
                compactions += kind == "compaction"
        entries = []
        while leaf:
            entries.append(leaf)
            compactions -= leaf.type == "compaction"
            leaf = leaf.parent
        return entries[::-1], compactions

    def _visit(self, entry: Entry) -> None:
        self.time, self.line = as_time(entry.record.get("timestamp")), entry.line

    def read_entry(self, entry: Entry) -> None:
        self._visit(entry)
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
            self.context += filter(None, [self.message(stored, entry)])
        elif entry.type == "model_change":
            self.model = as_text(entry.record.get("modelId"))
        elif entry.type == "session_info":
            self.title = as_text(entry.record.get("name"))

    def message(self, stored: Json, entry: Entry) -> Message | None:
        return _read_message(stored, self.new)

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

    def rewrite(self, replacements: dict[str, Message | None]) -> None:
        """Hide or replace the messages of earlier entries."""
        changes = {old: new for target, new in replacements.items() if (old := self.sent[target])}
        self.sent.update(replacements)
        if not changes:
            return
        changed = [message for message in self.context if message in changes]
        after = [new for old in self.context if (new := changes.get(old, old))]
        if any(message.user_words for message in changed):
            self.compact("trim", after)
        elif all(message.role == "tool" for message in changed) and self._has_been_read(changed):
            self.compact("prune", after)
        else:  # A reply taken back to be asked for again, or a result cut before it is first sent.
            self.context = after

    def _has_been_read(self, messages: list[Message]) -> bool:
        unread = takewhile(lambda message: message.role != "assistant", reversed(self.context))
        return not set(unread).issuperset(messages)

    def _add(self, entry: Entry, stored: Json) -> None:
        role = as_text(stored.get("role"))
        tokens = as_total(stored.get("usage"), "input", "cacheRead", "cacheWrite")
        if role not in _ROLES:
            self.source.skip(entry.line, f"has the unknown role {role!r}")
        elif role == "assistant" and tokens and not _has_failed(stored):
            self.request(tokens)
            self.model = as_text(stored.get("model")) or self.model
        self._has_system_prompt |= role == "system"
        self._overflowed = False
        self._stored[entry.id] = stored
        self.sent[entry.id] = message = self.message(stored, entry)
        if message:
            self.context.append(message)

    def _edit(self, edits: list[Entry]) -> None:
        replacements: dict[str, Message | None] = {}
        for edit in edits:
            self._visit(edit)
            self.sent[edit.id] = None
            target = as_text(edit.record.get("targetId"))
            if stored := self._stored.get(target):
                content = as_dict(edit.record.get("replacement")).get("content")
                edited = {**stored, "content": content}
                replacements[target] = None if content is None else self.message(edited, edit)
                self._overflowed |= content is None and stored.get("stopReason") in ("error", "length")
        self._visit(edits[0])
        self.rewrite(replacements)

    def _compact(self, entry: Entry) -> None:
        record = entry.record
        system = self.message({**as_dict(record.get("systemMessage")), "role": "system"}, entry)
        lead = next(iter(self.context), None)
        if system and lead and (lead.role, lead.text) == ("system", system.text):
            system = lead
        summary = self.message({"role": "compactionSummary", "summary": record.get("summary")}, entry)
        # pi's figure is the provider's for the last request, plus what has been added since.
        tokens = self.prompt_tokens and (as_count(record.get("tokensBefore")) or None)
        by_pi = as_count(self._header.get("version")) >= 3 and not record.get("fromHook")
        self.compact(
            "summary",
            filter(None, (system, summary, *self.kept(entry))),
            hidden_summary=None if isinstance(record.get("summary"), str) else "missing",
            trigger="overflow" if self._overflowed else None,
            provider_tokens_before=tokens or self.prompt_tokens,
            summarizer_result_limit=_SUMMARISER_RESULT_LIMIT if by_pi else None,
        )
        self._overflowed = False


# Turn a stored pi message into what pi sends for it.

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
_SIDE_ROLES = ("bashExecution", "custom", "hookMessage")
_ROLES = ("user", "assistant", "toolResult", "system", *_SIDE_ROLES, *_SUMMARY_FRAMES)
# pi puts the files named on its command line, and an invoked skill, in front of the prompt.
_INLINED = re.compile(r'<(file) name="(?:/|\w:\\)|^<(skill) name="')


def _read_message(stored: Json, new: Callable[..., Message]) -> Message | None:
    """None for a message that stays in the log but is never sent."""
    role = as_text(stored.get("role"))
    text, calls, attachments = _read_content(stored.get("content"))
    if role == "toolResult":
        call_id, failed = as_text(stored.get("toolCallId")), stored.get("isError") is True
        return new("tool", text, call_id=call_id, is_error=failed, attachments=attachments)
    if role == "assistant" and (text or calls or attachments) and not _has_failed(stored):
        return new("assistant", text, calls=calls, attachments=attachments)
    if role == "user":
        typed, inlined = unwrap(text, _INLINED)
        return new("user", text, typed=typed if inlined else None, attachments=attachments)
    if role == "system":
        text = "\n\n".join(filter(None, (text, *map(as_text, as_dict(stored.get("sections")).values()))))
        return new("system", text, voice="reloaded") if text else None
    if role in _SUMMARY_FRAMES:
        text = _SUMMARY_FRAMES[role].format(as_text(stored.get("summary")))
        # A branch summary tells of work that was never in this context, so it stands in for nothing.
        return new("user", text, voice="summary" if role == "compactionSummary" else "injected")
    if role in _SIDE_ROLES and not stored.get("excludeFromContext"):
        text = _shell_run(stored) if role == "bashExecution" else text
        return new("user", text, voice="injected", attachments=attachments)
    return None


def _has_failed(stored: Json) -> bool:
    return stored.get("stopReason") in ("error", "aborted")


def _read_content(content: Any) -> tuple[str, tuple[ToolCall, ...], tuple[Attachment, ...]]:
    if isinstance(content, str):
        return content, (), ()
    texts, calls, attachments = [], [], []
    for block in as_dicts(content):
        kind = block.get("type")
        if kind == "text":
            texts.append(as_text(block.get("text")))
        elif kind == "toolCall":
            calls.append(as_call(block.get("id"), block.get("name"), block.get("arguments", {})))
        elif kind == "thinking":
            attachments.append(Attachment("reasoning"))
        elif kind == "image":
            attachments.append(Attachment("image", as_text(block.get("mimeType"))))
        else:
            attachments.append(Attachment("other", as_text(kind)))
    return "\n".join(texts), tuple(calls), tuple(attachments)


def _shell_run(stored: Json) -> str:
    output, status = as_text(stored.get("output")), stored.get("exitCode")
    text = f"Ran `{as_text(stored.get('command'))}`\n" + (f"```\n{output}\n```" if output else "(no output)")
    if stored.get("cancelled"):
        text += "\n\n(command cancelled)"
    elif status:
        text += f"\n\nCommand exited with code {status}"
    if stored.get("truncated") and (path := as_text(stored.get("fullOutputPath"))):
        text += f"\n\n[Output truncated. Full output: {path}]"
    return text
