"""Which conversation a request continues: the one sorter of request logs, watchers and the proxy."""

import uuid
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, Protocol, Self, TypeVar

from rapidfuzz.distance import Prefix

from compactdiff.context.message import Message
from compactdiff.formats.providers.base import as_object
from compactdiff.formats.requests.changes import (
    Change,
    announces_summary,
    are_alike,
    asks_for_summary,
    find_change,
    quoted_in,
)
from compactdiff.formats.requests.exchanges import Exchange

_COMPARED = 128
"""A compaction is looked for only in the conversations that were active last, which keeps reading linear."""
_SIDE_CALLS = 64
_SUMMARY_PLACES = 3
_SHORTEST_TASK = 12
_PROBES, _PROBE = 8, 80


class Sent(Protocol):
    """A request. Most only extend the last, which can be told without reading the whole of either."""

    @property
    def size(self) -> int: ...
    @property
    def system(self) -> Sequence[Message]: ...
    @property
    def exchange(self) -> Exchange: ...
    def since(self, start: int) -> list[Message]: ...
    def mark(self, index: int) -> Hashable: ...
    def continues(self, earlier: Self) -> bool: ...


class Line(Protocol):
    """A conversation: its last request, and what is known of the reply."""

    @property
    def request(self) -> Sent: ...
    @property
    def reply(self) -> Sequence[Message]: ...


_Line = TypeVar("_Line", bound=Line)


@dataclass(eq=False)
class SideCall:
    """A request for a summary or a title, which is no step of a conversation."""

    request: Sent
    is_certain: bool
    """False for a request that only reads like one. It counts once its reply turns up in a context."""
    reply: Sequence[Message] = ()
    about: Line | None = None


class Sorter(Generic[_Line]):
    """Holds the `most` conversations that were active last.

    Requests that share a key, and those of a log that was read ahead, are taken for one agent's. Any others
    may be strangers', who open alike and get the same "OK": if `is_wary`, it joins them only on evidence.
    """

    def __init__(self, *, is_wary: bool = False, most: int | None = None) -> None:
        self.side_calls: deque[SideCall] = deque(maxlen=_SIDE_CALLS)
        self._is_wary = is_wary
        self._most = most
        self._lines: dict[_Line, tuple[int, Hashable]] = {}
        self._ends: dict[int, dict[Hashable, list[_Line]]] = {}
        """By the size of their last request, and then by the mark of its last item."""

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[_Line]:
        """The one that was active last comes first."""
        return reversed(self._lines)

    def file(self, line: _Line) -> None:
        """Take note of a conversation's newest request."""
        self.remove(line)
        size = line.request.size
        _, mark = self._lines[line] = size, line.request.mark(size - 1) if size else None
        self._ends.setdefault(size, {}).setdefault(mark, []).append(line)
        if self._most and len(self._lines) > self._most:
            self.remove(next(iter(self._lines)))

    def extended(self, request: Sent) -> Iterator[_Line]:
        """The conversations whose last request this one starts with, the longest first."""
        for size in sorted(filter(None, self._ends), reverse=True):
            if size <= request.size:
                ending_so = self._ends[size].get(request.mark(size - 1), ())
                yield from (line for line in reversed(ending_so) if request.continues(line.request))

    def place(self, request: Sent) -> tuple[_Line, Change] | None:
        """None if it starts a conversation."""
        longest = self.extended(request)
        extended = next(longest, None)
        if self._is_wary and extended and extended.request.size == request.size:
            # It may be one conversation's retry, or the next step of another that has said the same.
            rivals = (extended, next((line for line in longest if line.request.size > 1), None))
            extended = next(line for line in self if line in rivals)
        # A compaction may keep the first message, and so start with another conversation's only request.
        if extended and (extended.request.size > 1 or _is_next_step(extended, request)):
            return extended, "goes on"
        if not self._lines or not request.size or (not extended and self.waiting_for(request)):
            return None
        # What builds on a side call shows that it was none, but a user who began by asking for a summary.
        quoted = self.quoted_by((*request.system, *request.since(0)))
        calls = [call for call in quoted if not request.continues(call.request)]
        summaries, new = [message for call in calls for message in call.reply], request.exchange
        found = (
            (evidence, line, change)
            for evidence, line in self._candidates(new, extended, calls)
            if (change := find_change(_last(line), new, summaries, is_wary=self._is_wary))
        )
        if self._is_wary:
            return _beyond_doubt(list(found), new, extended)
        return next(((line, change) for _, line, change in found), None)

    def waiting_for(self, request: Sent) -> _Line | None:
        """For a subagent's first request, the conversation whose pending call has its task as an argument."""
        said = request.since(0) if request.size <= _PROBES else []
        if not said or any(message.role == "assistant" for message in said):
            return None
        for line in islice(self, _COMPARED):
            calls = (call for message in line.reply or _next_step(line) for call in message.calls)
            values = (value for call in calls for value in as_object(call.arguments, "input").values())
            if any(isinstance(v, str) and len(v) >= _SHORTEST_TASK and v in said[-1].text for v in values):
                return line
        return None

    def reads_as_side_call(self, request: Sent) -> bool:
        """For a live request. In a log, those that follow it tell better."""
        newest = request.since(request.size - 1)
        is_asked = any(map(asks_for_summary, newest))
        is_briefed = (is_asked or request.size <= _SUMMARY_PLACES) and any(
            map(asks_for_summary, request.system)
        )
        if not (is_asked or is_briefed):
            return False
        if next(self.extended(request), None):
            return is_asked
        if not any(are_alike(system_text(line.request), system_text(request)) for line in self):
            is_built_on = any(request.continues(call.request) for call in self.side_calls)
            return is_briefed or not is_built_on
        is_compacted = any(map(announces_summary, newest)) or self.quoted_by(request.since(0))
        return is_asked and not is_compacted

    def aside(self, request: Sent, *, is_certain: bool) -> SideCall:
        call = SideCall(request, is_certain, about=next(self.extended(request), None))
        self.side_calls.append(call)
        return call

    def quoted_by(self, messages: Sequence[Message]) -> list[SideCall]:
        """The side calls whose replies these messages hold."""
        if not any(call.reply for call in self.side_calls):
            return []
        is_quoted = quoted_in(messages)
        return [call for call in self.side_calls if any(map(is_quoted, call.reply))]

    def take_calls(self, line: _Line, after: Sequence[Message]) -> list[SideCall]:
        """The side calls that wrote what a compaction of this conversation left. They are then forgotten."""
        calls = [call for call in self.quoted_by(after) if self.subject(call) in (line, None)]
        for call in calls:
            self.side_calls.remove(call)
        return calls

    def subject(self, call: SideCall) -> Line | None:
        """The conversation that it was shown most of, as messages or as one text."""
        if call.about is None and self._lines:
            shown = "\n".join(message.text for message in call.request.since(0))
            seen = {line: sum(p in shown for p in _probes(line)) for line in islice(self, _COMPARED)}
            best = [line for line, count in seen.items() if count and count == max(seen.values())]
            call.about = best[0] if len(best) == 1 else None
        return call.about

    def _candidates(
        self, new: Exchange, extended: _Line | None, calls: Sequence[SideCall]
    ) -> Iterator[tuple[tuple[int, ...], _Line]]:
        """The likeliest first. A conversation that goes on later from where it stands was not compacted."""
        is_summary = bool(calls) or any(map(announces_summary, (*new.system, *new.opening(_SUMMARY_PLACES))))
        if self._is_wary and new.size == 1 and not is_summary:
            return
        recent = list(islice(self, _COMPARED))
        ended = [line for line in recent if line.request.exchange.continued_at < new.position]
        summarised = {self.subject(call) for call in calls}
        evidence: dict[_Line, tuple[int, ...]] = {}
        for line in (*filter(None, [extended]), *ended):
            last = _last(line)
            shared = 0 if self._is_wary else len(set(last.keys + last.reply).intersection(new.keys))
            evidence[line] = (line in summarised, len(new.said & line.request.exchange.said), shared)
        likely = sorted(
            (line for line in evidence if any(evidence[line])), key=evidence.__getitem__, reverse=True
        )
        yield from ((evidence[line], line) for line in likely)
        alike = [line for line in recent if are_alike(system_text(line.request), new.system_text)]
        # Where one agent holds several conversations at once, a fresh start is just one more.
        is_alone = not self._is_wary and all(line in evidence for line in alike)
        if is_alone or is_summary:
            unproven = (line for line in alike if line in evidence and line not in likely)
            yield from (((), line) for line in islice(unproven, None if self._is_wary else 1))

    def remove(self, line: _Line) -> None:
        if end := self._lines.pop(line, None):
            size, mark = end
            marks = self._ends[size]
            marks[mark].remove(line)
            if not marks[mark]:
                del marks[mark]
            if not marks:
                del self._ends[size]


