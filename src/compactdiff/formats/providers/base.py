"""What every provider format shares: content as a list of blocks, and the way back from a Message."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, Role, ToolCall, Voice
from compactdiff.formats.fields import Json, as_dict, as_text, parse_json

Meaning = str | ToolCall | Attachment | None
"""None is for a cache marker, which says nothing, and which callers move from call to call."""
Piece = tuple[Any, Meaning]
"""A block as it stands on the wire, and what it was read as."""

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_BETWEEN_BLOCKS = "\n\n"


class Origin(Struct, eq=False, gc=False):
    """`Message.raw`: the wire item that a message was read from, and how it read."""

    format: str
    item: Any
    pieces: Sequence[Piece]
    role: Role
    content: tuple[str, tuple[ToolCall, ...], tuple[Attachment, ...], bool]
    block: Json | None = None
    """The block that holds the pieces, for a tool result or summary inside a turn."""
    part: int = 0
    parts: int = 1
    """Which of the item's messages this is, and how many it gave."""
    markers: tuple[Json, ...] = ()
    """The cache markers that follow `block`."""


def is_unchanged(message: Message) -> bool:
    """Whether a message with an Origin still says what was read."""
    origin: Origin = message.raw
    return origin.content == (message.text, message.calls, message.attachments, message.is_error)


def role_of(name: Any) -> Role:
    return ROLES.get(name.strip().lower(), "user") if isinstance(name, str) else "user"


def as_blocks(content: Any) -> list[Any]:
    """Content as a list, in which a bare string is a block of text."""
    if isinstance(content, list):
        return content
    return [content] if content and isinstance(content, str | dict) else []


def as_object(text: str, key: str) -> Json:
    """JSON text as the object that providers ask for; any other text goes under `key`."""
    value = parse_json(text or "{}")
    return value if isinstance(value, dict) else {key: text}


def without(item: Json, *keys: str) -> Json:
    return {key: value for key, value in item.items() if key not in keys}


