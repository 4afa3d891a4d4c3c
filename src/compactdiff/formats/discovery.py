"""Find logs: in the agents' default places, or below a folder."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.session import Session
from compactdiff.formats.logs import is_compacted, log_formats, read_sessions
from compactdiff.formats.source import Source

_NO_LOGS_INSIDE = frozenset({".git", "node_modules", "__pycache__", "site-packages"})


def default_logs(cwd: Path | None = None) -> list[Path]:
    """The logs that may hold sessions run in `cwd`, or anywhere; the last written first."""
    paths = {path for log_format in log_formats() for path in log_format.places(cwd)}
    return sorted(paths, key=lambda path: (-_last_written(path), path))


def repository_of(folder: Path) -> Path:
    """The root of the repository that holds it, or else the folder itself."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def project_logs(cwd: Path) -> tuple[Path, list[Path]]:
    """The project, which is the repository if there is one, and the logs filed under it or this folder."""
    folders = dict.fromkeys([cwd, root := repository_of(cwd)])
    return root, list(dict.fromkeys(path for folder in folders for path in default_logs(folder)))


def files_below(place: Path) -> Iterator[Path]:
    """Whatever is no folder stands for itself."""
    if not place.is_dir():
        yield place
        return
    for directory, subfolders, names in os.walk(place):
        subfolders[:] = sorted(set(subfolders) - _NO_LOGS_INSIDE)
        present = set(names)
        for name in sorted(names):
            # Codex leaves a packed twin beside a log that it has reopened; the plain one is newer.
            is_twin = name.endswith(".zst") and name.removesuffix(".zst") in present
            if not is_twin and Path(directory, name).is_file():
                yield Path(directory, name)


def newest_session(cwd: Path, *, compacted: bool = True) -> Session:
    """The newest session that was run in this folder, or else at its repository's root."""
    unread: list[str] = []
    for folder in dict.fromkeys([cwd, repository_of(cwd)]):
        if session := _newest_in(folder, unread, compacted):
            return replace(session, warnings=(*session.warnings, *unread))
    raise _not_found(
        f"a {'compacted ' * compacted}session for {cwd}", "give a log, or list all sessions", unread
    )


def project_sessions(cwd: Path, unread: list[str]) -> Iterator[Session]:
    """Those run in this folder or at its repository's root, the last written first, without subagents."""
    root, logs = project_logs(cwd)
    for path in logs:
        for session in _sessions(path, unread):
            if session.parent is None and any(ran_in(folder, session.cwd, path) for folder in {cwd, root}):
                yield session


def sessions_below(place: Path, unread: list[str]) -> Iterator[Session]:
    """Those of a log, or of every log below a folder, without subagents."""
    for path in files_below(place):
        yield from (session for session in _sessions(path, unread) if session.parent is None)


def session_by_id(session_id: str) -> Session:
    """The session in the default places whose id starts with these characters."""
    unread: list[str] = []
    for path in sorted(default_logs(), key=lambda path: session_id not in str(path)):
        if session := next(_sessions(path, unread, session_id), None):
            return session
    raise _not_found(f"a session {session_id!r}", "list them", unread)


def _not_found(wanted: str, advice: str, unread: list[str]) -> InputError:
    if unread:
        return InputError(f"no readable log has {wanted}, and {unread[0]}")
    return InputError(f"no agent has {wanted}; {advice} with: compactdiff scan")


def _newest_in(folder: Path, unread: list[str], compacted: bool) -> Session | None:
    best, best_time = None, 0.0
    for path in default_logs(folder):
        written = _last_written(path)
        if best and written <= best_time:
            break
        sessions = (s for s in _sessions(path, unread) if s.parent is None and ran_in(folder, s.cwd, path))
        # The session that /clear has just opened holds no work yet.
        wanted = filter(is_compacted if compacted else _has_a_reply, sessions)
        if session := next(wanted, None):
            time = datetime.fromisoformat(session.updated).timestamp() if session.updated else written
            if best is None or time > best_time:
                best, best_time = session, time
    return best


def _sessions(path: Path, unread: list[str], session_id: str | None = None) -> Iterator[Session]:
    """One unreadable log must not hide the others, so why it is unreadable is added to `unread`."""
    try:
        yield from read_sessions(Source.open(path), session_id)
    except UnrecognisedInputError:
        return
    except InputError as error:
        unread.append(str(error))


def _has_a_reply(session: Session) -> bool:
    return is_compacted(session) or any(message.role == "assistant" for message in session.messages)


def ran_in(folder: Path, cwd: str | None, log: Path, *, or_below: bool = False) -> bool:
    """An agent that changes folder still files its log under the name of the one that it started in."""
    if cwd is None:
        return True
    place, wanted = Path(os.path.realpath(cwd.replace("\0", ""))), Path(os.path.realpath(folder))
    if place.is_relative_to(wanted) if or_below else place == wanted:
        return True
    return re.sub(r"[\W_]", "", log.parent.name) == re.sub(r"[\W_]", "", str(folder))


def _last_written(path: Path) -> float:
    """A running agent writes to its database's write-ahead log, not to the database."""
    files = (path, path.with_name(path.name + "-wal"))
    return max((file.stat().st_mtime for file in files if file.exists()), default=0.0)
