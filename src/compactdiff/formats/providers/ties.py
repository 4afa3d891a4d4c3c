"""What a provider needs kept together across messages, beyond a call and the result that follows it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.formats.fields import as_dict, as_text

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
