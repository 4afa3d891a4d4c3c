"""Turn the items of a rollout into messages, each with its voice."""

import re
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message, Voice
from compactdiff.formats.fields import as_dict, as_dicts, as_list, as_text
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
