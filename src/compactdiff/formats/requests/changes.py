"""How a request relates to the last one of a conversation, if it is a step of one at all."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Literal

from msgspec.structs import replace
from rapidfuzz.distance import Postfix, Prefix

from compactdiff.context.message import Message
from compactdiff.context.text import one_line
from compactdiff.formats.requests.exchanges import Exchange, MessageTable

Change = Literal["goes on", "prune", "compaction"]

_TAIL = 4
_SUMMARY_MESSAGES = 2
"""A summary, and the scripted reply to it."""


def find_change(
    last: Exchange, request: Exchange, summaries: Sequence[Message], *, is_wary: bool
) -> Change | None:
    """None if the request belongs to another conversation. `summaries` are the side calls' replies in it.

    If `is_wary`, a tail in common is a sign of a compaction only if it has moved up.
    """
    if not (last.keys and request.keys):
        return None
    if last.table is not request.table:
        request = replace(request, table=MessageTable(last.table | request.table))
    table, old, new = request.table, last.keys, request.keys
    shared = Prefix.similarity(old, new)
    if shared == len(old):
        return "goes on"
    if in_place := _change_in_place(last, request, shared):
        return in_place
    known = set(old + last.reply)
    added = [table[key] for key in new[shared:] if key not in known]
    steps_left = sum(table[key].role == "assistant" for key in old[shared:])
    is_same_agent = are_alike(last.system_text, request.system_text)
    # A change that comes after the model's last step is a reminder that moved, or a turn sent again.
    reaches_back = steps_left or (last.reply and not shared)
    has_tail = not is_wary or _moved_up(last, request, shared)
    if reaches_back and has_tail and _keeps_tail(old + last.reply, new, shared):
        return "compaction" if Counter(old[:-1]) - Counter(new) else "goes on"
    replaces_summary = len(old) > shared + 1 and announces_summary(table[old[shared]])
    if (reaches_back or replaces_summary) and _carries_summary(last, request, added, summaries):
        return "compaction" if is_same_agent or shared else None
    if not is_same_agent:
        return "goes on" if shared and not steps_left and request.is_continued else None
    if shared and (steps_left <= 1 or _is_rewind(last, request, shared)):
        return "goes on"
    return "compaction" if _replaces_history(last, request, shared) else None


def are_alike(first: str, second: str) -> bool:
    """The same text, but for a date, a reminder or the like."""
    if not first or not second:
        return first == second
    common = Prefix.similarity(first, second) + Postfix.similarity(first, second)
    return 4 * common >= 3 * min(len(first), len(second))


def _change_in_place(last: Exchange, request: Exchange, shared: int) -> Change | None:
    """Where every message is still in its place, what matters is whether any became shorter."""
    table = request.table
    if len(request.keys) < len(last.keys):
        return None
    keys = zip(last.keys[shared:], request.keys[shared:], strict=False)
    edits = [(table[old], table[new]) for old, new in keys if old != new]
    if len(edits) == len(last.keys) or not all(_is_edit(old, new) for old, new in edits):
        return None
    if any(new.role == "user" and new is table[last.keys[-1]] for _, new in edits):
        return None  # A window slid along messages that read alike.
    cut = [(old, new) for old, new in edits if _is_cut(old, new, table[last.keys[-1]])]
    if any(old.role == "tool" for old, _ in cut) and all(old.role == "tool" or old.calls for old, _ in cut):
        return "prune"
    return "compaction" if any(2 * _size(new) < _size(old) for old, new in cut) else "goes on"


def _is_edit(old: Message, new: Message) -> bool:
    if (old.role, old.call_id) != (new.role, new.call_id):
        return False
    if old.calls:
        return [call.id for call in old.calls] == [call.id for call in new.calls]
    if old.role == "tool":
        return True
    return old.voice == new.voice and bool(old.text or old.voice == "own") and are_alike(old.text, new.text)


def _is_cut(old: Message, new: Message, newest: Message) -> bool:
    """A reminder that is added to the newest message is gone from the next request, which is no cut."""
    return _size(new) < _size(old) and not (old is newest and new.text and old.text.startswith(new.text))


def _size(message: Message) -> int:
    return len(message.text) + sum(len(call.arguments) for call in message.calls)


def _keeps_tail(old: Sequence[int], new: Sequence[int], shared: int) -> bool:
    """One "yes" in common proves nothing, unless it stands right at the cut."""
    tail, rest = old[shared:][-_TAIL:], new[shared:]
    return not set(pairwise(tail)).isdisjoint(pairwise(rest)) or tail[-1] in rest[: _SUMMARY_MESSAGES + 1]


def _moved_up(last: Exchange, request: Exchange, shared: int) -> bool:
    """Whether the newest words of the user's or a tool's that both have now stand earlier."""
    rest, places = request.keys[shared:], reversed(range(max(last.size - _TAIL, 0), last.size))
    common = (n for n in places if last.keys[n] in last.said and last.keys[n] in rest)
    return next((shared + rest.index(last.keys[n]) < n for n in common), False)


def _carries_summary(
    last: Exchange, request: Exchange, added: list[Message], summaries: Sequence[Message]
) -> bool:
    changed = [message for message in request.system if all(message.text != old.text for old in last.system)]
    if any(map(quoted_in((*changed, *added[:_TAIL])), summaries)):
        return True
    if not any(map(announces_summary, last.system)):
        added = changed + added
    return any(map(announces_summary, added[:_TAIL]))


def _is_rewind(last: Exchange, request: Exchange, shared: int) -> bool:
    """The user went back, and perhaps reworded a message. Going back before every reply is a fresh start."""
    table, old, new = request.table, last.keys, request.keys
    if len(new) == shared and all(table[key].role != "user" for key in old[shared:]):
        return True
    rewords = len(new) == shared + 1 and table[old[shared]].role == table[new[shared]].role == "user"
    return (len(new) == shared or rewords) and any(table[key].role == "assistant" for key in old[:shared])


def _replaces_history(last: Exchange, request: Exchange, shared: int) -> bool:
    """With no summary or tail to go by, the request must be one that the agent then built on."""
    table = request.table
    if 0 < shared < len(request.keys) and table[last.keys[shared]].role != table[request.keys[shared]].role:
        return True  # No reply or rewording changes who speaks next, so the rest was replaced.
    return request.is_continued and any(table[key].role == "assistant" for key in last.keys)


# Requests that are no step of a conversation: those that ask for a summary of it, or for its title.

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
