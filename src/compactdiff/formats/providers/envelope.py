"""Find the messages, system prompt, tools and state in a request or an agent's state, and their provider."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from compactdiff.context.errors import InputError
from compactdiff.formats.fields import Json, as_dict, as_dicts, as_list, as_text
from compactdiff.formats.providers.base import ROLES, Provider, without
from compactdiff.formats.providers.langchain import LANGCHAIN, is_langchain, is_live
from compactdiff.formats.providers.openai import OPENAI_CHAT, OPENAI_RESPONSES
from compactdiff.formats.providers.turns import ANTHROPIC, BEDROCK, GEMINI

KeyPath = tuple[str, ...]

_MAX_DEPTH = 150
_WRAPPERS = ("request", "request_body", "body", "values", "channel_values")
_SYSTEM_KEYS = {
    "messages": ("system",),
    "contents": ("systemInstruction", "system_instruction"),
    "input": ("instructions",),
    "output": (),
}
"""For each key that holds messages, where the system prompt may stand; the first is for a new one."""
_REQUEST_KEYS = frozenset(
    {"model", "modelId", "anthropic_version", "system", "tools", "toolConfig", "inferenceConfig"}
    | {"max_tokens", "max_completion_tokens", "temperature", "stream"}
)
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


class Envelope(Struct, frozen=True):
    """A value that holds messages, and the keys that lead to them; none for a bare list."""

    value: Any
    path: KeyPath = ()

    @property
    def key(self) -> str | None:
        return self.path[-1] if self.path else None

    @property
    def body(self) -> Json:
        return as_dict(self.get(self.path[:-1]))

    @property
    def system_path(self) -> KeyPath | None:
        """Gemini's SDKs have the system prompt in "config"; its REST API has it beside the contents."""
        keys = _SYSTEM_KEYS[self.key] if self.key else ()
        holders = [("config",), ()] if self.key == "contents" and "config" in self.body else [()]
        paths = [(*self.path[:-1], *holder, key) for holder in holders for key in keys]
        return next((path for path in paths if self.get(path)), paths[0] if paths else None)

    @property
    def tools(self) -> tuple[Any, ...]:
        holders = (self.body, as_dict(self.body.get("config")), as_dict(self.body.get("toolConfig")))
        return tuple(tool for holder in holders for tool in as_list(holder.get("tools")))

    def state(self, *, is_graph: bool) -> Any:
        """What is under "state", or all that stands beside the messages in what is not a request."""
        body = self.body
        is_request = self.key != "messages" or not (is_graph or _REQUEST_KEYS.isdisjoint(body))
        state = body.get("state", None if is_request else without(body, "messages") or None)
        return state and json.loads(json.dumps(state, default=_as_json_value, skipkeys=True))

    def get(self, path: KeyPath) -> Any:
        value = self.value
        for key in path:
            value = as_dict(value).get(key)
        return value


def find_envelope(value: Any, path: KeyPath = ()) -> Envelope | None:
    inner = Envelope(value).get(path)
    if isinstance(inner, list) and not path:
        return Envelope(value)
    body = as_dict(inner)
    for key in _SYSTEM_KEYS:
        is_prompt = isinstance(body.get(key), str) and key in ("input", "contents") and "model" in body
        if isinstance(body.get(key), list) or is_prompt:
            return Envelope(value, (*path, key))
    wrapped = (find_envelope(value, (*path, key)) for key in _WRAPPERS if isinstance(body.get(key), dict))
    return next(filter(None, wrapped), None)


def with_value(holder: Any, path: KeyPath, value: Any) -> Any:
    """A copy of `holder` with `value` at the end of `path`, or without that key for None."""
    if not path:
        return value
    fields = dict(holder) if isinstance(holder, Mapping) else as_dict(to_plain(holder, {}))
    inner = with_value(fields.get(path[0]), path[1:], value)
    return without(fields, path[0]) if inner is None else {**fields, path[0]: inner}


def to_plain(value: Any, originals: dict[int, Any], depth: int = 0) -> Any:
    """Turn SDK objects into dicts, copying only what holds one. `originals` leads back by the copy's id."""
    if depth > _MAX_DEPTH:
        raise InputError("the input is nested too deeply to be a list of messages; check that it has no loop")
    plain = value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if type(inner) not in _SCALARS and (made := to_plain(inner, originals, depth + 1)) is not inner:
                plain = value.copy() if plain is value else plain
                plain[key] = made
    elif isinstance(value, tuple):
        plain = to_plain(list(value), originals, depth + 1)
    elif isinstance(value, Mapping):
        plain = to_plain(dict(value), originals, depth + 1)
    elif hasattr(value, "model_dump") and not is_live(value) and not isinstance(value, type):
        plain = value.model_dump(by_alias=True, exclude_none=True)
    if plain is not value:
        originals[id(plain)] = (value, plain)  # Holding the copy keeps its id from being used again.
    return plain


def _as_json_value(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return value.content if is_live(value) else str(value)


# Tell which provider a list of messages is for.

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
