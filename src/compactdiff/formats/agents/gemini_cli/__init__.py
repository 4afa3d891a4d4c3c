"""Gemini CLI's chat recordings: JSON Lines, or one document in older releases."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from compactdiff.context.message import Message
from compactdiff.context.session import CompactionKind, Session
from compactdiff.formats.agents.gemini_cli.history import TURN_TYPES, History, Record, content_of
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import as_count, as_dict, as_dicts, as_list, as_text, as_time
from compactdiff.formats.signs import is_gemini_header
from compactdiff.formats.source import Source

_WORKSPACE = re.compile(r"^- \*\*Workspace Directories:\*\*\n  - (.+)$", re.MULTILINE)
_OLD_RECORDING = "A one-document recording has no mark of compaction, so any that happened cannot be shown."


class GeminiCli(AgentLog):
    name = "gemini-cli"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        replay = Replay(source)
        replay.run()
        header, context = replay.header, replay.timeline.context
        is_subagent = header.get("kind") == "subagent" and source.path and source.path.parent.name != "chats"
        yield Session(
            id=as_text(header.get("sessionId")) or Path(source.name).stem,
            format=self.name,
            compactions=replay.timeline.finish(),
            messages=tuple(context),
            cwd=_workspace(context),
            title=as_text(header.get("summary")) or None,
            model=replay.model or None,
            updated=as_time(header.get("lastUpdated")),
            parent=source.path.parent.name if source.path and is_subagent else None,
            limits=(NO_SYSTEM_PROMPT, _OLD_RECORDING) if replay.is_document else (NO_SYSTEM_PROMPT,),
        )

    def places(self, cwd: Path | None) -> Iterable[Path]:
        home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
        for root in (home / ".gemini", home / ".cache/.gemini"):  # The macOS sandbox can write only there.
            for project in (root / "tmp").glob("*") if cwd is None else _projects(root, str(cwd)):
                yield from (project / "chats").glob("*.json*")
                yield from (project / "chats").glob("*/*.json*")


def _workspace(context: list[Message]) -> str | None:
    found = _WORKSPACE.search(context[0].text) if context and context[0].voice == "reloaded" else None
    return found[1] if found else None


def _projects(root: Path, cwd: str) -> Iterator[Path]:
    """A project's folder has a name from the registry, or in older releases the hash of its path."""
    yield root / "tmp" / hashlib.sha256(os.fsencode(cwd)).hexdigest()
    try:
        registry = as_dict(as_dict(json.loads((root / "projects.json").read_bytes())).get("projects"))
    except (OSError, ValueError):
        return
    if name := as_text(registry.get(cwd.lower() if sys.platform == "win32" else cwd)):
        yield root / "tmp" / name


# Replay a Gemini CLI recording. It marks no compaction, so each rewrite is judged by what it changed.

_NOTICES = ("info", "error", "warning")
_UPDATES = {"$patch": dict, "$set": dict, "$rewindTo": str}


