"""Match each message after a compaction to the one that it was before."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from rapidfuzz import fuzz

from compactdiff.context.message import Message

Pairs = dict[int, int]
"""Indices after, each with its index before."""

_Gap = tuple[list[int], list[int]]

_MAX_RUN_SEARCH = 250_000  # Searching for the longest runs is quadratic in a gap's size.
_CANDIDATES = 200
_SAMPLE = 600
_SHARED_END = 40
_SIMILAR = 80


def content_key(message: Message) -> Hashable:
    """What makes two messages the same. Ids are left out, since agents issue them anew."""
    return message.role, message.text, tuple((call.name, call.arguments) for call in message.calls)


def align(before: Sequence[Message], after: Sequence[Message]) -> Pairs:
    """Pair the messages that were kept, whole or edited. Of equal candidates the latest is taken."""
    known = {message: index for index, message in enumerate(before)}
    pairs = {index: known.pop(message) for index, message in enumerate(after) if message in known}
    if len(pairs) == len(after):
        return pairs
    if pairs and (slid := _slid(before, after, pairs)):
        return slid

    old, new = [content_key(m) for m in before], [content_key(m) for m in after]
    _pair_unique(pairs, old, new, after)
    _pair_results(pairs, before, after)
    for gap in list(_gaps(pairs, len(before), len(after))):
        pairs.update(_pair_repeated(gap, old, new, is_last=gap[1][-1] == len(after) - 1))
    _pair_calls(pairs, before, after)
    _pair_results(pairs, before, after)
    for gap in list(_gaps(pairs, len(before), len(after))):
        pairs.update(_pair_similar(gap, pairs, before, after))
    _pair_moved(pairs, old, new)
    return pairs


def _slid(before: Sequence[Message], after: Sequence[Message], same: Pairs) -> Pairs | None:
    """The quick way for a window that only slid: the system prompt, then a tail longer than what is new."""
    head = min(same)
    size = len(before) - same[head]
    pairs = {j: j if j < head else same[head] + j - head for j in range(head + size)}
    if not (size <= len(after) - head < 2 * size and head <= same[head] and same.items() <= pairs.items()):
        return None
    copies = ((before[i], after[j], j) for j, i in pairs.items() if j not in same)
    is_slide = all(
        content_key(old) == content_key(new) and (j > head or old.role == "system") for old, new, j in copies
    )
    return same | pairs if is_slide else None


def _unpaired(pairs: Pairs, size_before: int, size_after: int) -> _Gap:
    taken = set(pairs.values())
    return [i for i in range(size_before) if i not in taken], [j for j in range(size_after) if j not in pairs]


def _pair_unique(pairs: Pairs, old: list[Hashable], new: list[Hashable], after: Sequence[Message]) -> None:
    """Anchor on messages that occur once on each side, as patience diff does."""
    left, right = _unpaired(pairs, len(old), len(new))
    counts_old, counts_new = Counter(old[i] for i in left), Counter(new[j] for j in right)
    once = {old[i]: i for i in left if counts_old[old[i]] == 1}
    # A result follows its call: "[cleared]" or "ok" alone says nothing about which one it is.
    found = {
        j: once[new[j]]
        for j in right
        if counts_new[new[j]] == 1 and new[j] in once and after[j].role != "tool"
    }
    pairs.update(_in_order(pairs | found))


def _in_order(pairs: Pairs) -> Pairs:
    """The largest set of pairs that do not cross; of equal sets, the one that ends latest before."""
    ends: list[int] = []
    last: list[int] = []
    successor: dict[int, int | None] = {}
    best: int | None = None
    for j in sorted(pairs, reverse=True):
        length = bisect_left(ends, -pairs[j])
        successor[j] = last[length - 1] if length else None
        ends[length : length + 1], last[length : length + 1] = [-pairs[j]], [j]
        best = last[-1]
    ordered = {}
    while best is not None:
        ordered[best] = pairs[best]
        best = successor[best]
    return ordered


def _gaps(pairs: Pairs, size_before: int, size_after: int) -> Iterator[_Gap]:
    """The unpaired indices of both sides between one anchor and the next."""
    taken = set(pairs.values())
    start_before = start_after = 0
    for j, i in [*_in_order(pairs).items(), (size_after, size_before)]:
        left = [index for index in range(start_before, i) if index not in taken]
        right = [index for index in range(start_after, j) if index not in pairs]
        if left and right:
            yield left, right
        start_before, start_after = i + 1, j + 1


def _pair_repeated(gap: _Gap, old: list[Hashable], new: list[Hashable], *, is_last: bool) -> Pairs:
    """Pair identical messages by their neighbours: a kept tail, then a kept head, then the longest runs."""
    left, right = list(gap[0]), list(gap[1])
    pairs: Pairs = {}
    while left and right and old[left[-1]] == new[right[-1]]:
        pairs[right.pop()] = left.pop()
    left.reverse()
    right.reverse()
    # With no tail in sight, what looks like a head is more likely a tail that new messages follow.
    while (pairs or not is_last) and left and right and old[left[-1]] == new[right[-1]]:
        pairs[right.pop()] = left.pop()

    if len(left) * len(right) <= _MAX_RUN_SEARCH:
        matcher = SequenceMatcher(None, [old[i] for i in left], [new[j] for j in right], autojunk=False)
        for a, b, size in matcher.get_matching_blocks():
            pairs.update(zip(right[b : b + size], left[a : a + size], strict=True))
        return pairs

    places = defaultdict(list)
    for i in reversed(left):
        places[old[i]].append(i)
    limit = len(old)
    for j in right:
        if earlier := bisect_left(places[new[j]], limit):
            limit = pairs[j] = places[new[j]][earlier - 1]
    return pairs


def _pair_calls(pairs: Pairs, before: Sequence[Message], after: Sequence[Message]) -> None:
    """Pair assistant messages whose text or arguments were cut, by the ids and names of their calls."""
    for left, right in list(_gaps(pairs, len(before), len(after))):
        callers = defaultdict(list)
        for i in left:
            if before[i].calls:
                callers[tuple((call.id, call.name) for call in before[i].calls)].append(i)
        for j in reversed(right):
            if same := callers.get(tuple((call.id, call.name) for call in after[j].calls)):
                pairs[j] = same.pop()


def _pair_results(pairs: Pairs, before: Sequence[Message], after: Sequence[Message]) -> None:
    """Pair tool results through their calls, whatever became of their text and ids."""
    taken = set(pairs.values())
    results = {call: i for i, call in _answered_calls(before) if i not in taken}
    for j, (caller, number) in _answered_calls(after):
        if j not in pairs and caller in pairs and (pairs[caller], number) in results:
            pairs[j] = results.pop((pairs[caller], number))


def _answered_calls(messages: Sequence[Message]) -> Iterator[tuple[int, tuple[int, int]]]:
    """Each result's index, with the index of the message that called and the call's number in it."""
    calls: dict[str | None, tuple[int, int]] = {}
    for index, message in enumerate(messages):
        for number, call in enumerate(message.calls):
            calls[call.id] = index, number
        if message.role == "tool" and message.call_id in calls:
            yield index, calls[message.call_id]


def _pair_similar(gap: _Gap, anchors: Pairs, before: Sequence[Message], after: Sequence[Message]) -> Pairs:
    """Pair edited messages in order, looking back a bounded way from the end of the gap."""
    left, pairs = list(gap[0]), {}
    for j in reversed(gap[1]):
        nearest = range(len(left) - 1, max(len(left) - _CANDIDATES, 0) - 1, -1)
        # A summary often quotes a message. It is that message grown only where the kept tail follows on.
        scores = (
            (_likeness(before[left[k]], after[j]), k)
            for k in nearest
            if not _has_grown(before[left[k]], after[j]) or anchors.get(j + 1) == left[k] + 1
        )
        score, place = max(scores, default=(0, 0))
        if score >= _SIMILAR:
            pairs[j] = left[place]
            del left[place:]
    return pairs


def _has_grown(old: Message, new: Message) -> bool:
    return old.role in ("user", "assistant") and len(new.text) > 1.25 * len(old.text) + _SHARED_END // 8


def _likeness(old: Message, new: Message) -> float:
    if old.role != new.role or "summary" in (old.voice, new.voice):
        return 0
    if old.role == "tool":
        return 100 if old.call_id == new.call_id else 0
    if old.role == "system":
        floor = _SIMILAR if new.text.startswith(old.text[:_SHARED_END]) else 0
    else:
        floor = _SIMILAR if _shares_an_end(old.text, new.text) else 0
    if not (old.text and new.text):
        return 0
    return max(floor, fuzz.ratio(old.text[:_SAMPLE], new.text[:_SAMPLE], score_cutoff=_SIMILAR))


def _shares_an_end(old: str, new: str) -> bool:
    """Whether one text is the other with its start, middle or end cut, or with something added."""
    size = max(min(len(old), len(new), _SAMPLE) // 2, _SHARED_END // 4)
    return min(len(old), len(new)) >= size and (old[:size] == new[:size] or old[-size:] == new[-size:])


def _pair_moved(pairs: Pairs, old: list[Hashable], new: list[Hashable]) -> None:
    """Pair what was kept out of order. Past the kept tail, an equal message is a new one."""
    left, right = _unpaired(pairs, len(old), len(new))
    end = next((j for j, i in pairs.items() if i == len(old) - 1), len(new))
    latest = {old[i]: i for i in left}
    for j in right:
        if j < end and new[j] in latest:
            pairs[j] = latest.pop(new[j])
