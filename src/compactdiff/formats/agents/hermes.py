"""Hermes Agent's database, state.db."""

import os
import re
import sqlite3
import sys
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.formats.agents.timeline import Timeline
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import Json, as_dict, as_lines, as_text, as_time, leading_object, parse_json
from compactdiff.formats.providers.openai import OPENAI_CHAT
from compactdiff.formats.source import Source, open_database, select

_LIMITS = (
    "Hermes does not store the size of each request.",
    "Hermes stores only the latest system prompt of a session.",
)


class Hermes(AgentLog):
    name = "hermes"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        with open_database(source) as database:
            for chain in _chains(database):
                # The conversation answers to the id of each of its sessions.
                if named := [link["id"] for link in chain if link["id"].startswith(session_id or "")]:
                    yield self._session(database, chain, named[-1], source)

    def places(self, cwd: Path | None) -> Iterable[Path]:
        default = Path.home() / ".hermes"
        if sys.platform == "win32":
            default = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local") / "hermes"
        home = Path(os.environ.get("HERMES_HOME") or default).expanduser()
        return [*home.glob("state.db"), *home.glob("profiles/*/state.db")]

    def _session(self, database: sqlite3.Connection, chain: list[Json], name: str, source: Source) -> Session:
        replay = _Replay(source)
        for link in chain:
            prompt = select(database, "SELECT system_prompt FROM sessions WHERE id = ?", link["id"])[0]
            rows = select(database, "SELECT * FROM messages WHERE session_id = ? ORDER BY id", link["id"])
            replay.read(as_text(prompt["system_prompt"]), [_read_row(row, source) for row in rows])
            replay.cwd = as_text(link.get("cwd")) or replay.cwd
            replay.title = as_text(link.get("title")) or replay.title
            replay.model = as_text(link.get("model")) or replay.model
        is_subagent = _marks(chain[0]).keys() - {"_branched_from"}
        parent = (as_text(chain[0]["parent_session_id"]) or None) if is_subagent else None
        replay.time = as_time(chain[-1]["updated"])
        return replay.session(self.name, name, parent=parent, limits=_LIMITS)


# Find the conversations in Hermes's database. One that was compacted by rotation spans several sessions.


def _chains(database: sqlite3.Connection) -> Iterator[list[Json]]:
    """The sessions of each conversation, oldest first; the conversations, newest first."""
    names = {column["name"] for column in select(database, "PRAGMA table_info(sessions)")}
    columns = ["id", "source", "parent_session_id", "end_reason", "model_config", "model", "title", "cwd"]
    query = f"""
        SELECT {", ".join(filter(names.__contains__, columns))},
            coalesce((SELECT max(timestamp) FROM messages WHERE session_id = s.id), started_at) AS updated
        FROM sessions AS s WHERE typeof(id) = 'text' ORDER BY updated DESC"""
    sessions = {session["id"]: session for session in select(database, query)}
    earlier = {
        session["id"]: parent
        for session in sessions.values()
        if (parent := sessions.get(session["parent_session_id"])) and _continues(session, parent)
    }
    continued = {parent["id"] for parent in earlier.values()}
    for session in sessions.values():
        if session["id"] not in continued:
            chain = {session["id"]: session}
            while (session := earlier.get(session["id"], session))["id"] not in chain:
                chain[session["id"]] = session
            yield list(reversed(chain.values()))


def _continues(child: Json, parent: Json) -> bool:
    """Branches and subagents also point to a parent. A continuation inherits its parent's marks."""
    return parent["end_reason"] == "compression" and _marks(child) in ({}, _marks(parent))


def _marks(session: Json) -> Json:
    config = as_dict(parse_json(session["model_config"])) | {"tool": session.get("source") == "tool"}
    return {key: config[key] for key in ("_branched_from", "_delegate_from", "tool") if config.get(key)}


# Turn one row of Hermes's `messages` table into what is sent for it, and tell whose words it holds.

_SENT_ROLES = ("user", "assistant", "tool")
_STRUCTURED = "\0json:"
_SUMMARY_STARTS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")
_SUMMARY_END = "--- END OF CONTEXT SUMMARY"
_MERGED_START, _MERGED_END = "[PRIOR CONTEXT", "[END OF PRIOR CONTEXT"
_SCRIPTED = (
    "[System: ",
    "[IMPORTANT: ",
    "[ASYNC DELEGATION ",
    "[Content of ",  # An uploaded file. Nothing marks where it ends.
    "[Your active task list was preserved",
    "Continue from the compressed conversation context above.",
)
_NOTES = ("[System note: ", "[Note: model was just switched")
_QUOTING_NOTES = ("[Replying to", "[The user sent an image")
_INLINED = ("\n\n--- Context Warnings ---", "\n\n--- Attached Context ---", "\n\n[Runtime note:")
_SKILL, _SKILL_END = "[IMPORTANT: The user has invoked the ", "\n[Skill directory: "
_BESIDE_SKILL = "The user has provided the following instruction alongside the skill invocation: "
_STEER = re.compile(r"\s*\[OUT-OF-BAND USER MESSAGE[^\]]*\](.*?)\[/OUT-OF-BAND USER MESSAGE\]", re.DOTALL)
_UNTRUSTED_START, _UNTRUSTED_END = "<untrusted_tool_result", "</untrusted_tool_result>"


