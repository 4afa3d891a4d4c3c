"""Formats in which tool results are blocks of a user turn: Anthropic, Bedrock and Gemini."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any, ClassVar, get_args

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, Role, ToolCall
from compactdiff.formats.fields import Json, as_call, as_dict, as_dicts, as_json, as_text
from compactdiff.formats.providers.base import (
    Meaning,
    Origin,
    Piece,
    Provider,
    as_blocks,
    as_content,
    as_object,
    is_cache_point,
    is_unchanged,
    media_kind,
    role_of,
    without,
)


class TurnProvider(Provider):
    content_key: ClassVar[str] = "content"
    assistant_role: ClassVar[str] = "assistant"
    merged: ClassVar[frozenset[tuple[Role, Role]]]
    """The roles of neighbouring messages that this provider needs in one turn."""

    @abstractmethod
    def read_apart(self, block: Json, item: Json) -> Message | None:
        """The message of a block that is one by itself, such as a tool result."""

    @abstractmethod
    def result_block(self, result: Message, old: Json, call: ToolCall | None) -> Json:
        """A block for the result that keeps all else of `old`, which is empty for a new result."""

    def read(self, item: Any) -> list[Message]:
        if not isinstance(item, dict):
            return []
        messages: list[Message] = []
        pieces: list[Piece] = []
        for block in as_blocks(item.get(self.content_key)):
            if isinstance(block, str):
                pieces.append((block, block))
            elif isinstance(block, dict):
                if apart := self.read_apart(block, item):
                    messages.append(apart)
                elif (meaning := self.meaning(block)) is None and messages and not pieces:
                    messages[-1].raw.markers += (block,)
                else:
                    pieces.append((block, meaning))
        if pieces or not messages:
            rest = self.read_rest(item, pieces)
            is_tools_own = bool(messages) and rest.role == "user" and not rest.text
            messages.append(replace(rest, voice="injected") if is_tools_own else rest)
        for part, message in enumerate(messages):
            message.raw.part, message.raw.parts = part, len(messages)
        return messages

    def read_rest(self, item: Json, pieces: list[Piece]) -> Message:
        """The message of the blocks that are not read apart."""
        role = role_of(item.get("role"))
        return self.compose("user" if role == "tool" else role, item, pieces)

    def write(self, messages: Sequence[Message], read: Sequence[Message]) -> list[Any]:
        calls: dict[str | None, ToolCall] = {}
        items = []
        for turn in self._turns(messages, read):
            if self._is_intact(turn):
                items.append(turn[0].raw.item)
            elif blocks := self.turn_blocks(turn, calls):
                items.append(self._item(turn, blocks))
            calls.update((call.id, call) for message in turn for call in message.calls)
        return items

    def turn_blocks(self, turn: Sequence[Message], calls: dict[str | None, ToolCall]) -> list[Any]:
        blocks = []
        for message in turn:
            origin = self.origin(message)
            old = origin.block if origin else None
            if old and is_unchanged(message):
                blocks.append(old)
            elif message.role == "tool":
                blocks.append(self.result_block(message, old or {}, calls.get(message.call_id)))
            else:
                blocks += filter(None, self.blocks(message))  # A field of the turn has no block.
            blocks += origin.markers if origin else ()
        return blocks

    def _turns(self, messages: Sequence[Message], read: Sequence[Message]) -> Iterator[list[Message]]:
        next_origin = {first.raw: second.raw for first, second in pairwise(read)}
        turn: list[Message] = []
        for message in filter(self._is_sent, messages):
            if turn and not self._joins(turn[-1], message, next_origin):
                yield turn
                turn = []
            turn.append(message)
        if turn:
            yield turn

    def _is_sent(self, message: Message) -> bool:
        """A message that an edit left empty must go before turns are formed, or two of a role would touch."""
        if message.role == "tool" or (self.origin(message) and is_unchanged(message)):
            return True
        return bool(self.rewrite(message))

    def _joins(self, previous: Message, message: Message, next_origin: dict[Origin, Origin]) -> bool:
        origin, previous_origin = self.origin(message), self.origin(previous)
        if origin and previous_origin:
            if origin.item is previous_origin.item and origin.part > previous_origin.part:
                return True
            if next_origin.get(previous_origin) is origin:  # Turns that the input kept apart stay apart.
                return False
        return (self._speaker(previous), self._speaker(message)) in self.merged

    def _speaker(self, message: Message) -> Role:
        """Only a system turn that the input itself had among its messages is known to be allowed there."""
        return "user" if message.role == "system" and not self._old_item(message) else message.role

    def _old_item(self, message: Message) -> Json:
        origin = self.origin(message)
        return origin.item if origin and isinstance(origin.item, dict) else {}

    def _is_intact(self, turn: Sequence[Message]) -> bool:
        item = self._old_item(turn[0])
        return len(turn) == (turn[0].raw.parts if item else 0) and all(
            self._old_item(message) is item and is_unchanged(message) for message in turn
        )

    def _item(self, turn: Sequence[Message], blocks: list[Any]) -> Json:
        item = {"role": self.assistant_role if turn[0].role == "assistant" else "user"}
        for message in turn:
            item |= self._old_item(message)
        return {**item, self.content_key: self.content(blocks, item.get(self.content_key))}

    def content(self, blocks: list[Any], old: Any) -> Any:
        """The blocks as a turn or a result holds them, in place of `old`."""
        return blocks


# Anthropic Messages.


class Anthropic(TurnProvider):
    name = "anthropic"
    # The server joins other neighbours itself, and a summary is easier to find in a turn of its own.
    merged = frozenset({("tool", "tool"), ("system", "system")})

    def meaning(self, block: Json) -> Meaning:
        if block.get("type") == "tool_use":
            return as_call(block.get("id"), block.get("name"), block.get("input", {}))
        return super().meaning(block)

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


def from_last_compaction(messages: Sequence[Message]) -> tuple[Message, ...]:
    """What reaches the model: the server ignores the conversation before a compaction block."""
    start = max((n for n, message in enumerate(messages) if _is_compaction_block(message)), default=0)
    return (*takewhile(lambda message: message.role == "system", messages[:start]), *messages[start:])


def _is_compaction_block(message: Message) -> bool:
    origin = message.raw
    return message.voice == "summary" and isinstance(origin, Origin) and origin.format == ANTHROPIC.name


# Amazon Bedrock Converse.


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
            return as_call(call.get("toolUseId"), call.get("name"), call.get("input", {}))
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
        fields = dict(as_dict(old.get("toolResult")), toolUseId=result.call_id, content=self.blocks(result))
        if result.is_error or "status" in fields:
            fields["status"] = "error" if result.is_error else "success"
        return {**old, "toolResult": fields}


BEDROCK = Bedrock()


# Gemini contents, in the REST API's camelCase or the Python SDK's snake_case.

_CALL = ("functionCall", "function_call")
_RESPONSE = ("functionResponse", "function_response")
_MEDIA = ("inlineData", "inline_data", "fileData", "file_data")
_SIGNATURE = ("thoughtSignature", "thought_signature")
_TEXT_KEYS = ("output", "error", "result", "content")
_NUMBERED = "#"
"""Calls and responses without ids pair by name and order, so the second `read` of a turn is `read#2`."""
_UNSIGNED = "skip_thought_signature_validator"


class Gemini(TurnProvider):
    name = "gemini"
    content_key = "parts"
    assistant_role = "model"
    merged = frozenset({("tool", "tool"), ("user", "user"), ("assistant", "assistant")})

    def read(self, item: Any) -> list[Message]:
        results: Counter[str] = Counter()
        return [_with_ids(message, results) for message in super().read(item)]

    def read_all(self, items: Sequence[Any]) -> list[Message]:
        """Also pair a response with its call where only one of them has an id."""
        messages = super().read_all(items)
        waiting: dict[str | None, str] = {}
        for position, message in enumerate(messages):
            if message.role == "assistant":
                waiting = {call.id: call.name for call in message.calls}
            elif message.role == "tool" and waiting.pop(message.call_id, None) is None:
                name = _field(message.raw.block, _RESPONSE)[1].get("name")
                if call_id := next((key for key, called in waiting.items() if called == name), None):
                    del waiting[call_id]
                    messages[position] = replace(message, call_id=call_id)
        return messages

    def read_system(self, prompt: Any) -> Message:
        return super().read_system(prompt.get("parts", prompt) if isinstance(prompt, dict) else prompt)

    def write_system(self, messages: Sequence[Message], old: Any) -> Any:
        if isinstance(old, str):
            return super().write_system(messages, old)
        return {**without(as_dict(old), "text"), "parts": super().write_system(messages, [])}

    def meaning(self, block: Json) -> Meaning:
        if block.get("thought") is True:
            return Attachment("reasoning", "thought")
        if isinstance(text := block.get("text"), str) and (text or len(block) == 1):
            return text
        if call := _field(block, _CALL)[1]:
            return as_call(call.get("id"), call.get("name"), call.get("args") or {})
        if media := _field(block, _MEDIA)[1]:
            media_type = as_text(media.get("mimeType") or media.get("mime_type"))
            return Attachment(media_kind(media_type), media_type)
        keys = [str(key) for key, value in block.items() if value and key not in _SIGNATURE]
        if not keys and any(map(block.get, _SIGNATURE)):
            return Attachment("reasoning", "signature")
        return Attachment("other", keys[0] if keys else "")

    def read_apart(self, block: Json, item: Json) -> Message | None:
        result = _field(block, _RESPONSE)[1]
        if not result:
            return None
        response = result.get("response")
        key = _text_key(response)
        text = as_dict(response)[key] if key else as_json(response or "")
        pieces: list[Piece] = [(text, text), *self.pieces(result.get("parts"))]
        call_id, is_error = as_text(result.get("id")), bool(as_dict(response).get("error"))
        return self.compose("tool", item, pieces, block=block, call_id=call_id, is_error=is_error)

    def text_block(self, text: str, old: Json) -> Json:
        return {**old, "text": text}

    def call_block(self, call: ToolCall, old: Json) -> Json:
        key, fields = _field(old, _CALL)
        fields = {**fields, **_id_of(call), "name": call.name, "args": as_object(call.arguments, "input")}
        return {**(old or {"thoughtSignature": _UNSIGNED}), key: fields}

    def result_block(self, result: Message, old: Json, call: ToolCall | None) -> Json:
        key, fields = _field(old, _RESPONSE)
        fields = dict(fields) or {**_id_of(call), "name": call.name if call else result.call_id or ""}
        if not old or result.text != result.raw.content[0]:
            response, default = fields.get("response"), "error" if result.is_error else "output"
            wrapped = {_text_key(response) or default: result.text if result.text.strip() else ""}
            is_object = response and not _text_key(response)
            fields["response"] = as_object(result.text, default) if is_object else wrapped
        if media := [block for block, meaning in self.rewrite(result) if isinstance(meaning, Attachment)]:
            fields["parts"] = media
        elif fields.get("parts"):
            del fields["parts"]
        return {**old, key: fields}

    def turn_blocks(self, turn: Sequence[Message], calls: dict[str | None, ToolCall]) -> list[Any]:
        if all(_NUMBERED in (message.call_id or "") for message in turn) and not all(map(self.origin, turn)):
            turn = sorted(turn, key=_number)
        return super().turn_blocks(turn, calls)


GEMINI = Gemini()


def _field(block: Json, spellings: tuple[str, ...]) -> tuple[str, Json]:
    for key in spellings:
        if isinstance(value := block.get(key), dict):
            return key, value
    return spellings[0], {}


def _with_ids(message: Message, results: Counter[str]) -> Message:
    if message.call_id == "":
        name = as_text(_field(message.raw.block, _RESPONSE)[1].get("name"))
        return replace(message, call_id=_next_id(name, results))
    if all(call.id for call in message.calls):
        return message
    counts: Counter[str] = Counter()
    pieces = [
        (block, replace(meaning, id=_next_id(meaning.name, counts)))
        if isinstance(meaning, ToolCall) and not meaning.id
        else (block, meaning)
        for block, meaning in message.raw.pieces
    ]
    numbered = GEMINI.compose(message.role, message.raw.item, pieces)
    numbered.raw.part, numbered.raw.parts = message.raw.part, message.raw.parts
    return numbered


def _next_id(name: str, counts: Counter[str]) -> str:
    counts[name] += 1
    return f"{name}{_NUMBERED}{counts[name]}"


def _number(result: Message) -> tuple[int, str]:
    number = (result.call_id or "").rpartition(_NUMBERED)[2]
    return len(number), number


def _id_of(call: ToolCall | None) -> Json:
    """The ids made up for pairing never go on the wire."""
    return {"id": call.id} if call and call.id and not call.id.startswith(call.name + _NUMBERED) else {}


def _text_key(response: Any) -> str | None:
    """The key of a response that only wraps a text."""
    if not isinstance(response, dict) or len(response) != 1:
        return None
    return next((key for key in _TEXT_KEYS if isinstance(response.get(key), str)), None)
