"""Amazon Bedrock Converse."""

from collections.abc import Sequence
from typing import Any, get_args

from compactdiff.context.message import Attachment, Message, Role, ToolCall
from compactdiff.formats.fields import as_dict, as_dicts, as_json, as_text
from compactdiff.formats.providers.base import Json, Meaning, as_object, is_cache_point, media_kind, without
from compactdiff.formats.providers.turns import TurnProvider


class Bedrock(TurnProvider):
    name = "bedrock"
    merged = frozenset({("tool", "user"), *((role, role) for role in get_args(Role))})

    def meaning(self, block: Json) -> Meaning:
        if isinstance(text := block.get("text"), str):
            return text
        if "json" in block:
            return as_json(block["json"])
        if is_cache_point(block):
            return None
        if guarded := as_dict(as_dict(block.get("guardContent")).get("text")):
            return as_text(guarded.get("text"))
        if cited := as_dicts(as_dict(block.get("citationsContent")).get("content")):
            return "".join(as_text(part.get("text")) for part in cited)
        if (call := as_dict(block.get("toolUse"))) and call.get("type") != "server_tool_use":
            arguments = as_json(call.get("input", {}))
            return ToolCall(as_text(call.get("toolUseId")), as_text(call.get("name")), arguments)
        key = str(next(iter(block), ""))
        if key in ("image", "document", "audio", "video"):
            media = as_dict(block[key])
            return Attachment(media_kind(key), as_text(media.get("name") or media.get("format")))
        return Attachment("reasoning" if key == "reasoningContent" else "other", key)

    def read_apart(self, block: Json, item: Json) -> Message | None:
        result = as_dict(block.get("toolResult"))
        if not result or item.get("role") == "assistant":  # There it is a server tool's.
            return None
        call_id, is_error = as_text(result.get("toolUseId")), result.get("status") == "error"
        pieces = self.pieces(result.get("content"))
        return self.compose("tool", item, pieces, block=block, call_id=call_id, is_error=is_error)

    def write_system(self, messages: Sequence[Message], old: Any) -> Any:
        return super().write_system(messages, [])

    def text_block(self, text: str, old: Json) -> Json:
        if guarded := as_dict(as_dict(old.get("guardContent")).get("text")):
            return {"guardContent": {"text": {**guarded, "text": text}}}
        return {**without(old, "json", "citationsContent"), "text": text}

    def call_block(self, call: ToolCall, old: Json) -> Json:
        fields = {"toolUseId": call.id, "name": call.name, "input": as_object(call.arguments, "input")}
        return {**old, "toolUse": as_dict(old.get("toolUse")) | fields}

    def result_block(self, result: Message, old: Json, call: ToolCall | None) -> Json:
        fields = as_dict(old.get("toolResult")) | {
            "toolUseId": result.call_id,
            "content": self.blocks(result),
        }
        if result.is_error or "status" in fields:
            fields["status"] = "error" if result.is_error else "success"
        return {**old, "toolResult": fields}


BEDROCK = Bedrock()