def new_name() -> str:
    """For a conversation that has no key."""
    return f"conversation-{uuid.uuid4().hex[:12]}"


def system_text(request: Sent) -> str:
    return "\n".join(message.text for message in request.system)


def _last(line: Line) -> Exchange:
    return line.request.exchange.answered(line.reply)


def _next_step(line: Line) -> Sequence[Message]:
    """In a log with no replies, a later request shows this one's."""
    return line.request.next_step if isinstance(line.request, Exchange) else ()


def _is_next_step(line: Line, request: Sent) -> bool:
    """Whether it is the line's only request again, or that and the reply to it."""
    reply = [message.full_text for message in line.reply if message.full_text]
    said = (message.full_text for message in request.since(1) if message.full_text)
    return request.size == 1 or (bool(reply) and reply[0] == next(said, None))


def _probes(line: Line) -> set[str]:
    said = [message.text for message in line.request.since(0) if message.role == "user"]
    return {text[:_PROBE] for text in (*said[:_PROBES], *said[-_PROBES:]) if len(text) >= _SHORTEST_TASK}


def _beyond_doubt(
    found: list[tuple[tuple[int, ...], _Line, Change]], new: Exchange, extended: _Line | None
) -> tuple[_Line, Change] | None:
    """To go back and say something else is what a stranger with the same opening does, but for a summary."""
    forwards = [one for one in found if one[2] != "goes on" or _has_grown(one[1].request.exchange, new)]
    likely = forwards or [one for one in found if _shares_summary(one[1].request.exchange, new)]
    best = [(line, change) for evidence, line, change in likely if evidence == likely[0][0]]
    if len(best) == 1:
        return best[0]
    return (extended, "goes on") if extended else None


def _has_grown(last: Exchange, new: Exchange) -> bool:
    """A reminder may have moved, but every step of the model's is still there."""
    has_steps = (set(last.keys) - last.said).issubset(new.keys)
    return new.size > last.size and has_steps and 2 * len(last.said & new.said) > len(last.said)


def _shares_summary(last: Exchange, new: Exchange) -> bool:
    return any(
        map(announces_summary, new.opening(min(Prefix.similarity(last.keys, new.keys), _SUMMARY_PLACES)))
    )
