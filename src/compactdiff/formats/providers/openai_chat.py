"""OpenAI Chat Completions, and the servers that copy it."""

from collections.abc import Iterable, Sequence
from typing import Any

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.formats.fields import as_dict, as_dicts, as_json, as_text
from compactdiff.formats.providers.base import (
    Json,
    Meaning,
    Piece,
    Provider,
    as_content,
    as_object,
    is_unchanged,
    role_of,
    text_or_attachment,
    without,
)

_ATTACHED = {
    "audio": Attachment("audio"),
    "images": Attachment("image"),
    "refusal": Attachment("other", "refusal"),
    **{
        key: Attachment("reasoning", key)
        for key in ("reasoning_content", "reasoning", "reasoning_details", "thinking", "thinking_blocks")
    },
}
"""What servers put beside the content. The piece of such a field is (key, value), not a block."""


class OpenAIChat(Provider):
    name = "openai-chat"

    def read(self, item: Any) -> list[Message]:
        if not isinstance(item, dict):
            return []
        role = role_of(item.get("role"))
        pieces = self.pieces(item.get("content"))
        if len(item) > 2 or not pieces:
            pieces += _pieces_beside_content(item)
        call_id = as_text(item.get("tool_call_id") or item.get("name")) if role == "tool" else None
        return [self.compose(role, item, pieces, call_id=call_id)]

    def meaning(self, block: Json) -> Meaning:
        return text_or_attachment(block)

    def call_block(self, call: ToolCall, old: Json) -> Json:
        if "custom" in old:
            return {**old, "custom": as_dict(old["custom"]) | {"name": call.name, "input": call.arguments}}
        function = as_dict(old.get("function"))
        takes_object = isinstance(function.get("arguments"), dict)
        arguments = as_object(call.arguments, "input") if takes_object else call.arguments
        function = function | {"name": call.name, "arguments": arguments}
        return {**(old or {"id": call.id, "type": "function"}), "function": function}

    def write(self, messages: Sequence[Message], read: Sequence[Message]) -> list[Any]:
        # DeepSeek, while thinking, rejects an assistant message without this field.
        needs_reasoning = any(
            origin and "reasoning_content" in origin.item for origin in map(self.origin, read)
        )
        items = []
        for message in messages:
            origin, item = self.origin(message), self.write_one(message)
            if needs_reasoning and not origin and message.role == "assistant":
                item["reasoning_content"] = ""
            if (
                item.get("content")
                or message.calls
                or message.role == "tool"
                or (origin and item is origin.item)
            ):
                items.append(item)
        return items

    def write_one(self, message: Message) -> Json:
        origin = self.origin(message)
        old: Json = origin.item if origin else {}
        if origin and is_unchanged(message):
            return old
        item = without(old, *filter(old.get, (*_ATTACHED, "tool_calls", "function_call")))
        item = item if origin else {"role": message.role}
        blocks: list[Json] = []
        calls: list[Json] = []
        for block, meaning in self.rewrite(message):
            if isinstance(block, tuple):
                item[block[0]] = block[1]
            else:
                (calls if isinstance(meaning, ToolCall) else blocks).append(block)
        stays_null = calls and not blocks and old.get("content") != ""
        item["content"] = None if stays_null else as_content(blocks, old.get("content"))
        if calls and old.get("function_call"):
            item["function_call"] = calls[0]["function"]
        elif calls:
            item["tool_calls"] = calls
        if message.role == "tool" and not origin:
            item["tool_call_id"] = message.call_id or ""
        return item


OPENAI_CHAT = OpenAIChat()


def read_message(item: Json) -> list[Message]:
    """One message for the item."""
    return OPENAI_CHAT.read(item)


def write_messages(messages: Iterable[Message]) -> list[Json]:
    """One item for each message, whatever its origin. Other formats' attachments become placeholders."""
    return [OPENAI_CHAT.write_one(message) for message in messages]


def _pieces_beside_content(item: Json) -> list[Piece]:
    calls = as_dicts(item.get("tool_calls"))
    if function := as_dict(item.get("function_call")):
        calls = [{"function": function}]
    pieces: list[Piece] = [(call, _read_call(call)) for call in calls]
    if not _ATTACHED.keys().isdisjoint(item):
        pieces += [((key, item[key]), attached) for key, attached in _ATTACHED.items() if item.get(key)]
    return pieces


def _read_call(block: Json) -> ToolCall:
    """A call without an id, as in the older function calling, goes by its name."""
    fields = as_dict(block.get("function") or block.get("custom"))
    name = as_text(fields.get("name"))
    arguments = fields.get("arguments", fields.get("input"))
    return ToolCall(as_text(block.get("id")) or name, name, "" if arguments is None else as_json(arguments))
