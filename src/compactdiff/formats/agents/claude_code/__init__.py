"""Claude Code's session logs."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from compactdiff.context.session import Session
from compactdiff.formats.agents.claude_code.replay import Replay
from compactdiff.formats.agents.claude_code.threads import Log, Thread, read_threads
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import as_text
from compactdiff.formats.source import Source

_FOLDER_NAME_LIMIT = 200
_LIMITS = ("The log does not hold the system prompt or CLAUDE.md; Claude Code reloads both.",)


class ClaudeCode(AgentLog):
    name = "claude-code"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        log = read_threads(source)
        main, *subagents = log.threads
        main_id = log.session_id or Path(source.name).stem
        if main.entries or not subagents:
            yield self._session(log, main, main_id, None)
        for thread in reversed(subagents):
            yield self._session(log, thread, f"agent-{thread.agent}", main_id)

    def places(self, cwd: Path | None) -> Iterable[Path]:
        root = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").expanduser()
        for project in (root / "projects").glob(_folder_pattern(cwd) if cwd else "*"):
            yield from project.glob("*.jsonl")
            yield from project.glob("*/subagents/**/agent-*.jsonl")

    def _session(self, log: Log, thread: Thread, session_id: str, parent: str | None) -> Session:
        replay = Replay(thread.entries, log.replaced_results)
        folders = (as_text(entry.record.get("cwd")) for entry in thread.entries)
        return Session(
            id=session_id,
            format=self.name,
            compactions=replay.compactions(),
            messages=replay.messages(),
            cwd=next(filter(None, folders), None),
            title=None if parent else log.title,
            model=replay.model,
            updated=next((entry.time for entry in reversed(thread.entries) if entry.time), None),
            parent=parent,
            limits=_LIMITS,
        )


def _folder_pattern(cwd: Path) -> str:
    # Claude Code counts in UTF-16, where a character beyond U+FFFF is two.
    name = re.sub(r"[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", str(cwd))
    return name if len(name) <= _FOLDER_NAME_LIMIT else f"{name[:_FOLDER_NAME_LIMIT]}-*"
