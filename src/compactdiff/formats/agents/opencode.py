"""OpenCode's database, and what `opencode export` prints."""

import heapq
import math
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.errors import InputError
from compactdiff.context.message import Attachment, Message, ToolCall, Voice
from compactdiff.context.session import Session
from compactdiff.formats.agents.resumption import REMINDER_MARK
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT, Timeline, blanked
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import (
    Json,
    as_call,
    as_count,
    as_dict,
    as_dicts,
    as_json,
    as_lines,
    as_list,
    as_text,
    as_time,
    as_total,
    parse_json,
)
from compactdiff.formats.signs import is_opencode_export
from compactdiff.formats.source import Source, open_database, select


class Turn(Struct):
    """A stored message. An assistant's holds the results of its own tool calls."""

    info: Json
    parts: list[Json]

    @property
    def id(self) -> str:
        return as_text(self.info.get("id"))

    @property
    def created(self) -> int:
        return as_count(as_dict(self.info.get("time")).get("created"))

    @property
    def time(self) -> str | None:
        return as_time(self.created or None)

    def of_type(self, kind: str) -> list[Json]:
        return [part for part in self.parts if part.get("type") == kind]


class OpenCode(AgentLog):
    name = "opencode"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        stored = _read_database(source, session_id or "") if source.is_database else _read_exports(source)
        for info, turns in stored:
            replay = _Replay(source, _not_reverted(turns, as_dict(info.get("revert"))))
            replay.run()
            replay.cwd, replay.title = as_text(info.get("directory")), as_text(info.get("title"))
            replay.time = as_time(as_dict(info.get("time")).get("updated"))
            parent = as_text(info.get("parentID")) or None
            session = replay.session(self.name, None, parent=parent, limits=(NO_SYSTEM_PROMPT,))
            yield replace(session, id=as_text(info.get("id")))

    def places(self, cwd: Path | None) -> Iterable[Path]:
        folder = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "opencode"
        if name := os.environ.get("OPENCODE_DB"):
            return [folder / name] if (folder / name).is_file() else []
        return folder.glob("opencode*.db")  # Preview releases add their channel to the name.


def _read_exports(source: Source) -> Iterator[tuple[Json, list[Turn]]]:
    records = list(source.records())
    if not records:
        raise InputError(f"{source.name} is an OpenCode export that is cut off or damaged; export it again")
    for line, record in records:
        if is_opencode_export(record):
            turns = as_dicts(record["messages"])
            yield record["info"], [Turn(as_dict(t.get("info")), as_dicts(t.get("parts"))) for t in turns]
        else:
            source.skip(line, "is not an exported session")


def _not_reverted(turns: list[Turn], revert: Json) -> list[Turn]:
    """What /undo took back stays stored until the next prompt."""
    for index, turn in enumerate(turns):
        if turn.id and turn.id == revert.get("messageID"):
            return turns[: index + bool(revert.get("partID"))]
    return turns


# Turn one stored OpenCode message, with its parts, into what OpenCode sends for it.

_PART_TYPES = frozenset(
    ("text", "reasoning", "file", "tool", "compaction", "subtask", "checkpoint", "agent", "retry")
) | {"step-start", "step-finish", "snapshot", "patch"}

_SCRIPTED = {"compaction": "What did we do so far?", "subtask": "The following tool was executed by the user"}
_REFUSAL = "The user rejected permission to use this specific tool call with the following feedback: "
# OpenCode words the errors of these. Those of a server's, a plug-in's or a subagent's are passed on as is.
_OWN_TOOLS = frozenset(
    ("apply_patch", "bash", "codesearch", "edit", "glob", "grep", "list", "lsp", "multiedit", "patch")
) | {"read", "skill", "todoread", "todowrite", "webfetch", "websearch", "write"}
_INLINED_FILES = ("text/plain", "application/x-directory")  # Synthetic text parts carry their content.


