"""Gemini contents, in the REST API's camelCase or the Python SDK's snake_case."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.formats.fields import as_dict, as_json, as_text
from compactdiff.formats.providers.base import Json, Meaning, Piece, as_object, media_kind, without
from compactdiff.formats.providers.turns import TurnProvider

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
            return ToolCall(
                as_text(call.get("id")), as_text(call.get("name")), as_json(call.get("args") or {})
            )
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
            fields["response"] = _response(result, fields.get("response"))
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


def read_content(item: Json) -> list[Message]:
    """Each function response of a turn, then the rest of it as one message."""
    return GEMINI.read(item)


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


def _response(result: Message, old: Any) -> Json:
    default = "error" if result.is_error else "output"
    if old and not _text_key(old):
        return as_object(result.text, default)
    return {_text_key(old) or default: result.text if result.text.strip() else ""}
