"""Tell which provider a list of messages is for."""

from collections.abc import Iterator, Sequence
from typing import Any

from compactdiff.formats.fields import Json, as_dict, as_dicts, as_text
from compactdiff.formats.providers.base import ROLES, Provider
from compactdiff.formats.providers.langchain import LANGCHAIN, is_langchain
from compactdiff.formats.providers.openai import OPENAI_CHAT, OPENAI_RESPONSES
from compactdiff.formats.providers.turns import ANTHROPIC, BEDROCK, GEMINI

# Lists can show signs of two formats, as when a proxy puts Claude's thinking in OpenAI messages.
_STRONGEST_FIRST = (LANGCHAIN, OPENAI_RESPONSES, GEMINI, OPENAI_CHAT, BEDROCK, ANTHROPIC)
_RESPONSES_ITEMS = ("reasoning", "compaction", "compaction_trigger", "item_reference")
_RESPONSES_ENDINGS = ("_call", "_call_output", "_search_output")
_BLOCK_TYPES: dict[str, Provider] = {
    **dict.fromkeys(("input_text", "output_text", "input_image", "input_file"), OPENAI_RESPONSES),
    **dict.fromkeys(("image_url", "input_audio"), OPENAI_CHAT),
    **dict.fromkeys(("tool_use", "tool_result", "server_tool_use", "image", "document"), ANTHROPIC),
    **dict.fromkeys(("thinking", "redacted_thinking", "compaction", "search_result"), ANTHROPIC),
    **dict.fromkeys(("mcp_tool_use", "container_upload", "tool_addition", "tool_removal"), ANTHROPIC),
}
_CONTENT_KEYS = ("content", "parts", "tool_calls", "function_call", "output_config")
_BEDROCK_KEYS = ("modelId", "toolConfig", "inferenceConfig")


def is_message(item: Any) -> bool:
    """Whether the item is a message, or a Responses item, in any format."""
    fields = as_dict(item)
    if "role" in fields:
        has_content = any(key in fields for key in _CONTENT_KEYS) or fields.get("type") == "additional_tools"
        return has_content and isinstance(fields["role"], str)
    return isinstance(fields.get("parts"), list) or is_langchain(item) or _is_responses_item(fields)


def detect(items: Sequence[Any], body: Json) -> Provider:
    """Plain user and assistant turns suit several formats. The rest of the body decides, or else Chat."""
    signs = {sign for item in items for sign in _signs(item)}
    if provider := next((provider for provider in _STRONGEST_FIRST if provider in signs), None):
        return provider
    if any(key in body for key in _BEDROCK_KEYS):
        return BEDROCK
    has_schema = any("input_schema" in tool for tool in as_dicts(body.get("tools")))
    return ANTHROPIC if "system" in body or "anthropic_version" in body or has_schema else OPENAI_CHAT


def _signs(item: Any) -> Iterator[Provider]:
    if not isinstance(item, dict) or "role" not in item or item.get("type") in ("chat", "additional_tools"):
        if is_langchain(item):
            yield LANGCHAIN
        elif isinstance(item, dict):
            yield GEMINI if "parts" in item else OPENAI_RESPONSES
    elif "parts" in item and "content" not in item:
        yield GEMINI
    elif ROLES.get(as_text(item["role"])) == "tool" or "tool_calls" in item or "function_call" in item:
        yield OPENAI_CHAT
    elif "output_config" in item or "clear_at" in item:
        yield ANTHROPIC
    else:
        for block in as_dicts(item.get("content")):
            if "type" not in block:
                yield BEDROCK
            elif provider := _BLOCK_TYPES.get(as_text(block["type"])):
                yield provider


def _is_responses_item(item: Json) -> bool:
    item_type = as_text(item.get("type"))
    if item_type in _RESPONSES_ITEMS:
        return item_type == "compaction_trigger" or any(key in item for key in ("id", "encrypted_content"))
    return item_type.endswith(_RESPONSES_ENDINGS) and ("call_id" in item or "id" in item)
