"""Turn one row of Hermes's `messages` table into what is sent for it, and tell whose words it holds."""

import re
from collections.abc import Hashable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.formats.database import parse_column
from compactdiff.formats.fields import as_text, as_time
from compactdiff.formats.providers.openai_chat import read_message
from compactdiff.formats.records import leading_object

_SENT_ROLES = ("user", "assistant", "tool")
ROLES = (*_SENT_ROLES, "system", "session_meta")

_STRUCTURED = "\0json:"
_SUMMARY_STARTS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")
_SUMMARY_END = "--- END OF CONTEXT SUMMARY"
_MERGED_START, _MERGED_END = "[PRIOR CONTEXT", "[END OF PRIOR CONTEXT"
_SCRIPTED = (
    "[System: ",
    "[IMPORTANT: ",
    "[ASYNC DELEGATION ",
    "[Content of ",  # An uploaded file. Nothing marks where it ends.
    "[Your active task list was preserved",
    "Continue from the compressed conversation context above.",
)
_NOTES = ("[System note: ", "[Note: model was just switched")
_QUOTING_NOTES = ("[Replying to", "[The user sent an image")
_INLINED = ("\n\n--- Context Warnings ---", "\n\n--- Attached Context ---", "\n\n[Runtime note:")
_SKILL, _SKILL_END = "[IMPORTANT: The user has invoked the ", "\n[Skill directory: "
_BESIDE_SKILL = "The user has provided the following instruction alongside the skill invocation: "
_STEER = re.compile(r"\s*\[OUT-OF-BAND USER MESSAGE[^\]]*\](.*?)\[/OUT-OF-BAND USER MESSAGE\]", re.DOTALL)
_UNTRUSTED_START, _UNTRUSTED_END = "<untrusted_tool_result", "</untrusted_tool_result>"


class Row(Struct):
    messages: list[Message]
    """Two where a summary shares its row with a kept message; none for bookkeeping."""
    key: Hashable
    """What a row has in common with its copy, in which tool arguments and results may be cut."""
    summary: str
    timestamp: float
    is_archived: bool
    is_undone: bool


def read_row(stored: dict[str, Any]) -> Row:
    role, content = stored.get("role"), stored.get("content")
    if as_text(content).startswith(_STRUCTURED):
        content = parse_column(as_text(content).removeprefix(_STRUCTURED))
    item = stored | {"content": content, "tool_calls": parse_column(stored.get("tool_calls"))}
    time = stored.get("timestamp")
    message = replace(read_message(item)[0], time=as_time(time), raw=None)
    messages = _split(message, stored) if role in _SENT_ROLES else []
    is_inactive = stored.get("active") == 0
    return Row(
        messages,
        key=(role, message.call_id or message.text.strip(), tuple(call.id for call in message.calls)),
        summary=next((message.text for message in messages if message.voice == "summary"), ""),
        timestamp=time if isinstance(time, int | float) else 0,
        is_archived=is_inactive and bool(stored.get("compacted")),
        is_undone=is_inactive and not stored.get("compacted"),
    )


def _split(message: Message, stored: dict[str, Any]) -> list[Message]:
    text, kept = message.text.lstrip(), ""
    is_merged = text.startswith(_MERGED_START) and _MERGED_END in text
    if message.role == "tool" or not (is_merged or text.startswith(_SUMMARY_STARTS)):
        return [_with_voice(message, stored)]
    if is_merged:
        kept, _, text = text.partition("]")[2].partition(_MERGED_END)
        text = text.partition("]")[2].lstrip()
    # A second end marker is quoted, on one side or the other, and then nothing tells where the summary ends.
    trailing = text.partition(_SUMMARY_END)[2].partition("\n")[2] if text.count(_SUMMARY_END) == 1 else ""
    text = text.removesuffix(f"\n{trailing}")
    summary = Message(message.role, text, voice="summary", time=message.time)
    own = _with_voice(replace(message, text=f"{kept.strip()}\n\n{trailing.strip()}".strip()), {})
    if not (own.text or own.calls or own.attachments):
        return [summary]
    # Results must follow their calls directly.
    return [own, summary] if kept and not own.calls else [summary, own]


def _with_voice(message: Message, stored: dict[str, Any]) -> Message:
    sent = as_text(stored.get("api_content")) or message.text
    if message.role == "tool":
        return replace(message, text=sent, typed=_typed_in_result(message.text, stored.get("tool_name")))
    if message.role == "assistant":
        return replace(message, text=sent)
    typed = _typed(message.text)
    if message.text and not typed:
        return replace(message, text=sent, voice="injected")
    return replace(message, text=sent, typed=None if typed == sent else typed)


def _typed(text: str) -> str:
    start = 0
    while text.startswith(_NOTES, start):
        end = text.find("]\n\n", start)
        start = len(text) if end < 0 else end + len("]\n\n")
    text = text[start:]
    if text.startswith(_QUOTING_NOTES):  # What they quote can hold the note's ending, too.
        notes, _, text = text.rpartition("]\n\n")
        text = "" if not notes or any(marker in notes for marker in _INLINED) else text
    for marker in _INLINED:
        text = text.partition(marker)[0]
    if text.startswith(_SKILL):
        return text.rpartition(_SKILL_END)[2].partition(_BESIDE_SKILL)[2]
    return "" if text.startswith(_SCRIPTED) else text


def _typed_in_result(text: str, tool: Any) -> str | None:
    """An answer to the model's question, and what was typed mid-turn, which Hermes appends to a result.

    That counts only where it follows the certain end of the tool's output: JSON, or Hermes's own wrapper.
    """
    if tool != "clarify" and "[OUT-OF-BAND" not in text:
        return None
    output, rest = leading_object(text)
    if text.startswith(_UNTRUSTED_START) and text.count(_UNTRUSTED_END) == 1:
        rest = text.partition(_UNTRUSTED_END)[2]
    words = [as_text(output.get("user_response"))] if tool == "clarify" else []
    position = 0
    while rest != text and (steer := _STEER.match(rest, position)):
        words.append(steer[1].strip())
        position = steer.end()
    return "\n".join(filter(None, words)) or None
