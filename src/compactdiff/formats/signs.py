"""The sign by which each built-in format is known, so that only the reader of the log at hand is loaded."""

import re
from collections.abc import Callable

from compactdiff.formats.fields import Json, as_dict, as_dicts, as_text
from compactdiff.formats.source import Source, open_database, select

CLAUDE_CHAIN_TYPES = frozenset({"user", "assistant", "system", "attachment", "progress"})
CODEX_HISTORY_TYPES = frozenset(
    {"session_meta", "response_item", "compacted", "turn_context", "event_msg", "inter_agent_communication"}
)
DEEPAGENTS_HEADING = r"(?m)^## Summarized at (\d{4}-\d\d-\d\dT\S+)$"
# A log can open with more of these than `Source.head` holds. Each type comes with a field of its own.
_CLAUDE_OPENERS = {"summary": "leafUuid", "file-history-snapshot": "snapshot", "queue-operation": "operation"}
_COPILOT_TYPES = ("session.start", "user.message", "assistant.message", "tool.execution_complete")
_KIMI_TYPES = ("context.append_message", "context.append_loop_event", "turn.prompt")


def is_opencode_export(record: Json) -> bool:
    if "id" not in as_dict(record.get("info")) or not isinstance(record.get("messages"), list):
        return False
    return not record["messages"] or any("parts" in turn for turn in as_dicts(record["messages"]))


def is_gemini_header(record: Json) -> bool:
    return "sessionId" in record and "projectHash" in record


def _opencode(source: Source) -> bool:
    if source.is_database:
        return {"session", "message", "part"} <= source.tables
    if '"info"' not in (opening := source.opening):
        return False
    is_export = '"messages"' in opening and re.match(r'\s*\{\s*"info":\s*\{\s*"id":\s*"ses_', opening)
    return bool(is_export) or any(map(is_opencode_export, source.head))


def _openclaw(source: Source) -> bool:
    if source.is_database:
        return {"transcript_events", "session_windows"} <= source.tables
    return any(map(_pi, source.head)) and any(
        record.get("type") in ("reset", "leaf")
        or as_text(record.get("customType")).startswith(("openclaw", "model-snapshot"))
        or "__openclaw" in as_dict(record.get("message"))
        for record in source.head
    )


def _claude_code(source: Source) -> bool:
    # Qwen Code chains its records in the same way, but its messages have `parts`.
    has_parts = any("parts" in as_dict(record.get("message")) for record in source.head)
    return not has_parts and any(map(_is_claudes, source.head))


def _is_claudes(record: Json) -> bool:
    kind = as_text(record.get("type"))
    if kind in CLAUDE_CHAIN_TYPES:
        # The SDK's stream has `uuid` too, but no chain, and spells `session_id` in snake case.
        return "parentUuid" in record or ("uuid" in record and "sessionId" in record)
    return kind in _CLAUDE_OPENERS and _CLAUDE_OPENERS[kind] in record


def _codex(record: Json) -> bool:
    return as_text(record.get("type")) in CODEX_HISTORY_TYPES and isinstance(record.get("payload"), dict)


def _copilot_cli(record: Json) -> bool:
    has_shape = "parentId" in record and isinstance(record.get("data"), dict)
    return has_shape and record.get("type") in _COPILOT_TYPES


def _deepagents(source: Source) -> bool:
    heading = re.search(DEEPAGENTS_HEADING, opening := source.opening.replace("\r\n", "\n"))
    # One damaged line may come first.
    if heading and "\n" not in opening[: heading.start()].strip():
        return True
    # After worse damage, a run of messages that goes on to the end of the file tells.
    return '\n<message type="' in opening and source.text.rstrip().endswith("</message>")


def _gemini_cli(record: Json) -> bool:
    """The header or, since that may be damaged, a reply."""
    return is_gemini_header(record) or (record.get("type") == "gemini" and {"id", "content"} <= record.keys())


def _hermes(source: Source) -> bool:
    """Its tables have names that any chat program might use."""
    if not {"sessions", "messages"} <= source.tables:
        return False
    with open_database(source) as database:
        columns = {column["name"] for column in select(database, "PRAGMA table_info(sessions)")}
    return {"parent_session_id", "end_reason", "model_config"} <= columns


def _kimi_code(record: Json) -> bool:
    if record.get("type") == "metadata":
        return {"protocol_version", "created_at"} <= record.keys()
    return record.get("type") in _KIMI_TYPES and "time" in record


def _pi(record: Json) -> bool:
    """The header or, since that may be damaged, a reply."""
    if record.get("type") == "session":
        return {"id", "timestamp", "cwd"} <= record.keys()
    return record.get("type") == "message" and "stopReason" in as_dict(record.get("message"))


def _in_head(is_sign: Callable[[Json], bool]) -> Callable[[Source], bool]:
    return lambda source: any(map(is_sign, source.head))


SIGNS: dict[str, Callable[[Source], bool]] = {
    "claude-code": _claude_code,
    "codex": _in_head(_codex),
    "copilot-cli": _in_head(_copilot_cli),
    "deepagents": _deepagents,
    "gemini-cli": _in_head(_gemini_cli),
    "hermes": _hermes,
    "kimi-code": _in_head(_kimi_code),
    "openclaw": _openclaw,
    "opencode": _opencode,
    "pi": _in_head(_pi),
}
PRIORITIES = {
    "opencode": 2,  # An export is one document, which the others would parse whole only to turn it down.
    "openclaw": 1,  # Its files are pi's, with additions.
    "requests": -100,  # Agents' records hold messages too, and their own readers know more.
}