class Provider(ABC):
    """A format of messages. Subclasses say what each block means, and how to make one."""

    name: ClassVar[str]

    @abstractmethod
    def read(self, item: Any) -> list[Message]:
        """The messages of one wire item. Fields of the wrong type are passed over."""

    @abstractmethod
    def write(self, messages: Sequence[Message], read: Sequence[Message]) -> list[Any]:
        """Wire items for messages made from those `read`; the very same items, where nothing changed."""

    @abstractmethod
    def call_block(self, call: ToolCall, old: Json) -> Json:
        """A block for the call that keeps all else of `old`, which is empty for a new call."""

    def meaning(self, block: Json) -> Meaning:
        """Of a block that names its `type`, as OpenAI, Anthropic and LangChain write them."""
        block_type = as_text(block.get("type"))
        if block_type in _TEXT and isinstance(text := block.get("text"), str):
            return text
        if is_cache_point(block):
            return None
        kind = _KINDS.get(block_type, "other")
        return Attachment(kind, block_type if kind in ("reasoning", "other") else _label(block))

    def text_block(self, text: str, old: Json) -> Json:
        return {"type": "text", **old, "text": text}

    def read_all(self, items: Sequence[Any]) -> list[Message]:
        return with_ties([message for item in items for message in self.read(item)])

    def read_system(self, prompt: Any) -> Message:
        """A system prompt that stands apart from the messages."""
        return self.compose("system", prompt, self.pieces(prompt))

    def write_system(self, messages: Sequence[Message], old: Any) -> Any:
        if not isinstance(old, list):
            return _BETWEEN_BLOCKS.join(message.text for message in messages)
        return [block for message in messages for block in self.blocks(message)]

    def pieces(self, content: Any) -> list[Piece]:
        if isinstance(content, str):
            return [(content, content)]
        return [
            (block, self.meaning(block) if isinstance(block, dict) else block)
            for block in as_blocks(content)
            if isinstance(block, dict | str)
        ]

    def compose(
        self,
        role: Role,
        item: Any,
        pieces: Sequence[Piece],
        *,
        block: Json | None = None,
        call_id: str | None = None,
        is_error: bool = False,
        voice: Voice = "own",
    ) -> Message:
        texts: list[str] = []
        calls: list[ToolCall] = []
        attachments: list[Attachment] = []
        for _, meaning in pieces:
            if isinstance(meaning, ToolCall):
                calls.append(meaning)
            elif isinstance(meaning, Attachment):
                attachments.append(meaning)
            elif meaning:
                texts.append(meaning)
        content = (_BETWEEN_BLOCKS.join(texts), tuple(calls), tuple(attachments), is_error)
        if role == "user" and voice == "own" and pieces and not texts and _says_nothing(pieces):
            voice = "injected"
        origin = Origin(self.name, item, pieces, role, content, block)
        return Message(role, content[0], content[1], call_id, is_error, voice, None, content[2], raw=origin)

    def origin(self, message: Message) -> Origin | None:
        """Where the message came from, if that is of use in this format."""
        raw = message.raw
        is_ours = isinstance(raw, Origin) and (raw.format, raw.role) == (self.name, message.role)
        return raw if is_ours else None

    def blocks(self, message: Message) -> list[Any]:
        return [block for block, _ in self.rewrite(message)]

    def rewrite(self, message: Message) -> list[Piece]:
        """The pieces that were read, in their order, changed only as far as the message was."""
        origin = self.origin(message)
        pieces = list(origin.pieces) if origin else []
        pieces = self._with_calls(_with_attachments(pieces, message.attachments), message.calls)
        text = message.text if origin else _text_with_placeholders(message)
        if origin is None or text != origin.content[0]:
            pieces = self._with_text(pieces, text)
        pieces = [
            (self.text_block(block, {}) if isinstance(block, str) else block, meaning)
            for block, meaning in pieces
            if not isinstance(meaning, str) or meaning.strip()
        ]
        return pieces if any(meaning is not None for _, meaning in pieces) else []

    def _with_text(self, pieces: list[Piece], text: str) -> list[Piece]:
        """One block takes the place and the other keys (a cache marker, say) of the old text blocks."""
        old: Json = {}
        for block, meaning in pieces:
            if isinstance(meaning, str) and isinstance(block, dict):
                old |= block
        others = [piece for piece in pieces if not isinstance(piece[1], str)]
        place = len(list(takewhile(lambda piece: isinstance(piece[1], Attachment), pieces)))
        return [*others[:place], (self.text_block(text, old), text), *others[place:]]

    def _with_calls(self, pieces: list[Piece], calls: Sequence[ToolCall]) -> list[Piece]:
        waiting: dict[str, deque[ToolCall]] = {}
        for call in calls:
            waiting.setdefault(call.id, deque()).append(call)
        kept: list[Piece] = []
        for block, meaning in pieces:
            if not isinstance(meaning, ToolCall):
                kept.append((block, meaning))
            elif waiting.get(meaning.id):
                call = waiting[meaning.id].popleft()
                kept.append((block if call == meaning else self.call_block(call, block), call))
        return kept + [(self.call_block(call, {}), call) for left in waiting.values() for call in left]


def _says_nothing(pieces: Sequence[Piece]) -> bool:
    """A person sends words or files. A marker or an unknown block by itself is the program's."""
    return all(m is None or (isinstance(m, Attachment) and m.kind == "other") for _, m in pieces)


def _with_attachments(pieces: list[Piece], attachments: Sequence[Attachment]) -> list[Piece]:
    """Two images can be equal as Attachments, so identity says which one stayed, where it can."""
    read = {id(meaning) for _, meaning in pieces}
    stayed = set(map(id, attachments))
    copies = Counter(attachment for attachment in attachments if id(attachment) not in read)
    kept = []
    for block, meaning in pieces:
        if isinstance(meaning, Attachment) and id(meaning) not in stayed:
            if not copies[meaning]:
                continue
            copies[meaning] -= 1
        kept.append((block, meaning))
    return kept


def _text_with_placeholders(message: Message) -> str:
    """Attachments cannot cross formats, so a few words stand for each. Reasoning just goes."""
    placeholders = (
        f"[{attachment.kind}: {attachment.label}]" if attachment.label else f"[{attachment.kind}]"
        for attachment in message.attachments
        if attachment.kind != "reasoning"
    )
    return "\n".join(filter(None, (message.text, *placeholders)))