class Replay:
    """The state of one recording while its lines are read."""

    def __init__(self, source: Source) -> None:
        self.timeline = Timeline()
        self.header: Record = {}
        self.model = ""
        self.is_document = False
        self._source = source
        self._history = History()
        self._unsettled: list[tuple[Record, int]] = []
        """New turns that may be the first half of a rewrite. An ordinary turn is followed by a `$set`."""

    def run(self) -> None:
        for line, record in self._source.records():
            update = next((key for key in _UPDATES if key in record), None)
            if update and not isinstance(record[update], _UPDATES[update]):
                self._source.skip(line, f"has a {update} of an unknown shape")
            elif update == "$patch":
                self._patch(record[update], line)
            elif update == "$set":
                self._set(record[update], line)
            elif update == "$rewindTo":
                self._settle()
                self._history.rewind(record[update])
            elif is_gemini_header(record):
                self.is_document |= "messages" in record
                self._set(record, line)
            else:
                self._turn(record, line)
        self._settle()
        self.timeline.context = self._history.context()

    def _turn(self, record: Record, line: int) -> None:
        kind = as_text(record.get("type"))
        if kind in _NOTICES:
            if as_text(record.get("content")).startswith("Context compressed from"):
                self.timeline.amend(trigger="auto")
        elif kind not in TURN_TYPES:
            self._source.skip(line, f"has the unknown type {kind!r}")
        else:
            self._unsettled.append((record, line))
            if "model" in record or "tokens" in record:  # Only a live reply has these.
                self._settle()
                self._note_request(record)

    def _note_request(self, record: Record) -> None:
        self.timeline.request(as_count(as_dict(record.get("tokens")).get("input")))
        self.model = as_text(record.get("model")) or self.model

    def _settle(self) -> None:
        for record, line in self._unsettled:
            self._history.put(record, line)
        self._unsettled.clear()

    def _set(self, fields: Record, line: int) -> None:
        self._settle()
        self.header |= fields
        if "messages" not in fields:
            return
        if not isinstance(fields["messages"], list):
            self._source.warn(f"skipped part of line {line}, which is not a list of messages")
            return
        records = list(map(as_dict, fields["messages"]))
        for kind in (as_text(record.get("type")) for record in records):
            if kind not in TURN_TYPES and kind not in _NOTICES:
                self._source.warn(f"skipped part of line {line}, which has the unknown type {kind!r}")

        def replace_all() -> None:
            self._history.turns.clear()
            for record in records:
                self._history.put(record, line)

        self._rewrite(replace_all, line, fields.get("lastUpdated"))
        self.model = next((as_text(r["model"]) for r in reversed(records) if "model" in r), self.model)

    def _patch(self, patch: Record, line: int) -> None:
        removed = set(map(as_text, as_list(patch.get("removeIds"))))
        added = []
        while self._unsettled and as_text(self._unsettled[-1][0].get("id")) not in removed:
            added.append(self._unsettled.pop())
        added.reverse()
        self._settle()

        def apply() -> None:
            for record, record_line in added:
                self._history.put(record, record_line)
            for update in (patch, *as_dicts(patch.get("updates"))):
                self._history.update(update)
            self._history.remove(removed)
            self._history.move_to_end(map(as_text, as_list(patch.get("orderIds"))))

        if added:
            self._rewrite(apply, added[0][1], added[0][0].get("timestamp"))
        else:
            self._rewrite(apply, line, self.header.get("lastUpdated"))

    def _rewrite(self, change: Callable[[], None], line: int, time: Any) -> None:
        before = self._history.context()
        change()
        self._history.reuse(before)
        after = self._history.context()
        if kind := _kind(before, after):
            self.timeline.context = before
            # Only Gemini CLI itself can compact while a tool result waits to be sent.
            trigger = "auto" if kind == "prune" or before[-1].role == "tool" else None
            self.timeline.compact(kind, after, time=as_time(time), trigger=trigger, line=line)


def _kind(before: list[Message], after: list[Message]) -> CompactionKind | None:
    """None for a rewrite that loses nothing, or only takes back the latest turns."""
    old, new = ([m for m in side if m.voice != "reloaded"] for side in (before, after))
    if not old or list(map(content_of, old[: len(new)])) == list(map(content_of, new)):
        return None
    known, kept = set(old), set(new)
    if any(message.voice == "summary" and message not in known for message in new):
        return "summary"
    # Turns of one role are at times merged, which loses none of their words.
    merged = "\n".join(message.text for message in new if message.role == "user" and message not in known)
    gone = [message for message in old if message not in kept]
    if any(m.role == "user" and m.user_words and m.user_words not in merged for m in gone):
        return "summary" if new[0].voice == "summary" else "trim"
    rewritten = {message.call_id for message in new if message.role == "tool" and message not in known}
    return "prune" if any(message.call_id in rewritten for message in gone) else None
