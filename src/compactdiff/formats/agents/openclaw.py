"""OpenClaw's transcripts, which are pi's entries with additions: in its database, or as files."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.formats.agents.pi import Entry, Replay
from compactdiff.formats.agents.wrappers import unwrap
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import Json, as_dict, as_dicts, as_list, as_text, as_time, parse_json
from compactdiff.formats.source import Source, open_database, select

_PATTERNS = ("*/agent/openclaw-agent.sqlite", "*/sessions/*.jsonl", "*/sessions/*.jsonl.reset.*")


class OpenClaw(AgentLog):
    name = "openclaw"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        if source.is_database:
            yield from _read_store(source, session_id or "", self.name)
        else:
            yield _Replay(source).run(source.records(), self.name)

    def places(self, cwd: Path | None) -> Iterable[Path]:
        home = Path(os.environ.get("OPENCLAW_HOME") or Path.home())
        agents = Path(os.environ.get("OPENCLAW_STATE_DIR") or home / ".openclaw").expanduser() / "agents"
        paths = (path for pattern in _PATTERNS for path in agents.glob(pattern))
        # Trajectories and checkpoints are other views of the same sessions.
        return (path for path in paths if not {".trajectory", ".checkpoint"} & set(path.suffixes))


# Read the sessions of an OpenClaw agent's database.

_LARGEST_PACKED_EVENT = 4 * 1024**2  # OpenClaw stores a larger one as text.
_EVENTS = "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq"
_COLD = "session_transcript_cold_archives"
_IN_COLD_STORAGE = "OpenClaw has moved this transcript to cold storage, which is not read."


def _read_store(source: Source, prefix: str, format_name: str) -> Iterator[Session]:
    with open_database(source) as database:
        windows = select(database, "SELECT * FROM session_windows ORDER BY updated_at DESC")
        newest_of_key = {window.get("session_key"): window["session_id"] for window in reversed(windows)}
        cold = set()
        if _COLD in source.tables:
            cold = {row[0] for row in database.execute(f"SELECT session_id FROM {_COLD}")}
        for window in windows:
            if not (session_id := as_text(window["session_id"])).startswith(prefix):
                continue
            session = _Replay(source).run(_events(database, session_id, source), format_name)
            name = as_text(window.get("display_name") or window.get("session_key"))
            spawner = window.get("spawned_by")
            yield replace(
                session,
                id=session_id,
                title=session.title or name or None,
                updated=session.updated or as_time(window["updated_at"]),
                parent=as_text(newest_of_key.get(spawner, spawner)) if spawner else None,
                limits=(*session.limits, *_limits(window, is_cold=session_id in cold)),
            )


def _events(database: sqlite3.Connection, session_id: str, source: Source) -> Iterator[tuple[int, Any]]:
    """Numbered from 1, as the lines of the same transcript in a file would be."""
    import zstandard

    unpacker = zstandard.ZstdDecompressor()
    for line, row in enumerate(select(database, _EVENTS, session_id), 1):
        text = row.get("event_json")
        if isinstance(packed := row.get("event_zstd"), bytes):
            try:
                text = unpacker.stream_reader(packed).read(_LARGEST_PACKED_EVENT)
            except zstandard.ZstdError:
                text = None
        if isinstance(event := parse_json(text), dict):
            yield line, event
        else:
            source.skip(line, f"is not valid JSON, in the session {session_id!r}")


def _limits(window: Json, is_cold: bool) -> Iterator[str]:
    if is_cold:
        yield _IN_COLD_STORAGE
    if window.get("reason") == "compaction" and (previous := as_text(window.get("previous_session_id"))):
        yield f"This session begins with a compaction; what came before is in the session {previous}."


# What OpenClaw adds to pi's entries: resets, pruning markers, and text around the user's words.

_NEVER_SENT = ("delivery-mirror", "gateway-injected")
_TRIMMED_FROM, _KEPT_AT_EACH_END = 4000, 1500


class _Replay(Replay):
    types = Replay.types | {"reset", "leaf"}

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._results: dict[str, tuple[str, Message]] = {}
        """The entry id and stored form of each tool result, by the key that pruning markers give it."""

    def read_entry(self, entry: Entry) -> None:
        super().read_entry(entry)
        if entry.type == "reset":
            self._reset(entry)
        elif entry.type == "custom" and entry.record.get("customType") == "openclaw.cache-ttl":
            self._prune(as_dict(entry.record.get("data")))

    def message(self, stored: Json, entry: Entry) -> Message | None:
        message = super().message(stored, entry)
        if not message or stored.get("excludeFromContext") is True or stored.get("model") in _NEVER_SENT:
            return None
        if message.role == "tool":
            self._results[f"tool:{message.call_id}:{stored.get('timestamp')}"] = entry.id, message
        elif message.user_words:
            by_user = as_dict(stored.get("provenance")).get("kind", "external_user") == "external_user"
            typed = _typed_words(message.user_words) if by_user else ""
            if not typed:
                return replace(message, voice="injected", typed=None)
            if typed != message.text.strip():
                return replace(message, typed=typed)
        return message

    def _reset(self, entry: Entry) -> None:
        kept = [message for message in self.kept(entry) if message.voice == "own"]
        if self.context:
            trigger = "manual" if entry.record.get("reason") in ("new", "reset") else "auto"
            self.compact("trim" if kept else "clear", kept, trigger=trigger)

    def _prune(self, marker: Json) -> None:
        """A marker lists every result that is sent shortened, not only those that newly are."""
        marks = [mark for mark in as_dicts(marker.get("frozenToolResults")) if "texts" in mark]
        marks += as_dicts(marker.get("prunedToolResults"))
        replacements: dict[str, Message | None] = {}
        for key, mark in {as_text(mark.get("key")): mark for mark in marks}.items():
            if key in self._results:
                entry_id, result = self._results[key]
                text, sent = _shortened(result.text, mark), self.sent[entry_id]
                if sent and sent.text != text:
                    replacements[entry_id] = replace(result, text=text, attachments=())
        self.rewrite(replacements)


def _shortened(text: str, mark: Json) -> str:
    if "texts" in mark:
        return "\n".join(map(as_text, as_list(mark["texts"])))
    if mark.get("mode") == "hard":
        return as_text(mark.get("placeholder"))
    if len(text) <= _TRIMMED_FROM:
        return text
    ends = _KEPT_AT_EACH_END
    note = f"[Tool result trimmed: kept first {ends} chars and last {ends} chars of {len(text)} chars.]"
    return f"{text[:ends]}\n...\n{text[-ends:]}\n\n{note}"


# Separate what the user typed from what OpenClaw puts around it.

_SCRIPTED = (
    "[OpenClaw ",
    "Continue the OpenClaw runtime event.",
    "A new session was started via /new or /reset",
    "Pre-compaction memory flush.",
    "Read HEARTBEAT.md",
)
_MARK = "⟦openclaw:ctx⟧"
_HEADING_ENDS = (_MARK, "(untrusted metadata):", "(untrusted, for context):")
_WRAPPER = re.compile(
    r"<<<(?:BEGIN_)?(OPENCLAW_INTERNAL_CONTEXT|EXTERNAL_UNTRUSTED_CONTENT)"
    r'|<(active_memory_plugin)>|<(file) name="'
)
_TIME = re.compile(r"\A\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,40}\] *")
_SYSTEM_EVENT = ("System: ", "System (untrusted): ")  # On each line of a command's output, too.


def _typed_words(text: str) -> str:
    """Empty if OpenClaw wrote all of it."""
    lines = _outside_blocks(iter(unwrap(_TIME.sub("", text), _WRAPPER)[0].split("\n")))
    typed = _TIME.sub("", "\n".join(lines).strip())
    return "" if typed.startswith(_SCRIPTED) else typed


def _outside_blocks(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        bare = line.strip()
        if bare == f"Context: {_MARK}":  # What a channel adds runs to the end.
            return
        if bare.endswith(_HEADING_ENDS):
            if first := next(lines, "").strip():
                closing = "```" if first == "```json" else ""
                next((inner for inner in lines if inner.strip() == closing), None)  # Passes over the block.
        elif not line.startswith(_SYSTEM_EVENT):
            yield line