class Row(Struct):
    messages: list[Message]
    """Two where a summary shares its row with a kept message; none for bookkeeping."""
    key: Hashable
    """What a row has in common with its copy, in which tool arguments and results may be cut."""
    summary: str
    timestamp: float
    is_archived: bool
    is_undone: bool


def _read_row(stored: Json, source: Source) -> Row:
    role, content = stored.get("role"), stored.get("content")
    if role not in (*_SENT_ROLES, "system", "session_meta"):
        source.warn(f"skipped messages of the unknown role {as_text(role)!r}")
    if as_text(content).startswith(_STRUCTURED):
        content = parse_json(as_text(content).removeprefix(_STRUCTURED))
    item = stored | {"content": content, "tool_calls": parse_json(stored.get("tool_calls"))}
    time = stored.get("timestamp")
    message = replace(OPENAI_CHAT.read(item)[0], time=as_time(time), raw=None)
    messages = _split(message, stored) if role in _SENT_ROLES else []
    is_inactive = stored.get("active") == 0
    return Row(
        messages,
        key=(role, message.call_id or message.text.strip(), tuple(call.id for call in message.calls)),
        summary=next((message.text for message in messages if message.voice == "summary"), ""),
        timestamp=time if isinstance(time, int | float) else 0,
        is_archived=is_inactive and bool(stored.get("compacted")),
        is_undone=is_inactive and not stored.get("compacted"),
    )


def _split(message: Message, stored: Json) -> list[Message]:
    text, kept = message.text.lstrip(), ""
    is_merged = text.startswith(_MERGED_START) and _MERGED_END in text
    if message.role == "tool" or not (is_merged or text.startswith(_SUMMARY_STARTS)):
        return [_with_voice(message, stored)]
    if is_merged:
        kept, _, text = text.partition("]")[2].partition(_MERGED_END)
        text = text.partition("]")[2].lstrip()
    # A second end marker is quoted, on one side or the other, and then nothing tells where the summary ends.
    trailing = text.partition(_SUMMARY_END)[2].partition("\n")[2] if text.count(_SUMMARY_END) == 1 else ""
    text = text.removesuffix(f"\n{trailing}")
    summary = Message(message.role, text, voice="summary", time=message.time)
    own = _with_voice(replace(message, text=f"{kept.strip()}\n\n{trailing.strip()}".strip()), {})
    if not (own.text or own.calls or own.attachments):
        return [summary]
    # Results must follow their calls directly.
    return [own, summary] if kept and not own.calls else [summary, own]


def _with_voice(message: Message, stored: Json) -> Message:
    sent = as_text(stored.get("api_content")) or message.text
    if message.role == "tool":
        return replace(message, text=sent, typed=_typed_in_result(message.text, stored.get("tool_name")))
    if message.role == "assistant":
        return replace(message, text=sent)
    typed = _typed(message.text)
    if message.text and not typed:
        return replace(message, text=sent, voice="injected")
    return replace(message, text=sent, typed=None if typed == sent else typed)


def _typed(text: str) -> str:
    start = 0
    while text.startswith(_NOTES, start):
        end = text.find("]\n\n", start)
        start = len(text) if end < 0 else end + len("]\n\n")
    text = text[start:]
    if text.startswith(_QUOTING_NOTES):  # What they quote can hold the note's ending, too.
        notes, _, text = text.rpartition("]\n\n")
        text = "" if not notes or any(marker in notes for marker in _INLINED) else text
    for marker in _INLINED:
        text = text.partition(marker)[0]
    if text.startswith(_SKILL):
        return text.rpartition(_SKILL_END)[2].partition(_BESIDE_SKILL)[2]
    return "" if text.startswith(_SCRIPTED) else text


def _typed_in_result(text: str, tool: Any) -> str | None:
    """An answer to the model's question, and what was typed mid-turn, which Hermes appends to a result.

    That counts only where it follows the certain end of the tool's output: JSON, or Hermes's own wrapper.
    """
    if tool != "clarify" and "[OUT-OF-BAND" not in text:
        return None
    output, rest = leading_object(text)
    if text.startswith(_UNTRUSTED_START) and text.count(_UNTRUSTED_END) == 1:
        rest = text.partition(_UNTRUSTED_END)[2]
    words = [as_text(output.get("user_response"))] if tool == "clarify" else []
    position = 0
    while rest != text and (steer := _STEER.match(rest, position)):
        words.append(steer[1].strip())
        position = steer.end()
    return as_lines(words) or None


