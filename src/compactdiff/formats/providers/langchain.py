"""LangChain messages, live or in any of the forms they are saved in. Reading never imports LangChain."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from compactdiff.context.message import Attachment, Message, Role, ToolCall, Voice
from compactdiff.formats.fields import Json, as_call, as_dict, as_dicts, as_list, as_text
from compactdiff.formats.providers.base import (
    ROLES,
    Piece,
    Provider,
    as_content,
    as_object,
    is_unchanged,
    role_of,
    without,
)
from compactdiff.formats.providers.openai import OPENAI_CHAT

_CLASSES: dict[Role, tuple[str, str]] = {
    "system": ("system", "SystemMessage"),
    "user": ("human", "HumanMessage"),
    "assistant": ("ai", "AIMessage"),
    "tool": ("tool", "ToolMessage"),
}
_CALL_COPIES = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}
"""Blocks of content that repeat an entry of `tool_calls`, with the key of their arguments."""
_REASONING = ("reasoning_content", "reasoning")


class LangChain(Provider):
    name = "langchain"

    def read(self, item: Any) -> list[Message]:
        if isinstance(item, dict) and "role" in item and not is_langchain(item):
            return OPENAI_CHAT.read(item)
        fields = _fields(item)
        role, extras = _role(item, fields), as_dict(fields.get("additional_kwargs"))
        pieces = [piece for piece in self.pieces(fields.get("content")) if not _is_call_copy(piece[0])]
        calls = _calls(fields)
        if extras and not calls:  # Older messages have their calls only in OpenAI's shape, among the extras.
            calls = [({}, call) for call in OPENAI_CHAT.read(extras)[0].calls]
        pieces += calls
        pieces += [
            ((key, extras[key]), Attachment("reasoning", key)) for key in _REASONING if extras.get(key)
        ]
        call_id = as_text(fields.get("tool_call_id") or fields.get("name")) if role == "tool" else None
        is_error = fields.get("status") == "error"
        voice: Voice = "summary" if extras.get("lc_source") == "summarization" else "own"
        return [self.compose(role, item, pieces, call_id=call_id, is_error=is_error, voice=voice)]

    def call_block(self, call: ToolCall, old: Json) -> Json:
        arguments = as_object(call.arguments, "input")
        return {"type": "tool_call", "id": call.id, "name": call.name, "args": arguments}

    def write(self, messages: Sequence[Message], read: Sequence[Message]) -> list[Any]:
        forms = [origin.item for origin in map(self.origin, read) if origin]
        example = next(filter(is_live, forms), forms[0] if forms else None)
        items = []
        for message in messages:
            origin = self.origin(message)
            if OPENAI_CHAT.origin(message):
                items.append(OPENAI_CHAT.write_one(message))
            elif origin and is_unchanged(message):
                items.append(origin.item)
            elif (changes := self._changes(message))["content"] or message.calls or message.role == "tool":
                items.append(_updated(origin.item, changes) if origin else _new(message, changes, example))
        return items

    def _changes(self, message: Message) -> Json:
        origin = self.origin(message)
        old = _fields(origin.item) if origin else {}
        pieces = self.rewrite(message)
        stayed = [block[0] for block, _ in pieces if isinstance(block, tuple)]
        blocks = [
            block for block, kind in pieces if isinstance(block, dict) and not isinstance(kind, ToolCall)
        ]
        blocks += _call_copies(old.get("content"), message.calls)
        changes: Json = {"content": as_content(blocks, old.get("content"))}
        stale = [key for key in _REASONING if key not in stayed]
        if message.calls != (origin.content[1] if origin else ()):
            changes["tool_calls"] = [self.call_block(call, {}) for call in message.calls]
            changes |= {key: [] for key in ("invalid_tool_calls", "tool_call_chunks") if old.get(key)}
            stale += ["tool_calls", "function_call"]  # The provider's own copy would be sent instead.
        if extras := as_dict(old.get("additional_kwargs")):
            changes["additional_kwargs"] = without(extras, *filter(extras.get, stale))
        if message.role == "tool" and (message.is_error or "status" in old):
            changes["status"] = "error" if message.is_error else "success"
        return changes


LANGCHAIN = LangChain()


def is_live(item: Any) -> bool:
    return hasattr(item, "additional_kwargs") and hasattr(item, "content")


def is_langchain(item: Any) -> bool:
    if isinstance(item, tuple | list):
        return len(item) == 2 and isinstance(item[0], str) and item[0] in ROLES
    if not isinstance(item, dict):
        return is_live(item)
    if item.get("type") == "constructor":
        return "Message" in _class_name(item) and "content" in _fields(item)
    kind = _kind(as_text(item.get("type")))
    is_typed = kind == "chat" or (kind in ROLES and "role" not in item)
    return is_typed and "content" in _fields(item)


def _envelope_key(item: Json) -> str | None:
    """Where a saved message has its fields: in "kwargs" from dumpd, in "data" from messages_to_dict."""
    return next((key for key in ("kwargs", "data") if isinstance(item.get(key), dict)), None)


def _fields(item: Any) -> Json:
    if isinstance(item, dict):
        key = _envelope_key(item)
        return as_dict(item[key]) if key else item
    if isinstance(item, tuple | list):
        return {"role": item[0], "content": item[1]}
    return {"content": item} if isinstance(item, str) else vars(item)


def _class_name(item: Json) -> str:
    return as_text((as_list(item.get("id")) or [""])[-1])


def _kind(name: str) -> str:
    """The type of a message, from that or from the name of its class."""
    return name.removesuffix("Chunk").removesuffix("Message").lower()


def _role(item: Any, fields: Json) -> Role:
    saved = as_dict(item)
    kind = as_text(fields.get("type")) or _class_name(saved) or as_text(saved.get("type"))
    return role_of(fields.get("role") or _kind(kind))


def _calls(fields: Json) -> list[Piece]:
    calls = (*as_dicts(fields.get("tool_calls")), *as_dicts(fields.get("invalid_tool_calls")))
    return [(call, as_call(call.get("id"), call.get("name"), call.get("args") or {})) for call in calls]


def _is_call_copy(block: Any) -> bool:
    return isinstance(block, dict) and as_text(block.get("type")) in _CALL_COPIES


def _call_copies(content: Any, calls: Sequence[ToolCall]) -> list[Json]:
    arguments = {call.id: call.arguments for call in calls}
    copies = []
    for block in filter(_is_call_copy, as_list(content)):
        if (text := arguments.get(as_text(block.get("call_id") or block.get("id")))) is not None:
            key = _CALL_COPIES[block["type"]]
            value = text if key == "arguments" else as_object(text, "input")
            copies.append({**without(block, "partial_json"), key: value})
    return copies


def _updated(item: Any, changes: Json) -> Any:
    if isinstance(item, dict):
        key = _envelope_key(item)
        return {**item, key: item[key] | changes} if key else item | changes
    if isinstance(item, tuple | list):
        return type(item)((item[0], changes["content"]))
    return changes["content"] if isinstance(item, str) else item.model_copy(update=changes)


def _new(message: Message, fields: Json, example: Any) -> Any:
    kind, class_name = _CLASSES[message.role]
    if message.role == "tool":
        fields = {**fields, "tool_call_id": message.call_id or ""}
    if message.voice == "summary":
        fields = {**fields, "additional_kwargs": {"lc_source": "summarization"}}
    if is_live(example):
        return getattr(import_module("langchain_core.messages"), class_name)(**fields)
    if isinstance(example, tuple | list) and fields.keys() <= {"content", "additional_kwargs"}:
        return type(example)((kind, fields["content"]))
    fields = {**fields, "type": kind}
    match _envelope_key(as_dict(example)):
        case "kwargs":
            path = ["langchain", "schema", "messages", class_name]
            return {"lc": 1, "type": "constructor", "id": path, "kwargs": fields}
        case "data":
            return {"type": kind, "data": fields}
    return fields
