"""Replay a branch of pi entries into the contexts that the model was sent."""

from collections.abc import Iterable
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any, ClassVar

from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.formats.agents.pi.branch import Branch, Entry
from compactdiff.formats.agents.pi.messages import ROLES, has_failed, prompt_tokens, read_message
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline
from compactdiff.formats.fields import as_count, as_dict, as_text, as_time
from compactdiff.formats.source import Source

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
        return read_message(stored, as_time(entry.record.get("timestamp")), entry.line)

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
        if role not in ROLES:
            self.source.skip(entry.line, f"has the unknown role {role!r}")
        elif role == "assistant" and not has_failed(stored) and (tokens := prompt_tokens(stored)):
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