# What a provider needs kept together across messages, beyond a call and the result that follows it.

OPEN_TURN = "open turn"
"""Ties a tool loop's newest step to the thinking that opened the turn, which Claude wants at its start."""

_THINKING = frozenset({"thinking", "redacted_thinking", "thinking_blocks", "reasoningContent"})
_PAIRED_BY = ("tool_use_id", "tool_call_id", "approval_request_id", "call_id", "toolUseId")
_NAMED_BY_ID = ("tool_use", "tool_call", "approval_request")
_WRAPPERS = ("toolUse", "toolResult", "toolCall", "toolResponse", "tool_call", "tool_response")


def is_thinking(attachment: Attachment) -> bool:
    """Whether it is reasoning in Claude's shape."""
    return attachment.kind == "reasoning" and attachment.label in _THINKING


def with_ties(messages: list[Message]) -> list[Message]:
    turn: list[int] = []
    for index, message in enumerate(messages):
        if message.role == "assistant":
            turn.append(index)
        elif message.user_words:
            turn.clear()
        has_blocks = message.role != "tool" and (message.calls or message.attachments)
        if has_blocks and (ties := _ties(message.raw.pieces)):
            messages[index] = replace(message, ties=ties)
    if turn and _thinks(messages[turn[0]]) and not all(_thinks(messages[index]) for index in turn):
        for index in (turn[0], turn[-1]) if messages[turn[-1]].calls else ():
            messages[index] = replace(messages[index], ties=(*messages[index].ties, OPEN_TURN))
    return messages


def _thinks(message: Message) -> bool:
    return any(map(is_thinking, message.attachments))


def _ties(pieces: Sequence[tuple[Any, Any]]) -> tuple[str, ...]:
    """The ids of server tools and programs of which these pieces hold only the use, a call or the result."""
    halves, callers = [], []
    for block, meaning in pieces:
        if isinstance(meaning, ToolCall):
            if caller := as_dict(as_dict(block).get("caller")):
                callers.append(as_text(caller.get("tool_id") or caller.get("caller_id")))
        elif isinstance(meaning, Attachment) and meaning.kind == "other":
            halves.append(_pair_id(as_dict(getattr(block, "__dict__", block))))
    if not (halves or callers):
        return ()
    counts = Counter(halves)
    return tuple(tie for tie in dict.fromkeys(halves + callers) if tie and counts[tie] < 2)


def _pair_id(block: dict[str, Any]) -> str:
    inner = next((as_dict(block[key]) for key in _WRAPPERS if key in block), None)
    is_named = inner is not None or as_text(block.get("type")).endswith(_NAMED_BY_ID)
    fields = inner or block
    return as_text(next(filter(None, map(fields.get, _PAIRED_BY)), fields.get("id") if is_named else ""))


# Blocks that name their `type`.

_Kind = Literal["image", "document", "audio", "reasoning", "other"]
_TEXT = frozenset({"text", "input_text", "output_text", ""})
_KINDS: dict[str, _Kind] = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("document", "file", "input_file", "text-plain", "video", "input_video"), "document"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    **dict.fromkeys(("thinking", "redacted_thinking", "reasoning", "reasoning_content"), "reasoning"),
}


def is_cache_point(block: object) -> bool:
    """Bedrock's cache marker, which LangChain passes through among its own blocks."""
    return isinstance(block, dict) and "cachePoint" in block


def media_kind(media_type: str) -> _Kind:
    return _KINDS.get(media_type.partition("/")[0], "document")


def _label(block: Json) -> str:
    image = block.get("image_url")
    url = as_text(image) or as_text(as_dict(image).get("url"))
    if url.startswith("data:"):
        return url[5:60].partition(";")[0].partition(",")[0]
    named = block.get("title") or block.get("filename") or block.get("mime_type")
    file, source = as_dict(block.get("file")), as_dict(block.get("source"))
    return as_text(named or file.get("filename") or source.get("media_type"))


def as_content(blocks: list[Json], old: object) -> str | list[Json]:
    """A string, where the content was not a list before and a string can say it all."""
    if not blocks:
        return ""
    is_plain = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return as_text(blocks[0]["text"]) if is_plain and not isinstance(old, list) else blocks
