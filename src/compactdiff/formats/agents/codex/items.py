"""A rollout's items as messages, and the history that Codex puts in place of the old one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message, Voice
from compactdiff.formats.fields import as_count, as_dict, as_dicts, as_list, as_text
from compactdiff.formats.providers.openai_responses import is_readable, read_item
from compactdiff.formats.records import leading_object

_SILENT_ITEMS = frozenset(
    {"additional_tools", "compaction_trigger", "configuration_update", "ghost_snapshot", "other"}
)

_SUMMARY_OPENING = "Another language model started to solve this problem"
_RELOADED = ("# AGENTS.md instructions", "<user_instructions>")
_INJECTED = re.compile(
    r"<(?:environment_context|turn_aborted|subagent_notification|user_shell_command|user_action|skill"
    r"|hook_prompt|goal_context|codex_internal_context|recommended_plugins|/?image)[ >]"
    r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec|Your account was flagged)"
)
# Editors and the desktop app put open files and selections ahead of this heading.
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)


def read_messages(item: dict[str, Any], line: int, time: str | None) -> list[Message]:
    if item.get("type") == "agent_message":
        return [from_other_agent(item, line, time)]
    if item.get("type") == "context_compaction":  # An encrypted summary, or else only a marker.
        item = item | {"type": "compaction" if item.get("encrypted_content") else "other"}
    messages = []
    for message in read_item(item):
        voice, typed = message.voice, None
        if message.role == "user" and voice == "own":
            voice, typed = _user_voice(item)
        elif message.role == "system":
            voice = "injected"
        messages.append(replace(message, voice=voice, typed=typed, time=time, line=line, raw=None))
    return messages


def is_known(item: dict[str, Any]) -> bool:
    kind = as_text(item.get("type"))
    return kind in ("agent_message", "context_compaction") or kind in _SILENT_ITEMS or is_readable(item)


def from_other_agent(item: dict[str, Any], line: int, time: str | None) -> Message:
    return Message("user", "\n".join(_texts(item)), voice="injected", time=time, line=line)


def with_answers(result: Message) -> Message:
    """The result of the tool by which the model asks the user questions."""
    answers = as_dict(leading_object(result.text)[0].get("answers"))
    words = (as_text(word) for answer in answers.values() for word in as_list(as_dict(answer).get("answers")))
    return replace(result, typed="\n".join(word.removeprefix("user_note: ") for word in words) or None)


def content_kinds(item: dict[str, Any]) -> list[Any]:
    """Recent versions say what each part of a message is, such as "user.text"."""
    return as_list(as_dict(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))


def _user_voice(item: dict[str, Any]) -> tuple[Voice, str | None]:
    texts = _texts(item)
    kinds = content_kinds(item) if len(content_kinds(item)) == len(texts) else [""] * len(texts)
    voices = [_part_voice(text, as_text(kind)) for text, kind in zip(texts, kinds, strict=True)]
    if voices and "own" not in voices:
        return next((voice for voice in voices if voice != "injected"), "injected"), None
    typed = [_request(text) for text, voice in zip(texts, voices, strict=True) if voice == "own"]
    return "own", None if typed == texts else "\n".join(filter(None, typed))


def _part_voice(text: str, kind: str) -> Voice:
    opening = text.lstrip()
    if kind == "compaction.summary" or opening.startswith(_SUMMARY_OPENING):
        return "summary"
    if opening.startswith(_RELOADED):
        return "reloaded"
    is_from_program = kind not in ("", "unknown") and not kind.startswith("user.")
    return "injected" if is_from_program or _INJECTED.match(opening) else "own"


def _request(text: str) -> str:
    *context, request = _REQUEST_HEADING.split(text)
    return request.strip() if context else text


def _texts(item: dict[str, Any]) -> list[str]:
    content = item.get("content")
    return (
        [content] if isinstance(content, str) else [as_text(part.get("text")) for part in as_dicts(content)]
    )


# The history that Codex puts in place of the old one, and how it cuts text short.

_BYTES_A_TOKEN = 4  # Codex's own estimate.
_KEPT_USER_BYTES = 20_000 * _BYTES_A_TOKEN
_RESULT_ALLOWANCE = 1.2  # Codex allows a result this much of its limit, for the framing.
_MARKER_BYTES = 100


def new_history(
    payload: dict[str, Any], before: Sequence[Message], line: int, time: str | None
) -> list[Message]:
    """The history after a `compacted` record. What it kept is given as the objects in `before`."""
    summary = as_text(payload.get("message"))
    if not isinstance(payload.get("replacement_history"), list):
        history = [message for message in before if message.voice == "reloaded" and message.role == "user"]
        history += _recent_user_messages(before)
        return (
            [*history, Message("user", summary, voice="summary", time=time, line=line)]
            if summary
            else history
        )
    items = as_dicts(payload["replacement_history"])
    history = [
        _in_new_history(message, summary) for item in items for message in read_messages(item, line, time)
    ]
    return _with_originals(history, before)


def result_limit(policy: Any) -> int:
    """The bytes of a tool result that a `truncation_policy` lets through; 0 if there is none."""
    unit = _BYTES_A_TOKEN if as_dict(policy).get("mode") == "tokens" else 1
    return int(min(as_count(as_dict(policy).get("limit")), 2**40) * unit * _RESULT_ALLOWANCE)


def cut_to(message: Message, limit: int) -> Message:
    """Cut the middle out of a message over `limit` bytes, unless it was cut to that already."""
    encoded = _encoded(message.text)
    if len(encoded) <= limit + _MARKER_BYTES:
        return message
    start, end = encoded[: limit // 2], encoded[len(encoded) - limit // 2 :]
    marker = f"…{(len(encoded) - limit) // _BYTES_A_TOKEN} tokens truncated…"
    text = start.decode(errors="ignore") + marker + end.decode(errors="ignore")
    return replace(message, text=text, typed=None if message.typed is None else "")


def _in_new_history(message: Message, summary: str) -> Message:
    if summary and message.text == summary:
        return replace(message, voice="summary", typed=None)
    return replace(message, voice="reloaded") if message.role == "system" else message


def _with_originals(history: list[Message], before: Sequence[Message]) -> list[Message]:
    """Match from the end, as the newest of several equal messages are the ones kept."""
    originals = defaultdict(list)
    for message in before:
        if message.text and not message.calls:
            originals[message.role, message.text, message.call_id].append(message)
    matched = []
    for message in reversed(history):
        equals = originals.get((message.role, message.text, message.call_id))
        matched.append(equals.pop() if equals and message.voice != "summary" else message)
    return matched[::-1]


def _recent_user_messages(before: Sequence[Message]) -> list[Message]:
    kept, room = [], _KEPT_USER_BYTES
    for message in reversed(before):
        if message.role == "user" and message.voice == "own" and room > 0:
            kept.append(cut_to(message, room))
            room -= len(_encoded(message.text))
    return kept[::-1]


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
