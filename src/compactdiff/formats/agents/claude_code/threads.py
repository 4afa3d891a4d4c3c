"""Sort a log's records into the main conversation and those of subagents."""

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.formats.fields import Json, as_dict, as_dicts, as_list, as_text, as_time
from compactdiff.formats.signs import CLAUDE_CHAIN_TYPES
from compactdiff.formats.source import Source

# The most deliberate title comes first.
_TITLE_FIELDS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}
_BOOKKEEPING = frozenset(
    {
        *("agent-color", "agent-name", "agent-setting", "api-request", "api-request-blob"),
        *("api-request-route", "api-request-shape"),
        *("artifact-autoreact-ledger", "artifact-comment-monitor", "atis-latch"),
        *("attribution-snapshot", "bridge-session", "continued-in", "cost-state", "data-flow-incomplete"),
        *("data-flow-records", "derived-from", "ended-by-model", "file-history-delta"),
        *("file-history-snapshot", "fork-context-ref", "frame-link", "history-suppression", "last-prompt"),
        *("memory-mode", "mode", "permission-mode", "pr-link", "relocated", "result", "session-owner"),
        *("speculation-accept", "started", "tag", "task-summary", "tools-used", "worktree-state"),
    }
)


class Entry(Struct, frozen=True, eq=False):
    """A record of a conversation."""

    line: int
    type: str
    """For a system record, its subtype."""
    uuid: str
    parent: str
    time: str | None
    record: Json
    message: Json

    @property
    def kept_uuids(self) -> list[str]:
        """The records that a compaction lists as kept, in order."""
        listed = as_dict(as_dict(self.record.get("compactMetadata")).get("preservedMessages"))
        return [uuid for uuid in as_list(listed.get("uuids")) if isinstance(uuid, str)]

    @property
    def kept_range(self) -> tuple[str, str]:
        """The first and the last record that a compaction kept, where it gives a range."""
        segment = as_dict(as_dict(self.record.get("compactMetadata")).get("preservedSegment"))
        return as_text(segment.get("headUuid")), as_text(segment.get("tailUuid"))


class Log:
    def __init__(self, source: Source) -> None:
        self.threads: dict[str, list[Entry]] = {"": []}
        """By agent: the main conversation's records under "", then the subagents'."""
        self.session_id = ""
        self.replaced_results: dict[str, str] = {}
        """What was sent in place of an oversized tool result, by the id of its call."""
        self._agents: dict[str, str] = {}
        self._compacting: str | None = None
        """The agent whose boundary was the last record: the two are written together."""
        self._seen: set[tuple[str, str, str, str | None]] = set()
        self._last_copies: dict[str, str] = {}
        """For each agent, the record just written again. What hangs from it goes on from the latest one."""
        titles: dict[str, str] = {}
        for line, record in source.records():
            kind = as_text(record.get("type"))
            self.session_id = as_text(record.get("sessionId")) or self.session_id
            if kind in CLAUDE_CHAIN_TYPES or kind == "queue-operation":
                self._add(line, kind, record)
            elif kind in _TITLE_FIELDS:
                titles[kind] = as_text(record.get(_TITLE_FIELDS[kind]))
            elif kind == "content-replacement":
                for item in as_dicts(record.get("replacements")):
                    if isinstance(item.get("toolUseId"), str) and isinstance(item.get("replacement"), str):
                        self.replaced_results[item["toolUseId"]] = item["replacement"]
            else:
                if kind not in _BOOKKEEPING:
                    source.skip(line, f"has the unknown type {kind[:40]!r}")
                if "parentUuid" in record:
                    self._add(line, "unknown", record)
        self.title = next(filter(None, map(titles.get, _TITLE_FIELDS)), None)
        self.threads = {agent: _causes_first(entries) for agent, entries in self.threads.items()}

    def _add(self, line: int, kind: str, record: Json) -> None:
        """Give a record to its agent, unless it is history that was written twice."""
        if kind == "system":
            kind = as_text(record.get("subtype"))
        uuid, parent = as_text(record.get("uuid")), as_text(record.get("parentUuid"))
        time = as_time(record.get("timestamp"))
        if kind == "progress":
            record["data"] = as_dict(record.get("data")).get("type")  # The rest can be most of the file.
        entry = Entry(line, kind, uuid, parent, time, record, as_dict(record.get("message")))
        agent = self._agent(entry) if record.get("isSidechain") is True else ""
        if self._compacting is not None and record.get("isCompactSummary") is True:
            agent = self._compacting
        self._compacting = agent if kind == "compact_boundary" else None
        # The id alone will not do: redaction gives different records the same one.
        identity = (agent, uuid, kind, time)
        if uuid and identity in self._seen:
            self._last_copies[agent] = uuid
            return
        self._seen.add(identity)
        entries = self.threads.setdefault(agent, [])
        if copy := self._last_copies.get(agent):
            if record.get("logicalParentUuid") == copy:
                record["logicalParentUuid"] = None
            if parent == copy:
                entry = replace(entry, parent=next(e.uuid for e in reversed(entries) if e.uuid))
            if kind in ("assistant", "compact_boundary"):  # From here on, going back to it is a rewind.
                del self._last_copies[agent]
        entries.append(entry)

    def _agent(self, entry: Entry) -> str:
        """Old logs do not name subagents, so the first record of each stands for it."""
        parent = entry.parent or as_text(entry.record.get("logicalParentUuid"))
        agent = as_text(entry.record.get("agentId")) or self._agents.get(parent) or entry.uuid or "unnamed"
        self._agents[entry.uuid] = agent
        return agent


def _causes_first(entries: list[Entry]) -> list[Entry]:
    """File order, except that a record comes after its parent, and a compaction after what it kept.

    Each entry moves at most once, so that a cycle of parents ends.
    """
    by_uuid = {entry.uuid: entry for entry in reversed(entries) if entry.uuid}
    ordered: dict[Entry, None] = {}
    for entry in entries:
        if entry in ordered:
            continue
        if entry.type == "compact_boundary":
            ordered.update(dict.fromkeys(_kept_entries(entry, by_uuid, ordered)))
        ordered.update(dict.fromkeys(reversed(_unplaced_ancestry(entry, by_uuid, ordered))))
    return list(ordered)


def _kept_entries(boundary: Entry, by_uuid: dict[str, Entry], placed: dict[Entry, None]) -> list[Entry]:
    head, tail = boundary.kept_range
    if uuids := boundary.kept_uuids:
        kept = [by_uuid[uuid] for uuid in uuids if uuid in by_uuid]
    elif tail in by_uuid:
        kept = _unplaced_ancestry(by_uuid[tail], by_uuid, placed, oldest=head)[::-1]
    else:
        kept = []
    return [entry for entry in kept if entry is not boundary and not entry.record.get("isCompactSummary")]


def _unplaced_ancestry(
    entry: Entry, by_uuid: dict[str, Entry], placed: dict[Entry, None], oldest: str | None = None
) -> list[Entry]:
    """The entry and its ancestors, newest first, up to one that has its place already."""
    ancestry = {entry: None}
    while entry.uuid != oldest and (parent := by_uuid.get(entry.parent)):
        if parent in placed or parent in ancestry:
            break
        ancestry[entry := parent] = None
    return list(ancestry)
