"""Gemini CLI's chat recordings: JSON Lines, or one document in older releases."""

import hashlib
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message
from compactdiff.context.session import CompactionKind, Session
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline, answers_in
from compactdiff.formats.agents.wrappers import unwrap
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import (
    Json,
    as_dict,
    as_dicts,
    as_lines,
    as_list,
    as_text,
    as_time,
    as_total,
)
from compactdiff.formats.providers.turns import GEMINI
from compactdiff.formats.signs import is_gemini_header
from compactdiff.formats.source import Source

_WORKSPACE = re.compile(r"^- \*\*Workspace Directories:\*\*\n  - (.+)$", re.MULTILINE)
_OLD_RECORDING = "A one-document recording has no mark of compaction, so any that happened cannot be shown."


class GeminiCli(AgentLog):
    name = "gemini-cli"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        replay = _Replay(source)
        replay.run()
        header, first = replay.header, replay.context[:1]
        workspace = _WORKSPACE.search(first[0].text) if first and first[0].voice == "reloaded" else None
        replay.cwd, replay.title = workspace[1] if workspace else "", as_text(header.get("summary"))
        replay.time = as_time(header.get("lastUpdated"))
        folder = source.path.parent.name if source.path else "chats"
        parent = folder if header.get("kind") == "subagent" and folder != "chats" else None
        limits = (NO_SYSTEM_PROMPT, _OLD_RECORDING) if replay.is_document else (NO_SYSTEM_PROMPT,)
        yield replay.session(self.name, header.get("sessionId"), parent=parent, limits=limits)

    def places(self, cwd: Path | None) -> Iterable[Path]:
        home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
        for root in (home / ".gemini", home / ".cache/.gemini"):  # The macOS sandbox can write only there.
            for project in (root / "tmp").glob("*") if cwd is None else _projects(root, str(cwd)):
                yield from (project / "chats").glob("*.json*")
                yield from (project / "chats").glob("*/*.json*")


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


class _Replay(Timeline):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.header: Json = {}
        self.is_document = False
        self._history = _History()
        self._unsettled: list[tuple[Json, int]] = []
        """New turns that may be the first half of a rewrite. An ordinary turn is followed by a `$set`."""

    def run(self) -> None:
        for line, record in self.source.records():
            update = next((key for key in _UPDATES if key in record), None)
            if update and not isinstance(record[update], _UPDATES[update]):
                self.source.skip(line, f"has a {update} of an unknown shape")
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
        self.context = self._history.context()

    def _turn(self, record: Json, line: int) -> None:
        kind = as_text(record.get("type"))
        if kind in _NOTICES:
            if as_text(record.get("content")).startswith("Context compressed from"):
                self.amend(trigger="auto")
        elif kind not in _TURN_TYPES:
            self.source.skip(line, f"has the unknown type {kind!r}")
        else:
            self._unsettled.append((record, line))
            if "model" in record or "tokens" in record:  # Only a live reply has these.
                self._settle()
                self.request(as_total(record.get("tokens"), "input"))
                self.model = as_text(record.get("model")) or self.model

    def _settle(self) -> None:
        for record, line in self._unsettled:
            self._history.put(record, line)
        self._unsettled.clear()

    def _set(self, fields: Json, line: int) -> None:
        self._settle()
        self.header |= fields
        if "messages" not in fields:
            return
        if not isinstance(fields["messages"], list):
            self.source.warn(f"skipped part of line {line}, which is not a list of messages")
            return
        records = list(map(as_dict, fields["messages"]))
        for kind in (as_text(record.get("type")) for record in records):
            if kind not in _TURN_TYPES and kind not in _NOTICES:
                self.source.warn(f"skipped part of line {line}, which has the unknown type {kind!r}")
        before = self._history.context()
        self._history.turns.clear()
        for record in records:
            self._history.put(record, line)
        self._judge(before, line, fields.get("lastUpdated"))
        self.model = next((as_text(r["model"]) for r in reversed(records) if "model" in r), self.model)

    def _patch(self, patch: Json, line: int) -> None:
        removed = set(map(as_text, as_list(patch.get("removeIds"))))
        added = []
        while self._unsettled and as_text(self._unsettled[-1][0].get("id")) not in removed:
            added.append(self._unsettled.pop())
        self._settle()
        before = self._history.context()
        self._unsettled += reversed(added)
        self._settle()
        self._history.patch(patch, removed)
        if added:
            self._judge(before, added[-1][1], added[-1][0].get("timestamp"))
        else:
            self._judge(before, line, self.header.get("lastUpdated"))

    def _judge(self, before: list[Message], line: int, time: Any) -> None:
        self._history.reuse(before)
        after = self._history.context()
        if kind := _kind(before, after):
            self.context = before
            # Only Gemini CLI itself can compact while a tool result waits to be sent.
            trigger = "auto" if kind == "prune" or before[-1].role == "tool" else None
            self.compact(kind, after, time=as_time(time), trigger=trigger, line=line)


