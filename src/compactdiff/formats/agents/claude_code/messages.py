"""Turn records into messages."""

from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.formats.agents.claude_code.attachments import read_attachment
from compactdiff.formats.agents.claude_code.threads import Entry
from compactdiff.formats.agents.claude_code.voices import voice_of
from compactdiff.formats.fields import as_count, as_dict, as_dicts, as_text
from compactdiff.formats.providers.anthropic import read_message

SYNTHETIC_MODEL = "<synthetic>"
_PROMPT_TOKEN_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def read_reply(fragments: list[Entry]) -> list[Message]:
    """One reply of the model, which the log has as a record for each content block."""
    first = fragments[0]
    blocks = [block for fragment in fragments for block in _blocks(fragment.message.get("content"))]
    is_synthetic = first.message.get("model") == SYNTHETIC_MODEL
    return [
        replace(
            message, voice="injected" if is_synthetic else "own", time=first.time, line=first.line, raw=None
        )
        for message in read_message({"role": "assistant", "content": blocks})
    ]


def read_input(entry: Entry) -> list[Message]:
    """What any record other than a reply sends to the model."""
    if entry.type == "user":
        return read_user_content(entry.message.get("content"), entry, entry.record)
    if entry.type == "local_command":
        return read_user_content(entry.record.get("content"), entry, {"isMeta": True})
    if entry.type != "attachment":
        return []
    if command := queued_command(entry):
        return read_user_content(command.get("prompt"), entry, command)
    text, voice = read_attachment(entry.record)
    return [Message("user", text, voice=voice, time=entry.time, line=entry.line)] if text else []


def read_user_content(content: Any, entry: Entry, about: dict[str, Any]) -> list[Message]:
    """Messages in the user's role. `about` has the fields that say who wrote them."""
    blocks = _blocks(content)
    messages = read_message({"role": "user", "content": blocks}) if blocks else []
    return [_attributed(message, blocks, entry, about) for message in messages]


def queued_command(entry: Entry) -> dict[str, Any]:
    attachment = as_dict(entry.record.get("attachment"))
    return attachment if attachment.get("type") == "queued_command" else {}


def prompt_tokens(reply: Entry) -> int:
    """The size of the request that got this reply; 0 if it is not logged."""
    usage = as_dict(reply.message.get("usage"))
    return sum(as_count(usage.get(name)) for name in _PROMPT_TOKEN_FIELDS)


def _attributed(
    message: Message, blocks: list[dict[str, Any]], entry: Entry, about: dict[str, Any]
) -> Message:
    voice, typed = message.voice, None
    if message.role != "tool":
        voice, typed = voice_of([as_text(block.get("text")) for block in blocks], about)
    return replace(message, voice=voice, typed=typed, time=entry.time, line=entry.line, raw=None)


def _blocks(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if as_text(content) else as_dicts(content)