def _read_user(turn: Turn) -> list[Message]:
    texts, typed, attachments = [], [], []
    for part in turn.parts:
        kind = as_text(part.get("type"))
        if kind == "text" and not part.get("ignored") and (text := as_text(part.get("text"))):
            texts.append(text)
            if not part.get("synthetic"):
                typed.append(text)
        elif kind in _SCRIPTED:
            texts.append(_SCRIPTED[kind])
        elif kind == "file" and part.get("mime") not in _INLINED_FILES:
            attachments.append(_attachment(part))
    if not texts and not attachments:
        return []
    voice: Voice = "injected" if texts and not typed else "own"
    words = "\n".join(typed) if 0 < len(typed) < len(texts) else None
    text, files = "\n".join(texts), tuple(attachments)
    return [Message("user", text, voice=voice, typed=words, attachments=files, time=turn.time)]


def _read_assistant(turn: Turn) -> list[Message]:
    """The reply, then one result for each of its tool parts."""
    text = as_lines(part.get("text") for part in turn.of_type("text"))
    tools = turn.of_type("tool")
    error = turn.info.get("error")
    if not (text or tools) or (error and as_dict(error).get("name") != "MessageAbortedError"):
        return []
    reply = Message(
        "assistant",
        text,
        tuple(map(_call, tools)),
        voice="summary" if turn.info.get("summary") is True else "own",
        attachments=(Attachment("reasoning"),) * len(turn.of_type("reasoning")),
        time=turn.time,
    )
    own, mark, rest = text.rpartition(f"\n\n{REMINDER_MARK}")
    if reply.voice == "summary" and mark and not tools:  # Our hook adds its reminder to the summary's text.
        reminder = Message("assistant", REMINDER_MARK + rest, voice="injected", time=turn.time)
        return [replace(reply, text=own), reminder]
    return [reply, *(_result(part, turn.time) for part in tools)]


def _call(part: Json) -> ToolCall:
    return as_call(part.get("callID"), part.get("tool"), as_dict(part.get("state")).get("input", {}))


def _result(part: Json, time: str | None) -> Message:
    state, call_id = as_dict(part.get("state")), as_text(part.get("callID"))
    metadata = as_dict(state.get("metadata"))
    if state.get("status") == "completed":
        answers = as_list(metadata.get("answers")) if part.get("tool") == "question" else []
        typed = "\n".join(as_text(choice) for answer in answers for choice in as_list(answer)) or None
        files = tuple(map(_attachment, as_dicts(state.get("attachments"))))
        text = as_text(state.get("output"))
        return Message("tool", text, call_id=call_id, typed=typed, attachments=files, time=time)
    if metadata.get("interrupted") is True and isinstance(metadata.get("output"), str):
        return Message("tool", metadata["output"], call_id=call_id, time=time)
    text = as_text(state.get("error")) or "[Tool execution was interrupted]"
    plain = text.removeprefix("Error: ")
    never_ran = as_text(part.get("tool")) in _OWN_TOOLS and not metadata.keys() & {"exit", "output"}
    typed = plain.removeprefix(_REFUSAL) if never_ran and plain.startswith(_REFUSAL) else None
    return Message("tool", text, call_id=call_id, is_error=True, typed=typed, time=time)


def _attachment(part: Json) -> Attachment:
    mime = as_text(part.get("mime"))
    label = as_text(part.get("filename")) or mime
    return Attachment("image" if mime.startswith("image/") else "document", label)


# Read the sessions of OpenCode's database, in the shape of an export.


def _read_database(source: Source, prefix: str) -> Iterator[tuple[Json, list[Turn]]]:
    with open_database(source) as database:
        for row in select(database, "SELECT * FROM session ORDER BY time_updated DESC, id"):
            if as_text(row["id"]).startswith(prefix):
                info = {"parentID": row.get("parent_id"), "time": {"updated": row["time_updated"]}}
                info["revert"] = parse_json(row.get("revert"))
                yield row | info, _read_turns(database, row["id"], source)