def _kind(before: list[Message], after: list[Message]) -> CompactionKind | None:
    """None for a rewrite that loses nothing, or only takes back the latest turns."""
    old, new = ([m for m in side if m.voice != "reloaded"] for side in (before, after))
    if not old or list(map(_content_of, old[: len(new)])) == list(map(_content_of, new)):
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


# The history: turns by id, which later lines of the recording rewrite, reorder and remove.

_TURN_TYPES = ("user", "gemini")


class _Turn(Struct):
    record: Json
    line: int
    messages: list[Message] | None = None
    """Read on demand, as a reply is written up to three times."""
    results: list[Message] | None = None


class _History:
    def __init__(self) -> None:
        self.turns: dict[str, _Turn] = {}
        self._pending: dict[str | None, Message] = {}
        """Results that the last rewrite left out of the recording, although they were about to be sent."""

    def put(self, record: Json, line: int) -> None:
        if record.get("type") in _TURN_TYPES:
            self.turns[as_text(record.get("id"))] = _Turn(record, line)

    def _update(self, update: Json) -> None:
        if turn := self.turns.get(as_text(update.get("id"))):
            results = {as_text(call.get("id")): call for call in as_dicts(update.get("toolCalls"))}
            calls = as_dicts(turn.record.get("toolCalls"))
            record = turn.record | {"toolCalls": [c | results.get(as_text(c.get("id")), {}) for c in calls]}
            if "content" in update:
                record |= {"content": update["content"], "displayContent": None}
            self.put(record, turn.line)

    def patch(self, patch: Json, removed: set[str]) -> None:
        for update in (patch, *as_dicts(patch.get("updates"))):
            self._update(update)
        for turn_id in removed:
            self.turns.pop(turn_id, None)
        for turn_id in filter(self.turns.__contains__, map(as_text, as_list(patch.get("orderIds")))):
            self.turns[turn_id] = self.turns.pop(turn_id)

    def rewind(self, first_removed: str) -> None:
        while self.turns and self.turns.popitem()[0] != first_removed:
            pass

    def context(self) -> list[Message]:
        turns = list(self.turns.values())
        sent = [self._messages(turn) for turn in turns]
        for messages, reply in pairwise(sent):
            # Nothing else marks the summary, whose own form is up to the model.
            if messages and reply and reply[0].text == ACKNOWLEDGEMENT and messages[-1].voice == "own":
                messages[-1] = replace(messages[-1], voice="summary", typed=None)
        context = []
        for turn, messages, following in zip(turns, sent, [*sent[1:], []], strict=False):
            context += messages
            if messages and messages[0].calls and not (following and following[0].role == "tool"):
                context += self._results(turn, messages[0])
        return context

    def reuse(self, earlier: list[Message]) -> None:
        """Let the messages that a rewrite repeats, under whatever id, be the objects they were before."""
        self._pending = {}
        for message in reversed(earlier):
            if message.role != "tool":
                break
            self._pending[message.call_id] = message
        present = set(self.context())
        spare = defaultdict(list)
        for message in earlier:
            if message not in present:
                spare[_content_of(message)].append(message)
        known = set(earlier)
        for turn in reversed(self.turns.values()):
            for messages in (turn.results or [], turn.messages or []):
                for index, message in enumerate(messages):
                    if message not in known and (same := spare.get(_content_of(message))):
                        messages[index] = same.pop()

    def _messages(self, turn: _Turn) -> list[Message]:
        if turn.messages is None:
            read = _read_user if turn.record["type"] == "user" else _read_reply
            turn.messages = [self._if_pending(message) for message in read(turn.record, turn.line)]
        return turn.messages

    def _if_pending(self, message: Message) -> Message:
        pending = self._pending.get(message.call_id)
        return self._pending.pop(message.call_id) if pending and pending.text == message.text else message

    def _results(self, turn: _Turn, reply: Message) -> list[Message]:
        if turn.results is None:
            pending = [self._pending[call.id] for call in reply.calls if call.id in self._pending]
            turn.results = _read_results(turn.record, turn.line) or pending
        return turn.results


