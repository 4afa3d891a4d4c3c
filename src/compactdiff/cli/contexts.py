"""Read the one context in a file, and write a context back as that file had it."""

import json
from dataclasses import dataclass
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.formats.inputs import is_log
from compactdiff.formats.logs import read_sessions
from compactdiff.formats.providers.envelope import is_message
from compactdiff.formats.providers.openai import write_messages
from compactdiff.formats.snapshots import Snapshot, parse_snapshot, read_snapshot
from compactdiff.formats.source import Source


@dataclass(frozen=True)
class ContextFile:
    snapshot: Snapshot
    warnings: tuple[str, ...]
    is_jsonl: bool = False
    session: str | None = None
    """The session's id, if the file is a log. Its context is then written as OpenAI chat messages."""

    def text(self, messages: Any) -> str:
        if isinstance(messages, str):
            return messages
        messages = write_messages(messages) if self.session else messages
        values = messages if self.is_jsonl else [messages]
        lines = (
            json.dumps(value, ensure_ascii=False, indent=None if self.is_jsonl else 2) for value in values
        )
        # Half an emoji goes back as the escape that it came as.
        return "".join(f"{line}\n" for line in lines).encode("utf-8", "backslashreplace").decode()


def read_context(location: str, session_id: str | None) -> ContextFile:
    source = Source.open(location)
    if not is_log(source):
        if session_id:
            raise InputError(f"{source.name} is one snapshot, with no sessions; leave out --session")
        snapshot = read_snapshot(source)
        is_jsonl = snapshot.format != "text" and is_message(next(source.values())[1])
        return ContextFile(snapshot, source.warnings, is_jsonl)
    sessions = (found for found in read_sessions(source, session_id) if found.messages)
    session = min(
        sessions, key=lambda found: (found.id != session_id, found.parent is not None), default=None
    )
    if session is None:
        wanted = f"session {session_id!r}" if session_id else "current context"
        raise InputError(
            f"{source.name} has no {wanted}; see what it holds with: compactdiff scan {location}"
        )
    return ContextFile(parse_snapshot(session.messages), session.warnings, session=session.id)
