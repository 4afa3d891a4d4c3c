"""The Codex CLI's rollout files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from compactdiff.context.session import Session
from compactdiff.formats.agents.codex.items import is_known
from compactdiff.formats.agents.codex.replay import Replay
from compactdiff.formats.base import AgentLog, names_folder
from compactdiff.formats.fields import as_dict, as_list, as_text, as_time
from compactdiff.formats.signs import CODEX_HISTORY_TYPES
from compactdiff.formats.source import Source

_BOOKKEEPING = frozenset(
    {
        *("dynamic_tools_updated", "inter_agent_communication_metadata", "realtime_item"),
        *("retained_context", "security_risk_score", "session_state", "token_usage_record", "world_state"),
    }
)
_FORK = "This session is a fork, and can open with a copy of its parent's history and compactions."
_STARTS_ELSEWHERE = "The start of this conversation is in another rollout file, which was not read."


class Codex(AgentLog):
    name = "codex"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        replay = Replay()
        updated = None
        for line, record in source.records():
            kind = as_text(record.get("type"))
            if kind in CODEX_HISTORY_TYPES:
                updated = as_time(record.get("timestamp")) or updated
                replay.add(kind, record, line, updated)
                _note_unknown_items(kind, as_dict(record.get("payload")), line, source)
            elif kind not in _BOOKKEEPING:
                source.skip(line, f"has the unknown type {kind[:40]!r}")
        meta = replay.meta
        limits = {"forked_from_id": _FORK, "history_base": _STARTS_ELSEWHERE}
        yield Session(
            id=as_text(meta.get("id")) or Path(source.name).stem,
            format=self.name,
            compactions=replay.compactions(),
            messages=replay.messages(),
            cwd=as_text(meta.get("cwd")) or replay.cwd,
            title=replay.title,
            model=replay.model,
            updated=updated,
            parent=_parent(meta),
            limits=tuple(limit for name, limit in limits.items() if meta.get(name)),
        )

    def places(self, cwd: Path | None) -> Iterable[Path]:
        root = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").expanduser()
        for folder in ("sessions", "archived_sessions"):
            for path in (root / folder).rglob("rollout-*.jsonl*"):
                if _is_current(path) and (cwd is None or names_folder(path, cwd)):
                    yield path


def _note_unknown_items(kind: str, payload: dict[str, Any], line: int, source: Source) -> None:
    if kind == "response_item" and not is_known(payload):
        source.skip(line, _unknown(payload))
    for item in map(as_dict, as_list(payload.get("replacement_history"))):
        if not is_known(item):
            source.warn(f"skipped part of line {line}, which {_unknown(item)}")


def _unknown(item: dict[str, Any]) -> str:
    return f"has the unknown item type {as_text(item.get('type'))[:40]!r}"


def _parent(meta: dict[str, Any]) -> str | None:
    """The session that started a subagent. A fork that the user made is their own session."""
    subagent = as_dict(meta.get("source")).get("subagent")
    spawn = as_dict(as_dict(subagent).get("thread_spawn"))
    parent = spawn.get("parent_thread_id") or meta.get("parent_thread_id") or meta.get("forked_from_id")
    return (as_text(parent) or None) if subagent else None


def _is_current(path: Path) -> bool:
    """A plain file outranks its compressed twin."""
    return path.suffix == ".jsonl" or (path.suffix == ".zst" and not path.with_suffix("").exists())
