"""Anthropic Messages."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.formats.fields import as_json, as_text
from compactdiff.formats.providers.base import (
    Json,
    Meaning,
    Origin,
    Piece,
    as_content,
    as_object,
    text_or_attachment,
    without,
)
from compactdiff.formats.providers.turns import TurnProvider


class Anthropic(TurnProvider):
    name = "anthropic"
    # The server joins other neighbours itself, and a summary is easier to find in a turn of its own.
    merged = frozenset({("tool", "tool"), ("system", "system")})

    def meaning(self, block: Json) -> Meaning:
        if block.get("type") == "tool_use":
            arguments = as_json(block.get("input", {}))
            return ToolCall(as_text(block.get("id")), as_text(block.get("name")), arguments)
        return text_or_attachment(block)

    def read_apart(self, block: Json, item: Json) -> Message | None:
        block_type, content = block.get("type"), block.get("content")
        if block_type == "tool_result":
            call_id, status = as_text(block.get("tool_use_id")), block.get("status")
            is_error, pieces = block.get("is_error") is True or status == "failed", self.pieces(content)
            result = self.compose("tool", item, pieces, block=block, call_id=call_id, is_error=is_error)
            return replace(result, running=(call_id,)) if status == "running" else result
        if block_type == "compaction" and as_text(content):  # Without content it failed, and does nothing.
            return self.compose("assistant", item, self.pieces(content), block=block, voice="summary")
        return None

    def read_rest(self, item: Json, pieces: list[Piece]) -> Message:
        if item.get("output_config"):
            pieces = [*pieces, (None, Attachment("other", as_json(item["output_config"])))]
        rest = super().read_rest(item, pieces)
        return replace(rest, voice="injected") if item.get("clear_at") == "next_user_message" else rest

    def call_block(self, call: ToolCall, old: Json) -> Json:
        arguments = as_object(call.arguments, "input")
        return {**old, "type": "tool_use", "id": call.id, "name": call.name, "input": arguments}

    def result_block(self, result: Message, old: Json, call: ToolCall | None) -> Json:
        block = {**without(old, "content"), "type": "tool_result", "tool_use_id": result.call_id or ""}
        if (result.is_error and "status" not in old) or "is_error" in old:
            block["is_error"] = result.is_error
        if content := as_content(self.blocks(result), old.get("content")):
            return {**block, "content": content}
        return {**block, "content": "Error"} if result.is_error else block  # An error may not be empty.

    def content(self, blocks: list[Any], old: Any) -> Any:
        return as_content(blocks, old)


ANTHROPIC = Anthropic()


def read_message(item: Json) -> list[Message]:
    """Each tool result or compaction block of a turn, then the rest of it as one message."""
    return ANTHROPIC.read(item)


def from_last_compaction(messages: Sequence[Message]) -> tuple[Message, ...]:
    """What reaches the model: the server ignores the conversation before a compaction block."""
    start = max((n for n, message in enumerate(messages) if _is_compaction_block(message)), default=0)
    return (*takewhile(lambda message: message.role == "system", messages[:start]), *messages[start:])


def _is_compaction_block(message: Message) -> bool:
    origin = message.raw
    return message.voice == "summary" and isinstance(origin, Origin) and origin.format == ANTHROPIC.name
