"""OpenAI's two formats: Chat Completions, which many servers copy, and Responses."""

from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.context.validity import broken_pairs
from compactdiff.formats.fields import Json, as_call, as_dict, as_dicts, as_json, as_text
from compactdiff.formats.providers.base import (
    Meaning,
    Origin,
    Piece,
    Provider,
    as_content,
    as_object,
    is_unchanged,
    role_of,
    with_ties,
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
        needs_reasoning = any("reasoning_content" in m.raw.item for m in read if self.origin(m))
        items = []
        for message in messages:
            origin, item = self.origin(message), self.write_one(message)
            if needs_reasoning and not origin and message.role == "assistant":
                item["reasoning_content"] = ""
            is_as_read = origin and item is origin.item
            if is_as_read or item.get("content") or message.calls or message.role == "tool":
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
        if calls and as_dict(old.get("function_call")):
            item["function_call"] = calls[0]["function"]
        elif calls:
            item["tool_calls"] = calls
        if message.role == "tool" and not origin:
            item["tool_call_id"] = message.call_id or ""
        return item


OPENAI_CHAT = OpenAIChat()


def write_messages(messages: Iterable[Message]) -> list[Json]:
    """One item for each message, whatever its origin. Other formats' attachments become placeholders."""
    return [OPENAI_CHAT.write_one(message) for message in messages]


def _pieces_beside_content(item: Json) -> list[Piece]:
    calls = as_dicts(item.get("tool_calls"))
    if function := as_dict(item.get("function_call")):
        calls = [{"function": function}]
    pieces: list[Piece] = [(call, _chat_call(call)) for call in calls]
    if not _ATTACHED.keys().isdisjoint(item):
        pieces += [((key, item[key]), attached) for key, attached in _ATTACHED.items() if item.get(key)]
    return pieces


def _chat_call(block: Json) -> ToolCall:
    """A call without an id, as in the older function calling, goes by its name."""
    fields = as_dict(block.get("function") or block.get("custom"))
    name = as_text(fields.get("name"))
    arguments = fields.get("arguments", fields.get("input"))
    return ToolCall(as_text(block.get("id")) or name, name, "" if arguments is None else as_json(arguments))


# Responses items.

_ARGUMENT_KEYS = ("arguments", "input", "action", "actions", "operation")
_COMPACTIONS = ("compaction", "compaction_summary")
_FROM_CLIENT = ("compaction_trigger", "mcp_approval_response")
_SETTINGS = ("additional_tools", "configuration_update")
"""They hold from there on, as a system message does."""
_FROM_SERVER = ("program_output", "multi_agent_call", "multi_agent_call_output")
_TAKES_TEXT = ("function_call_output", "custom_tool_call_output", "shell_call_output")


class OpenAIResponses(Provider):
    """The model's items in a row are one message, so that reasoning stays with the items it led to."""

    name = "openai-responses"

    def read(self, item: Any) -> list[Message]:
        if not isinstance(item, dict):
            return []
        item_type = _type_of(item)
        if _is_from_model(item):
            return [self._read_step([item])]
        if item_type == "message":
            return [self.compose(role_of(item.get("role")), item, self.pieces(item.get("content")))]
        if item_type in _COMPACTIONS:
            return [self.compose("user", item, [(item, Attachment("encrypted", "summary"))], voice="summary")]
        if item_type.endswith("_output"):
            return [self._read_output(item)]
        role = "system" if item_type in _SETTINGS else role_of(item.get("role"))
        return [self.compose(role, item, [(item, Attachment("other", item_type))])]

    def read_all(self, items: Sequence[Any]) -> list[Message]:
        messages: list[Message] = []
        for from_model, run in groupby(items, _is_from_model):
            step = list(run)
            messages += [self._read_step(step)] if from_model else chain(*map(self.read, step))
        return _with_running_calls(with_ties(messages))

    def text_block(self, text: str, old: Json) -> Json:
        if "role" not in old:
            return {"type": "input_text", **old, "text": text}
        if isinstance(old.get("content"), list):  # The annotations point into the old text.
            return {**old, "content": [{"type": "output_text", "text": text, "annotations": []}]}
        return {**old, "content": text}

    def call_block(self, call: ToolCall, old: Json) -> Json:
        old = old or {"type": "function_call", "call_id": call.id, "name": call.name}
        key = _argument_key(old)
        is_text = key in ("arguments", "input")
        return {**old, key: call.arguments if is_text else as_object(call.arguments, key)}

    def write(self, messages: Sequence[Message], read: Sequence[Message]) -> list[Any]:
        call_types: dict[str | None, str] = {}
        items: list[Json] = []
        for message in messages:
            origin = self.origin(message)
            if message.role == "assistant":
                step = origin.item if origin and is_unchanged(message) else self._write_step(message)
                call_types.update((as_text(item.get("call_id")), _type_of(item)) for item in step)
                items += step
            elif origin and isinstance(origin.item, dict) and is_unchanged(message):
                items.append(origin.item)
            elif message.call_id is not None or (origin and "output" in as_dict(origin.item)):
                items.append(self._write_output(message, call_types.get(message.call_id, "function_call")))
            else:
                items += self._write_input(message, as_dict(origin.item) if origin else {})
        return items

    def _read_step(self, items: list[Json]) -> Message:
        return self.compose("assistant", items, [(item, self._step_meaning(item)) for item in items])

    def _step_meaning(self, item: Json) -> Meaning:
        item_type = _type_of(item)
        if item_type == "message":
            refusals = "".join(as_text(block.get("refusal")) for block in as_dicts(item.get("content")))
            return self.compose("assistant", item, self.pieces(item.get("content"))).text or refusals
        if item_type.endswith("_call") and item.get("call_id") and not _is_hosted(item):
            return _read_call(item)
        return Attachment("reasoning" if item_type == "reasoning" else "other", item_type)

    def _read_output(self, item: Json) -> Message:
        output = item.get("output")
        if isinstance(output, dict) and "type" not in output:
            output = output.get("content", as_json(output))
        pieces: list[Piece] = self.pieces(output)
        if item.get("type") == "shell_call_output":
            pieces = self.pieces(as_json(output))
        elif is_rigid_output(item) and item["type"] != "computer_call_output":
            pieces = [(item, Attachment("other", item["type"]))]
        if item["type"] == "function_call_output" and not item.get("call_id"):  # It answers no call.
            return self.compose("user", item, pieces, voice="injected")
        call_id = as_text(item.get("call_id") or item.get("id"))
        return self.compose("tool", item, pieces, call_id=call_id, is_error=item.get("status") == "failed")

    def _write_step(self, message: Message) -> list[Json]:
        pieces = self.rewrite(message)
        while pieces and _type_of(pieces[-1][0]) == "reasoning":  # It needs the item that followed it.
            pieces.pop()
        items = [
            {"role": "assistant", "content": meaning} if block.get("type") == "input_text" else block
            for block, meaning in pieces
        ]
        origin = self.origin(message)
        if origin and _count_reasoning(items) < _count_reasoning(origin.item):
            return [self._without_server_id(item) for item in items]
        return items

    def _without_server_id(self, item: Json) -> Json:
        """An item that names its server id is rejected without the reasoning that led to it."""
        if "role" in item:  # Without an id, only the simple form of a message is valid.
            return {**without(item, "id", "status"), "content": self._step_meaning(item)}
        return without(item, "id") if "call_id" in item else item

    def _write_output(self, message: Message, call_type: str) -> Json:
        origin = self.origin(message)
        old: Json = origin.item if origin else {"type": f"{call_type}_output", "call_id": message.call_id}
        if is_rigid_output(old):
            return old
        if old.get("type") == "shell_call_output":
            outcome = {"type": "exit", "exit_code": int(message.is_error)}
            return {**old, "output": [{"stdout": message.text, "stderr": "", "outcome": outcome}]}
        return {**old, "output": as_content(self.blocks(message), old.get("output"))}

    def _write_input(self, message: Message, old: Json) -> list[Json]:
        blocks = self.blocks(message)
        if old and _type_of(old) != "message":
            return [old] if message.attachments else self._write_input(replace(message, raw=None), {})
        content = as_content(blocks, old.get("content"))
        return [{"role": message.role, **old, "content": content}] if content else []


OPENAI_RESPONSES = OpenAIResponses()


def read_item(item: Json) -> list[Message]:
    """The message of one item in a log; none for an item that says nothing to the model."""
    # It has no output, so a snapshot holds it as an attachment instead.
    if _type_of(item) == "web_search_call":
        return [Message("assistant", calls=(_read_call(item),))]
    return OPENAI_RESPONSES.read(item) if is_readable(item) else []


def is_readable(item: Json) -> bool:
    item_type = _type_of(item)
    return item_type in ("message", "reasoning", *_COMPACTIONS) or item_type.endswith(("_call", "_output"))


def is_rigid_output(item: Json) -> bool:
    """Whether it is a call's output that cannot be text, as a screenshot or a list of tools."""
    item_type = as_text(item.get("type"))
    has_shape = "tools" in item or isinstance(item.get("output"), dict | list)
    return has_shape and item_type.endswith("_output") and item_type not in _TAKES_TEXT


def encrypted_summary(message: Message) -> str:
    """The payload of a compaction item, which alone tells one from another; empty for other messages."""
    if message.voice != "summary" or not isinstance(message.raw, Origin) or message.text:
        return ""
    return as_text(as_dict(message.raw.item).get("encrypted_content"))


def _type_of(item: Json) -> str:
    return as_text(item.get("type")) or ("message" if "role" in item else "item_reference")


def _is_from_model(item: Json) -> bool:
    item_type = _type_of(item)
    if item_type == "message" or "role" in item:
        return role_of(item.get("role")) == "assistant"
    if item_type.endswith("_output"):
        return _is_hosted(item)
    return item_type not in (*_COMPACTIONS, *_FROM_CLIENT, *_SETTINGS)


def _is_hosted(item: Json) -> bool:
    """Whether the server ran the tool, in the course of one response."""
    is_unpaired_search = _type_of(item).startswith("tool_search") and not item.get("call_id")
    return item.get("execution") == "server" or is_unpaired_search or _type_of(item) in _FROM_SERVER


def _with_running_calls(messages: list[Message]) -> list[Message]:
    """An output need not follow its call at once: the call may be async, or be there only by reference."""
    callers: dict[str | None, int] = {}
    referring = None
    strays = {pair.message for pair in broken_pairs(messages) if pair.is_result}

    def leave_running(index: int, call_id: str) -> None:
        messages[index] = replace(messages[index], running=(*messages[index].running, call_id))

    for index, message in enumerate(messages):
        for item in message.raw.item if message.role == "assistant" else ():
            referring = index if _type_of(item) == "item_reference" else referring
            if call_id := as_text(item.get("call_id")):
                callers[call_id] = index
                if item.get("async"):
                    leave_running(index, call_id)
        if index in strays and (caller := callers.get(message.call_id, referring)) is not None:
            leave_running(caller, message.call_id or "")
    return messages


def _argument_key(item: Json) -> str:
    return next((key for key in _ARGUMENT_KEYS if item.get(key) is not None), "arguments")


def _read_call(item: Json) -> ToolCall:
    name = as_text(item.get("name")) or _type_of(item).removesuffix("_call")
    return as_call(item.get("call_id") or item.get("id"), name, item.get(_argument_key(item)) or "")


def _count_reasoning(items: list[Json]) -> int:
    return sum(_type_of(item) == "reasoning" for item in items)