def _read_turns(database: sqlite3.Connection, session_id: Any, source: Source) -> list[Turn]:
    def rows(query: str) -> Iterator[tuple[Any, Json]]:
        for key, row_id, data in database.execute(query, (session_id,)):
            if isinstance(value := parse_json(data), dict):
                value["id"] = row_id
                yield key, value
            else:
                source.warn(f"skipped the row {row_id!r}, which is not valid JSON")

    parts = defaultdict(list)
    for message_id, part in rows("SELECT message_id, id, data FROM part WHERE session_id = ?"):
        parts[message_id].append(part)
    messages = rows("SELECT id, id, data FROM message WHERE session_id = ? ORDER BY time_created, id")
    # Sorted here, since SQLite would copy each part's data to sort it.
    turns = [Turn(info, sorted(parts[key], key=lambda part: as_text(part["id"]))) for key, info in messages]
    if turns or "session_message" not in source.tables:
        return turns
    sequence = rows("SELECT type, id, data FROM session_message WHERE session_id = ? ORDER BY seq")
    return [_as_turn(kind, data) for kind, data in sequence]


# Give a row of `session_message`, the store that OpenCode is moving to, the shape of the older one.

_CHECKPOINT = (
    "<conversation-checkpoint>\n<summary>\n{}\n</summary>\n\n"
    "<recent-context>\n{}\n</recent-context>\n</conversation-checkpoint>"
)


def _as_turn(kind: Any, row: Json) -> Turn:
    if kind == "assistant":
        # This store sends a failed reply again, as far as it got.
        info = {"role": "assistant", "modelID": as_dict(row.get("model")).get("id"), "error": None}
        return Turn(row | info, [_part(block) for block in as_dicts(row.get("content"))])
    return Turn(row | {"role": "user"}, _user_parts(kind, row))


def _user_parts(kind: Any, row: Json) -> list[Json]:
    if kind in ("user", "synthetic", "system"):
        files = ({"type": "file", "mime": file.get("mime")} for file in as_dicts(row.get("files")))
        return [{"type": "text", "text": row.get("text"), "synthetic": kind != "user"}, *files]
    if kind == "shell":
        text = f"Shell command: {as_text(row.get('command'))}\n\n{as_text(row.get('output'))}"
        return [{"type": "text", "text": text, "synthetic": True}]
    if kind == "compaction" and row.get("status", "completed") == "completed":
        text = _CHECKPOINT.format(as_text(row.get("summary")), as_text(row.get("recent")))
        return [{"type": "checkpoint", "text": text, "reason": row.get("reason")}]
    return [] if kind in ("compaction", "agent-switched", "model-switched") else [{"type": kind}]


def _part(block: Json) -> Json:
    if block.get("type") != "tool":
        return block
    state = as_dict(block.get("state"))
    output = "\n".join(as_text(item.get("text")) for item in as_dicts(state.get("content")))
    error = as_dict(state.get("error")).get("message")
    outcome = {"output": output or as_json(state.get("structured", "")), "error": error}
    return {"type": "tool", "callID": block.get("id"), "tool": block.get("name"), "state": state | outcome}


# Replay an OpenCode session into the contexts that the model was sent.

_SUMMARISER_RESULT_LIMIT = 2000