# Replay Hermes's rows. A compaction inserts the new context as a block of fresh rows, with no mark. The block
# is a copy of the old context's first rows, the summary, then a copy of its last rows. Where a copy differs
# from its original the clock still tells: Hermes stamps a block a microsecond a row.

_STEP_SECONDS = 1e-5
_TAILS_TRIED = 32
_SUMMARISER_RESULT_LIMIT = 200  # A longer result is replaced by a line about it before the summary is made.


class _Replay(Timeline):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._live: list[Row] = []
        self._summaries: set[str] = set()

    def read(self, system_prompt: str, rows: list[Row]) -> None:
        """Go on with one session. Any but the first opens with a block, which is compaction by rotation."""
        if system_prompt and not (self.system and self.system[0].text == system_prompt):
            self.system = (self.new("system", system_prompt, voice="reloaded"),)
        rows = [row for row in rows if row.messages]
        done = 0
        if not self._live:
            self.context = list(self.system)
        elif rows:
            self._drop_second_copy()
            done = self._compact(rows, 0, self._first_summary(rows, 0))
        current = next((i for i in range(len(rows), 0, -1) if rows[i - 1].is_archived), 0)
        index = done
        while index < len(rows):
            if index == current and index:
                self._extend(rows[done:index])
                index = done = self._compact(rows, index, self._first_summary(rows, index))
            elif index < current and self._is_new_summary(rows[index]) and (self._live or index > done):
                start = self._block_start(rows, done, index)
                self._extend(rows[done:start])
                index = done = self._compact(rows, start, index)
            else:
                self._summaries.add(rows[index].summary)
                index += 1
        self._extend(rows[done:])

    def _extend(self, rows: list[Row]) -> None:
        for row in rows:
            if not row.is_undone:
                self._live.append(row)
                self.context += row.messages

    def _drop_second_copy(self) -> None:
        """Rotating a session that has just been loaded writes all its rows to it once more."""
        half, odd = divmod(len(self._live), 2)
        if not odd and _repeats(self._live, half, self._live, 0, half):
            del self.context[-sum(len(row.messages) for row in self._live[half:]) :]
            del self._live[half:]

    def _is_new_summary(self, row: Row) -> bool:
        return bool(row.summary) and row.summary not in self._summaries

    def _first_summary(self, rows: list[Row], start: int) -> int | None:
        """The summary of the block that begins at `start`, passing over a copy of an older one."""
        found = [index for index in range(start, len(rows)) if rows[index].summary]
        return next((index for index in found if self._is_new_summary(rows[index])), next(iter(found), None))

    def _block_start(self, rows: list[Row], earliest: int, summary_at: int) -> int:
        old = self._live + [row for row in rows[earliest:summary_at] if not row.is_undone]
        sizes = range(1, min(summary_at - earliest, len(old) // 2) + 1)
        head = next((size for size in sizes if _repeats(rows, summary_at - size, old, 0, size)), 0)
        start = summary_at - head
        while start > earliest and 0 < rows[start].timestamp - rows[start - 1].timestamp < _STEP_SECONDS:
            start -= 1
        return start

    def _block_end(self, rows: list[Row], start: int, tail_at: int) -> int:
        key = rows[tail_at].key if tail_at < len(rows) else None
        for old_at in [index for index, row in enumerate(self._live) if row.key == key][-_TAILS_TRIED:]:
            if _repeats(rows, tail_at, self._live, old_at, len(self._live) - old_at):
                return tail_at + len(self._live) - old_at
        # A copy keeps its original's time if the session had been loaded from the database.
        end, clock = tail_at, max(row.timestamp for row in rows[start:tail_at])
        while end < len(rows) and rows[end].timestamp < clock + _STEP_SECONDS:
            end, clock = end + 1, max(clock, rows[end].timestamp)
        return end

    def _compact(self, rows: list[Row], start: int, summary_at: int | None) -> int:
        """Returns where the block ends. One without a summary is the work of another context engine."""
        end = self._block_end(rows, start, (start if summary_at is None else summary_at) + 1)
        block = rows[start:end]
        self._summaries.update(row.summary for row in block)
        self.compact(
            None if summary_at is None else "summary",
            (*self.system, *(message for row in block for message in row.messages)),
            time=max(block, key=lambda row: row.timestamp).messages[0].time,
            summarizer_result_limit=None if summary_at is None else _SUMMARISER_RESULT_LIMIT,
        )
        self._live, self.context = [], list(self.system)
        self._extend(block)
        return end


def _repeats(rows: list[Row], at: int, old: list[Row], old_at: int, size: int) -> bool:
    return at + size <= len(rows) and all(rows[at + i].key == old[old_at + i].key for i in range(size))
