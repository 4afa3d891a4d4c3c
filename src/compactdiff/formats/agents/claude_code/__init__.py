"""Claude Code's session logs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from compactdiff.context.session import Session
from compactdiff.formats.agents.claude_code.replay import Replay
from compactdiff.formats.agents.claude_code.threads import Log
from compactdiff.formats.base import AgentLog, agent_home
from compactdiff.formats.fields import as_text
from compactdiff.formats.source import Source

_FOLDER_NAME_LIMIT = 200
_LIMITS = ("The log does not hold the system prompt or CLAUDE.md; Claude Code reloads both.",)


class ClaudeCode(AgentLog):
    name = "claude-code"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        log = Log(source)
        main_id = log.session_id or Path(source.name).stem
        main, *subagents = log.threads
        for agent in (main, *reversed(subagents)):
            if not (entries := log.threads[agent]) and subagents:
                continue
            replay = Replay(entries, log.replaced_results)
            yield Session(
                id=f"agent-{agent}" if agent else main_id,
                format=self.name,
                compactions=replay.compactions(),
                messages=replay.messages(),
                cwd=next(filter(None, (as_text(entry.record.get("cwd")) for entry in entries)), None),
                title=None if agent else log.title,
                model=replay.model,
                updated=next((entry.time for entry in reversed(entries) if entry.time), None),
                parent=main_id if agent else None,
                limits=_LIMITS,
            )

    def places(self, cwd: Path | None) -> Iterable[Path]:
        root = agent_home("CLAUDE_CONFIG_DIR", ".claude")
        for project in (root / "projects").glob(_folder_pattern(cwd) if cwd else "*"):
            yield from project.glob("*.jsonl")
            yield from project.glob("*/subagents/**/agent-*.jsonl")


def _folder_pattern(cwd: Path) -> str:
    # Claude Code counts in UTF-16, where a character beyond U+FFFF is two.
    name = re.sub(r"[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", str(cwd))
    return name if len(name) <= _FOLDER_NAME_LIMIT else f"{name[:_FOLDER_NAME_LIMIT]}-*"