class _Replay(Timeline):
    def __init__(self, source: Source, turns: list[Turn]) -> None:
        super().__init__(source)
        self._turns = turns
        self._index_of = {turn.id: index for index, turn in enumerate(turns)}
        self._sent = [_read(turn, source) for turn in turns]
        self._prunes: list[tuple[int, int, int]] = []
        """A heap of the results to clear: when, in which turn, and where among its messages."""

    def run(self) -> None:
        next_unsent = 0
        for index, turn in enumerate(self._turns):
            if index < next_unsent:
                continue
            if _is_reply(turn) or turn.of_type("compaction"):
                self._prune(turn.created)
            if (asked_at := self._question_answered(index)) is not None:
                next_unsent = self._compact(asked_at, index)
            elif parts := turn.of_type("checkpoint"):
                summary = Message("user", as_text(parts[0].get("text")), voice="summary", time=turn.time)
                trigger = as_text(parts[0].get("reason")) or None
                self.compact("summary", [summary], time=turn.time, trigger=trigger)
            else:
                self._add(index, turn)
        self._prune(math.inf)

    def _add(self, index: int, turn: Turn) -> None:
        self.context += self._sent[index]
        if not _is_reply(turn) or not self._sent[index]:
            return
        tokens = as_dict(turn.info.get("tokens"))
        self.request(as_total(tokens, "input") + as_total(tokens.get("cache"), "read", "write"))
        self.model = as_text(turn.info.get("modelID")) or self.model
        for place, part in enumerate(turn.of_type("tool"), 1):
            if when := as_count(as_dict(as_dict(part.get("state")).get("time")).get("compacted")):
                heapq.heappush(self._prunes, (when, index, place))

    def _prune(self, now: float) -> None:
        """Pruning only stamps the old part with a time, which tells from which request on it was blank."""
        cleared, when = {}, 0
        while self._prunes and self._prunes[0][0] <= now:
            when, index, place = heapq.heappop(self._prunes)
            result = self._sent[index][place]
            self._sent[index][place] = cleared[result] = blanked(result)
        if cleared and not cleared.keys().isdisjoint(self.context):
            after = [cleared.get(message, message) for message in self.context]
            self.compact("prune", after, time=as_time(when), trigger="auto")

    def _question_answered(self, index: int) -> int | None:
        """If this turn is a finished summary, the index of the turn that asked for it."""
        info = self._turns[index].info
        if info.get("summary") is not True or not info.get("finish") or info.get("error"):
            return None
        asked_at = self._index_of.get(as_text(info.get("parentID")), index)
        return asked_at if asked_at < index and self._turns[asked_at].of_type("compaction") else None

    def _compact(self, asked_at: int, summary_at: int) -> int:
        """Returns the index of the first turn that is not in the new context."""
        part = self._turns[asked_at].of_type("compaction")[0]
        tail_at = self._index_of.get(as_text(part.get("tail_start_id")), asked_at)
        tail = list(chain.from_iterable(self._sent[tail_at:asked_at]))
        self.context = [m for m in self.context if m not in self._sent[asked_at]]
        again = self._prompt_sent_again(summary_at + 1, tail) if part.get("overflow") else []
        self.compact(
            "summary",
            chain(*self._sent[asked_at : summary_at + 1], tail, again),
            time=self._turns[summary_at].time,
            trigger="overflow" if part.get("overflow") else "auto" if part.get("auto") else "manual",
            summarizer_result_limit=_SUMMARISER_RESULT_LIMIT,
        )
        return summary_at + 1 + len(again)

    def _prompt_sent_again(self, index: int, tail: list[Message]) -> list[Message]:
        """After an overflow OpenCode copies the prompt that caused it, with nothing to mark the copy."""
        copy = self._sent[index][0] if index < len(self._sent) and self._sent[index] else None
        prompt = next((m for m in reversed(self.context) if m.role == "user"), None)
        if not (copy and prompt and copy.role == "user" and copy.text.startswith(prompt.text)):
            return []
        if prompt in tail:  # The user said it once, although the model reads it twice.
            self._sent[index] = [replace(copy, voice="injected", typed=None)]
        return self._sent[index]


def _is_reply(turn: Turn) -> bool:
    return turn.info.get("role") == "assistant" and turn.info.get("summary") is not True


def _read(turn: Turn, source: Source) -> list[Message]:
    for part in turn.parts:
        if (kind := as_text(part.get("type"))) not in _PART_TYPES:
            source.warn(f"skipped parts of the unknown type {kind!r}")
    role = as_text(turn.info.get("role"))
    if role not in ("user", "assistant"):
        source.warn(f"skipped messages of the unknown role {role!r}")
        return []
    return _read_user(turn) if role == "user" else _read_assistant(turn)
