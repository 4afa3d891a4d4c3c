"""Pydantic AI's messages. One that is unchanged is written back as the object that was read."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic_ai.messages import (
    BaseToolReturnPart,
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
    is_multi_modal_content,
)
from pydantic_ai.models import ModelRequestParameters

from compactdiff.context.message import Attachment, Message, Role, ToolCall
from compactdiff.formats.providers.base import Meaning, Piece, is_unchanged, media_kind
from compactdiff.integrations.adapting.objects import ObjectProvider

_FILE_KINDS = {"image-url": "image", "audio-url": "audio"}


class PydanticAI(ObjectProvider):
    """Each part of a request is a message. An Origin's item has the `message`, and the `parts` read of it."""

    name = "pydantic-ai"

    def read(self, item: ModelMessage) -> list[Message]:
        if isinstance(item, ModelRequest):
            return [self._read_part(item, part) for part in item.parts]
        messages = []
        for is_summary, run in groupby(item.parts, lambda part: isinstance(part, CompactionPart)):
            parts: list[Any] = list(run)
            if is_summary:
                messages += [self._read_summary("assistant", item, part) for part in parts]
            else:
                messages.append(
                    self.compose("assistant", {"message": item, "parts": parts}, self.pieces(parts))
                )
        return messages

    def skim(self, items: Sequence[ModelMessage]) -> list[Message]:
        """As `read_all` but several times as fast, for a watcher: plain parts cannot be written back."""
        messages: list[Message] = []
        for item in items:
            if isinstance(item, ModelRequest):
                for part in item.parts:
                    messages.append(_plain_part(part) or self._read_part(item, part))
            elif response := _plain_response(item):
                messages.append(response)
            else:
                messages += self.read(item)
        return messages

    def write(self, messages: Sequence[Message], read: Sequence[Message] = ()) -> list[ModelMessage]:
        items: list[ModelMessage] = []
        tools = {call.id: call.name for message in messages for call in message.calls}
        for is_response, group in groupby(messages, lambda message: message.role == "assistant"):
            run = list(group)
            parts = [part for message in run for part in self._write_parts(message, tools)]
            holders = [origin.item["message"] for origin in map(self.origin, run) if origin]
            old = holders[-1] if holders else ModelResponse([]) if is_response else ModelRequest([])
            is_same = list(map(id, parts)) == list(map(id, old.parts))
            items.append(old if is_same else replace(old, parts=parts))
        return items

    def meaning(self, block: Any) -> Meaning:
        if isinstance(block, str):
            return block
        if isinstance(block, ToolCallPart):
            return _call(block)
        if isinstance(block, ThinkingPart):  # Claude's is valid only after the history that led to it.
            return Attachment("reasoning", "thinking" if block.provider_name == "anthropic" else "reasoning")
        if is_multi_modal_content(block):
            return Attachment(
                media_kind(block.media_type if block.kind == "binary" else _FILE_KINDS.get(block.kind, ""))
            )
        kind = getattr(block, "part_kind", None) or getattr(block, "kind", "")
        if kind == "cache-point":
            return None
        return str(block.content) if kind in ("text", "text-content") else Attachment("other", str(kind))

    def call_block(self, call: ToolCall, old: Any) -> Any:
        return replace(old, args=call.arguments) if old else ToolCallPart(call.name, call.arguments, call.id)

    def _read_part(self, request: ModelRequest, part: Any) -> Message:
        item = {"message": request, "parts": [part]}
        if isinstance(part, SystemPromptPart | UserPromptPart):
            role: Role = "system" if isinstance(part, SystemPromptPart) else "user"
            return self.compose(role, item, self.pieces(part.content))
        if isinstance(part, BaseToolReturnPart):
            pieces = self.pieces([part.model_response_str(wrap_if_error=False), *part.files])
            return self.compose(
                "tool", item, pieces, call_id=part.tool_call_id, is_error=part.outcome != "success"
            )
        if isinstance(part, CompactionPart):
            return self._read_summary("user", request, part)
        pieces = self.pieces(part.model_response() if hasattr(part, "model_response") else [part])
        if part.part_kind == "retry-prompt" and part.tool_name:
            return self.compose("tool", item, pieces, call_id=part.tool_call_id, is_error=True)
        return self.compose("user", item, pieces, voice="injected")

    def _read_summary(self, role: Role, holder: ModelMessage, part: CompactionPart) -> Message:
        sealed = part.encrypted_content or (part.provider_details or {}).get("encrypted_content")
        item = {"message": holder, "parts": [part], "encrypted_content": sealed}
        piece: Piece = (
            (part.content, part.content) if part.content else (part, Attachment("encrypted", "summary"))
        )
        return self.compose(role, item, [piece], voice="summary")

    def _write_parts(self, message: Message, tools: dict[str, str]) -> list[Any]:
        origin = self.origin(message)
        if origin and is_unchanged(message):
            return list(origin.item["parts"])
        blocks = self.blocks(message)
        if message.role == "assistant":
            return [TextPart(block) if isinstance(block, str) else block for block in blocks]
        if message.role == "system":
            return [SystemPromptPart(message.text)]
        content = blocks if origin and message.attachments else message.text
        if message.role == "user":
            return [UserPromptPart(content)]
        call_id = message.call_id or ""
        outcome: Any = "failed" if message.is_error else "success"
        return [ToolReturnPart(tools.get(call_id, ""), content, call_id, outcome=outcome)]


PYDANTIC_AI = PydanticAI()


def _plain_part(part: Any) -> Message | None:
    if type(part) is UserPromptPart and type(part.content) is str:
        return Message("user", part.content)
    if type(part) is ToolReturnPart and type(part.content) is str:
        return Message("tool", part.content, (), part.tool_call_id, part.outcome != "success")
    return None


def _plain_response(response: ModelResponse) -> Message | None:
    """If it is only calls, and one text at most."""
    text, calls = "", []
    for part in response.parts:
        if type(part) is ToolCallPart:
            calls.append(_call(part))
        elif type(part) is TextPart and not text:
            text = part.content
        else:
            return None
    return Message("assistant", text, tuple(calls)) if response.parts else None


def _call(part: ToolCallPart) -> ToolCall:
    return ToolCall(part.tool_call_id, part.tool_name, part.args_as_json_str())


def is_server_summary(message: Message) -> bool:
    return message.voice == "summary" and message.role == "assistant"


def instructions_of(parameters: ModelRequestParameters) -> str:
    return "\n\n".join(part.content for part in parameters.instruction_parts or ())
