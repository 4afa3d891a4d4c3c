"""Which edits of a request a provider allows. The engine asks here, and knows no provider itself."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from compactdiff.context.message import Attachment, Message
from compactdiff.formats.fields import as_dict, as_text
from compactdiff.formats.providers.base import OPEN_TURN, Origin, is_cache_point, is_thinking
from compactdiff.formats.providers.openai import encrypted_summary, is_rigid_output
from compactdiff.formats.providers.turns import from_last_compaction

_CLAUDE = re.compile(r"(?:claude|opus|sonnet|haiku|fable|mythos)[-_ ](\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_BOUND_FROM = (5, 1)
_SHAPED_LIKE_CLAUDE = re.compile("deepseek|kimi|minimax|glm|qwen|gpt|gemini|nova|[am]istral")
_MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint")
_ON_THE_SERVER = ("context_management", "previous_response_id", "conversation")


def is_sealed(message: Message) -> bool:
    """A summary that the provider's server made. It is signed or encrypted, and must go back as it came."""
    is_block = isinstance(message.raw, Origin) and message.raw.block is not None
    return message.voice == "summary" and (is_block or bool(encrypted_summary(message)))


def around_sealed(messages: Sequence[Message]) -> tuple[Message | None, tuple[Message, ...]]:
    """The server's latest summary, if there is one, and all else that still reaches the model."""
    sealed = next(filter(is_sealed, reversed(messages)), None)
    return sealed, tuple(m for m in from_last_compaction(messages) if not is_sealed(m)) if sealed else ()


def is_mid_item(message: Message) -> bool:
    """Whether the message before it was read from the same item."""
    return isinstance(message.raw, Origin) and message.raw.part > 0


def is_edited_by_server(parameters: Mapping[str, Any]) -> bool:
    return any(map(parameters.get, _ON_THE_SERVER))


def can_go(attachment: Attachment, message: Message) -> bool:
    """Whether a few words may stand for it. Reasoning is no content: it goes with the blocks beside it."""
    if attachment.kind in ("reasoning", "encrypted") or message.role == "system":
        return False
    if is_rigid_output(as_dict(getattr(message.raw, "item", None))):
        return False
    return attachment.kind != "other" or not (message.running or set(message.ties) - {OPEN_TURN})


def fit_to_edit(
    messages: Sequence[Message], parameters: Mapping[str, Any], changed: Callable[..., Message]
) -> Iterator[Message]:
    """Without the thinking that any edit before it would make invalid."""
    is_bound = _bound_thinking(parameters)
    for message in messages:
        if any(map(is_bound, message.attachments)):
            valid = tuple(item for item in message.attachments if not is_bound(item))
            ties = tuple(tie for tie in message.ties if tie != OPEN_TURN)
            if valid or message.calls or message.text.strip():
                yield changed(message, attachments=valid, ties=ties)
        else:
            yield message


def without_cache_markers(value: Any) -> Any:
    if isinstance(value, list):
        return [without_cache_markers(inner) for inner in value if not is_cache_point(inner)]
    if isinstance(value, dict):
        return {key: without_cache_markers(inner) for key, inner in value.items() if key not in _MARKER_KEYS}
    return value


def wire_item(message: Message) -> object:
    """The provider's own item as JSON values, where it holds more than the text: an image, say."""
    if not isinstance(message.raw, Origin) or all(item.kind == "reasoning" for item in message.attachments):
        return None
    return msgspec.to_builtins(message.raw.item, enc_hook=lambda item: getattr(item, "__dict__", str(item)))


def _bound_thinking(parameters: Mapping[str, Any]) -> Callable[[Attachment], bool]:
    """From 5.1 on Claude signs its thinking together with all before it. Earlier models want it back whole.

    With no sign of the model it is taken as bound: that error would last, and a missing block's does not.
    """
    model = as_text(parameters.get("model") or parameters.get("modelId")).lower()
    if version := _CLAUDE.search(model):
        binds = (int(version[1]), int(version[2] or 0)) >= _BOUND_FROM
        return lambda item: binds and item.kind == "reasoning"  # A gateway may have given it any shape.
    holder = as_dict(parameters.get("additionalModelRequestFields")) or parameters
    thinking = as_dict(holder.get("thinking"))
    has_fixed_budget = thinking.get("type") == "enabled" and "block_binding" not in thinking
    binds = not (has_fixed_budget or _SHAPED_LIKE_CLAUDE.search(model))
    return lambda item: binds and is_thinking(item)
