"""Requests that are no step of a conversation: those that ask for a summary of it, or for its title."""

import re
from collections.abc import Callable, Iterable, Sequence

from compactdiff.context.message import Message
from compactdiff.context.text import one_line
from compactdiff.formats.requests.exchanges import Exchange

_ASKS = re.compile(
    r"\b(?:summari[sz]e|condense)\b"
    r"|\b(?:create|write|provide|produce|generate|give|make|update|extend|extract)\b[^.\n]{0,60}?"
    r"(?:summary|snapshot|title|context from)\b"
    r"|(?:请|帮我|生成|撰写|写)[^。\n]{0,30}?(?:总结|摘要|概括|标题)",
    re.IGNORECASE,
)
_NAMES_A_SUMMARY = re.compile(
    r"summary|summari[sz]ed|compacted|snapshot>|(?:previous|earlier|prior) conversation|摘要|总结",
    re.IGNORECASE,
)
_OPENING = 300
_PROMPT_ENDS = 1500
_PROBE = 60
_REQUESTS_AHEAD = 8


def announces_summary(message: Message) -> bool:
    """Whether it opens by saying that it is a summary, as opposed to asking for one."""
    if message.voice == "summary":
        return True
    opening = message.text[:_OPENING]
    named = _NAMES_A_SUMMARY.search(opening) if message.role != "tool" else None
    return named is not None and not _ASKS.search(opening, 0, named.end())


def asks_for_summary(message: Message) -> bool:
    """A prompt stands before or after the transcript that it is about."""
    ends = (message.text[:_PROMPT_ENDS], message.text[-_PROMPT_ENDS:])
    return message.role in ("user", "system") and any(map(_ASKS.search, ends))


def quoted_in(messages: Iterable[Message]) -> Callable[[Message], bool]:
    """Agents trim a summary's ends and wrap it in words of their own, so this looks for pieces of a reply."""
    text = "\n".join(one_line(message.text) for message in messages if message.role != "tool")

    def is_quoted(reply: Message) -> bool:
        said = one_line(reply.text)
        starts = (max(0, len(said) * quarter // 4 - _PROBE // 2) for quarter in (1, 2, 3))
        return len(said) >= _PROBE // 3 and any(said[start : start + _PROBE] in text for start in starts)

    return is_quoted


def is_side_call(exchange: Exchange, later: Sequence[Exchange]) -> bool:
    """`later` is the conversations' own requests that follow, the nearest last."""
    table, prompt = exchange.table, exchange.keys[-1]
    if exchange.is_continued or not later or table[prompt].role != "user":
        return False
    ahead = later[-_REQUESTS_AHEAD:]
    if any(prompt in other.keys and other.system == exchange.system for other in ahead):
        return False  # The user's own question, kept through a compaction.
    if asks_for_summary(table[prompt]):
        return not announces_summary(table[prompt]) or bool(exchange.reply) or len(exchange.keys) > 1
    has_own_system = all(other.system_text != exchange.system_text for other in ahead)
    if has_own_system and any(map(asks_for_summary, exchange.system)):
        return True
    return len(exchange.keys) == 1 and any(_carries_reply(other, exchange) for other in ahead)


def _carries_reply(later: Exchange, exchange: Exchange) -> bool:
    replies = [exchange.table[key] for key in exchange.reply]
    return bool(replies) and any(map(quoted_in((*later.system, *later.opening(3))), replies))