def _content_of(message: Message) -> Hashable:
    calls = tuple(call.id for call in message.calls)
    return message.role, message.voice == "summary", message.text.strip(), calls, message.call_id


# Turn one recorded Gemini CLI message into what is sent for it, and tell whose words it holds.

ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"

_SCRIPTED_REPLIES = (ACKNOWLEDGEMENT, "[The previous response was interrupted before it completed.]")
_SCRIPTED_PROMPTS = (
    "System: Please continue.",
    "System: Potential loop detected.",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:",
    "Background execution update:",
)
_HOOK_CONTEXT = re.compile("<(hook_context)>")
_INLINED_FILES = "--- Content from referenced files ---"
_PLAN_FEEDBACK = "Plan rejected. User feedback: "


def _read_user(record: Json, line: int) -> list[Message]:
    parts = _parts(record.get("content"))
    messages = []
    # Gemini CLI at times merges the session context into the turn after it.
    if parts and as_text(parts[0].get("text")).startswith("<session_context>"):
        time = as_time(record.get("timestamp"))
        messages.append(Message("user", parts[0]["text"], voice="reloaded", time=time, line=line))
        parts = parts[1:]
    for message in _read("user", parts, record, line):
        if message.role != "tool":
            shown = "\n".join(as_text(part.get("text")) for part in _parts(record.get("displayContent")))
            typed = shown or _typed(parts)
            if not typed and (message.text or messages):
                message = replace(message, voice="injected")
            elif typed != message.text.strip():
                message = replace(message, typed=typed)
        messages.append(message)
    return messages


def _read_reply(record: Json, line: int) -> list[Message]:
    """A live reply keeps its calls and thoughts beside the text; one that is written again, within it."""
    parts = _parts(record.get("content"))
    if not any("functionCall" in part for part in parts):
        parts += [{"functionCall": call} for call in as_dicts(record.get("toolCalls"))]
    messages = _read("model", parts, record, line)
    if messages and messages[0].text in _SCRIPTED_REPLIES:
        return [replace(messages[0], voice="injected")]
    if messages and record.get("thoughts") and not messages[0].attachments:
        return [replace(messages[0], attachments=(Attachment("reasoning"),))]
    return messages


def _read_results(record: Json, line: int) -> list[Message]:
    """The results noted on a reply's calls. Newer releases record them again as the next user turn."""
    responses = {}
    for call in as_dicts(record.get("toolCalls")):
        for part in _parts(call.get("result")):
            # After masking, each call holds the results of all calls of its turn.
            if response := as_dict(part.get("functionResponse")):
                responses[as_text(response.get("id") or call.get("id"))] = response
    parts = [{"functionResponse": response | {"id": call_id}} for call_id, response in responses.items()]
    return _read("user", parts, record, line)


def _parts(content: Any) -> list[Json]:
    items = content if isinstance(content, list) else [content]
    return [{"text": item} if isinstance(item, str) else as_dict(item) for item in items if item]


def _read(role: str, parts: list[Json], record: Json, line: int) -> list[Message]:
    if not parts:
        return []
    time = as_time(record.get("timestamp"))
    messages = GEMINI.read({"role": role, "parts": parts})
    return [replace(m, typed=_typed_in_result(m), time=time, line=line, raw=None) for m in messages]


def _typed(parts: list[Json]) -> str:
    typed = []
    for part in parts:
        text, inlined, _ = as_text(part.get("text")).partition(_INLINED_FILES)
        if text.startswith("User steering update:"):
            typed.append(text.partition("<user_input>")[2].partition("</user_input>")[0])
        elif not text.startswith(_SCRIPTED_PROMPTS) and text != "Please continue.":
            typed.append(unwrap(text, _HOOK_CONTEXT)[0])
        if inlined:
            break
    return as_lines(map(str.strip, typed))


def _typed_in_result(result: Message) -> str | None:
    """The user speaks in a tool result when turning down a plan, or answering the model's questions."""
    tool = as_dict(result.raw.block.get("functionResponse")).get("name") if result.role == "tool" else None
    if tool == "exit_plan_mode" and result.text.startswith(_PLAN_FEEDBACK):
        return result.text.removeprefix(_PLAN_FEEDBACK).partition("\n\nThe plan is stored at:")[0]
    if tool == "ask_user":
        return "\n".join(map(as_text, answers_in(result.text))) or None
    return None
