"""What a caller can give: a log, or two snapshots. These need every provider's format, so they load late."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.session import Session
from compactdiff.formats.logs import lacking, read_log, read_sessions, recognise
from compactdiff.formats.source import Source


def load_session(before: Any, after: Any = None, session_id: str | None = None) -> Session:
    """Read a log, or make one compaction of two snapshots, each a value, a path or a Source."""
    if after is not None:
        if session_id:
            raise InputError("two snapshots have no sessions to choose from; leave out the session id")
        return _join(before, after)
    if isinstance(before, str | os.PathLike):
        return read_log(before if isinstance(before, str) else Path(before), session_id)
    raise InputError(
        "one snapshot has nothing to be compared with; give the messages after the compaction too"
    )


def load_one(location: str, session_id: str | None = None) -> Session:
    """A log's newest session of the user's own, compacted or not; or a list of messages, as a session."""
    source = Source.open(location)
    if not is_log(source):
        from compactdiff.formats.snapshots import read_snapshot

        read = read_snapshot(source)
        return Session(id=source.name, format=read.format, messages=read.messages, warnings=source.warnings)
    sessions = (each for each in read_sessions(source, session_id) if each.messages or each.compactions)
    if session := own_session(sessions, session_id):
        return session
    raise lacking(source, location, f"session {session_id!r}" if session_id else "messages")


def own_session(sessions: Iterable[Session], session_id: str | None) -> Session | None:
    """The one with just this id, or else the first that is no subagent's, or else the first."""
    return min(sessions, key=lambda each: (each.id != session_id, each.parent is not None), default=None)


def is_log(source: Source) -> bool:
    """As opposed to a snapshot. The reader of request logs also takes one request, or a list of messages."""
    log_format = recognise(source)
    if log_format is None or log_format.name != "requests":
        return log_format is not None
    from compactdiff.formats.snapshots import read_snapshot

    try:
        read_snapshot(source)
    except InputError:
        return True
    return False


def is_log_file(path: Path) -> bool:
    """A pipe is left unread, as it can be read only once."""
    try:
        return path.is_file() and is_log(Source.open(path))
    except UnrecognisedInputError:
        return False


def _join(before: Any, after: Any) -> Session:
    from compactdiff.formats.snapshots import parse_snapshot, read_snapshot, snapshot_session

    sides = [Source.open(Path(side)) if isinstance(side, os.PathLike) else side for side in (before, after)]
    snapshots = (read_snapshot(side) if isinstance(side, Source) else parse_snapshot(side) for side in sides)
    session = snapshot_session(*snapshots)
    sources = [side for side in sides if isinstance(side, Source)]
    warnings = tuple(f"{source.name}: {warning}" for source in sources for warning in source.warnings)
    return replace(session, warnings=warnings)
