"""Recognise a log and read its sessions."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.session import Session
from compactdiff.formats.base import LogFormat
from compactdiff.formats.fields import as_dict, as_text
from compactdiff.formats.signs import PRIORITIES, SIGNS
from compactdiff.formats.source import Source, is_named
from compactdiff.plugins import entry_points, load_plugin
from compactdiff.text.terms import word_parts

_BUILT_IN = "compactdiff.formats."
_SPEAKER_FIELDS = ("role", "type", "kind", "event", "source", "sender", "speaker", "author")
_USERS = frozenset({"user", "human", "prompt"})
_MODELS = frozenset({"assistant", "agent", "ai", "model"})
_LOG_FIELDS = frozenset({"sessionId", "session_id", "parentId", "parent_id", "parentUuid"})
_SPOKEN = re.compile(r'"(?:role|type)":\s*"(?:user|assistant)"')


def log_formats() -> list[LogFormat]:
    """All of them, loaded."""
    return [found for name, target in _in_order() if (found := _load(name, target))]


def recognise(source: Source) -> LogFormat | None:
    for name, target in _in_order():
        sign = SIGNS.get(name) if target.startswith(_BUILT_IN) else None
        found = _load(name, target) if sign is None or sign(source) else None
        if found and (sign or found.recognises(source)):
            return found
    return None


def read_sessions(source: Source, session_id: str | None = None) -> Iterator[Session]:
    """The sessions of a log, one at a time; with `session_id`, those whose id starts with it."""
    log_format = _format_of(source)
    for session in log_format.read(source, session_id):
        if session.id.startswith(session_id or ""):
            yield replace(session, path=str(source.path) if source.path else None, warnings=source.warnings)


def read_log(location: str | Path, session_id: str | None = None) -> Session:
    """One session of a log: the one named, or else the newest that was compacted."""
    source = Source.open(location)
    sessions = read_sessions(source, session_id)
    chosen = _named(sessions, session_id, source) if session_id else _newest_compacted(sessions)
    if chosen is None:
        raise lacking(source, location, f"session {session_id!r}" if session_id else "session")
    return chosen


def lacking(source: Source, location: str | Path, wanted: str) -> InputError:
    return InputError(f"{source.name} has no {wanted}; see what it holds with: compactdiff scan {location}")


def is_compacted(session: Session) -> bool:
    return any(compaction.kind != "prune" for compaction in session.compactions)


@cache
def _in_order() -> list[tuple[str, str]]:
    """Their entry points, as they are asked. Only another package's has to be loaded for its priority."""

    def priority(entry: tuple[str, str]) -> int:
        if entry[1].startswith(_BUILT_IN):
            return PRIORITIES.get(entry[0], 0)
        return found.priority if (found := _load(*entry)) else 0

    return sorted(entry_points("formats").items(), key=priority, reverse=True)


@cache
def _load(name: str, target: str) -> LogFormat | None:
    found: LogFormat | None = load_plugin(name, target, instantiate=True)
    return found


def _format_of(source: Source) -> LogFormat:
    """Only what is no log at all raises UnrecognisedInputError, which a search of a folder passes over."""
    log_format = recognise(source)
    # The reader of requests takes any record that looks like a request or a message.
    if (log_format is None or log_format.name == "requests") and _is_dialogue(source.head):
        raise InputError(
            f"{source.name} is the log of an agent that compactdiff does not know, so its compactions "
            "cannot be read; give the messages from before and after one (BEFORE AFTER)"
        )
    if log_format:
        return log_format
    if _is_broken(source):
        raise InputError(f"{source.name} is too damaged to tell whose log it is; copy it again")
    raise UnrecognisedInputError(
        f"{source.name} is not a log that compactdiff knows; "
        "give an agent's session log, a JSONL of requests, or two snapshots (BEFORE AFTER)"
    )


def _is_dialogue(records: list[dict[str, Any]]) -> bool:
    """Whether some records are a user's and some a model's, and they are more than a list of messages."""
    from compactdiff.formats.providers.envelope import is_message
    from compactdiff.formats.requests.exchanges import holds_request

    speakers = [_speakers(record) for record in records]
    described = list(zip(records, speakers, strict=True))
    return (
        len(records) > 1
        and any(words & _MODELS for words in speakers)
        and any(words & _USERS and not holds_request(record) for record, words in described)
        and any(r.keys() & _LOG_FIELDS if is_message(r) else words and len(r) > 1 for r, words in described)
    )


def _speakers(record: dict[str, Any]) -> set[str]:
    """The words in the fields that could say whose record it is, as in "user.message" or "AgentReply"."""
    holders = (record, *map(as_dict, record.values()))
    names = " ".join(as_text(holder.get(field))[:40] for holder in holders for field in _SPEAKER_FIELDS)
    return set(word_parts(names))


def _is_broken(source: Source) -> bool:
    """Whether it fails as the JSON that its name promises. Many a .json file that is no log does too."""
    if not (is_named(source, ".jsonl") or (is_named(source, ".json") and _SPOKEN.search(source.opening))):
        return False
    values = sum(1 for _ in islice(source.values(), 100))
    return not values or bool(source.warnings)


def _named(sessions: Iterator[Session], session_id: str, source: Source) -> Session | None:
    chosen, matches = None, 0
    for session in sessions:
        if session.id == session_id:
            return session
        chosen, matches = chosen or session, matches + 1
    if matches > 1:
        raise InputError(
            f"{matches} sessions in {source.name} start with {session_id!r}; give more of the id"
        )
    return chosen


def _newest_compacted(sessions: Iterator[Session]) -> Session | None:
    """The user's own sessions come before subagents', which are seldom what they mean."""
    fallback = None
    for session in sessions:
        if is_compacted(session) and session.parent is None:
            return session
        if fallback is None or (is_compacted(session) and not is_compacted(fallback)):
            fallback = session
    return fallback
