"""Gemini CLI's chat recordings: JSON Lines, or one document in older releases."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.formats.agents.gemini_cli.replay import Replay, is_header
from compactdiff.formats.agents.timeline import NO_SYSTEM_PROMPT
from compactdiff.formats.base import LogFormat
from compactdiff.formats.fields import as_dict, as_text, as_time
from compactdiff.formats.source import Source

_WORKSPACE = re.compile(r"^- \*\*Workspace Directories:\*\*\n  - (.+)$", re.MULTILINE)
_OLD_RECORDING = "A one-document recording has no mark of compaction, so any that happened cannot be shown."


class GeminiCli(LogFormat):
    name = "gemini-cli"

    def recognises(self, source: Source) -> bool:
        return any(is_header(record) or _is_reply(record) for record in source.head)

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


def _is_reply(record: dict[str, object]) -> bool:
    """Tells a log whose header is damaged."""
    return record.get("type") == "gemini" and "id" in record and "content" in record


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
