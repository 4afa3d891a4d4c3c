"""Give each request to the strand that it goes on from, by the framework's history where that is known."""

import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.context.session import Compaction
from compactdiff.formats.requests.changes import are_alike, asks_for_summary
from compactdiff.formats.requests.sorter import SideCall, Sorter, system_text
from compactdiff.formats.requests.sorter import new_name as new_name
from compactdiff.integrations.watching.reading import Reading, read_after
from compactdiff.integrations.watching.recent import MOST_CONVERSATIONS
from compactdiff.integrations.watching.strand import Strand, first_strand

_NAMED_STRANDS = 8
_COMPARED = 16
"""A history that is not simply a longer one is compared in full with so many of the latest strands."""

_Placed = tuple[Strand, Sequence[Message] | None]
"""A strand, and its context before the request if a compaction may lie between."""


class Strands:
    """The strands under one key: one as a rule, more where the key is shared or there is none."""

    def __init__(self, key: str | None, resumed: Strand | None = None) -> None:
        self.lock = threading.Lock()
        self.revision: object = None
        """Of the stored state that they match, where processes share them."""
        self.moves = 0
        self._key = key
        self._sorter = Sorter[Strand](is_wary=not key, most=_NAMED_STRANDS if key else MOST_CONVERSATIONS)
        if resumed:
            self._sorter.file(resumed)

    def __iter__(self) -> Iterator[Strand]:
        """The one that was active last comes last."""
        return reversed(list(self._sorter))

    def replace(self, strands: Sequence[Strand]) -> None:
        for strand in self:
            self._sorter.remove(strand)
        for strand in strands:
            self._sorter.file(strand)

    def read(self, request: Any, history: Any, system: Any = None) -> tuple[Reading, Reading | None]:
        """Most often both are those of the last call, with a little more."""
        latest = next(iter(self._sorter), None)
        sent, held = (latest.request, latest.history) if latest else (None, None)
        return read_after(sent, request, system), None if history is None else read_after(held, history)

    def summarising(self, request: Reading) -> SideCall:
        return self._sorter.aside(request, is_certain=True)

    def side_call(self, request: Reading, history: Reading | None = None) -> SideCall | None:
        """If it asks for a summary in words that are not known to be the user's next message."""
        if history is None:
            is_aside = self._sorter.reads_as_side_call(request)
        else:
            is_added = request.size == history.size + 1 and request.extends(history)
            is_aside = is_added and any(map(asks_for_summary, request.since(history.size)))
        if not is_aside:
            return None
        call = self._sorter.aside(request, is_certain=False)
        strand = call.about
        # A summariser that is sent the history shows its newest messages, which no other request had.
        if history is None and isinstance(strand, Strand) and request.size - 1 > strand.request.size:
            self._move(strand, request.without_newest(strand.request.system), None)
        return call

    def strand_of(self, call: SideCall) -> Strand | None:
        strand = self._sorter.subject(call)
        return strand if isinstance(strand, Strand) else None

    def follow(self, request: Reading, *, only_grows: bool = False) -> tuple[Strand, bool]:
        """For those who only need to know whose request it is, and whether it was compacted.

        Where the caller is known to pass its whole history, one that lacks anything is another's.
        """
        strand, context = self._place(request, None)
        if only_grows and context is not None:
            strand, context = Strand(new_name(), request), None
        if context is not None:
            self._sorter.take_calls(strand, (*request.system, *request.messages))
        self._move(strand, request, None)
        return strand, context is not None

    def add(self, request: Reading, history: Reading | None) -> tuple[Strand, Compaction | None]:
        strand, context = self._place(request, history)
        compaction = None if context is None else strand.compaction(context, request)
        if compaction:
            compaction = replace(compaction, summarizer_input=self._shown(strand, compaction))
        self._move(strand, request, history)
        return strand, compaction

    def _move(self, strand: Strand, request: Reading, history: Reading | None) -> None:
        strand.request, strand.history, strand.reply = request, history, ()
        self._sorter.file(strand)
        self.moves += 1

    def _place(self, request: Reading, history: Reading | None) -> _Placed:
        latest = next(iter(self._sorter), None)
        if latest and request.items[:1] != latest.request.items[:1]:
            request.reuse(latest.request)
        if history is None:
            return self._by_request(request) or (Strand(self._key or new_name(), request), None)
        grown = (strand for strand in self._sorter.extended(request) if strand.keeps_step(request, history))
        if strand := next(grown, None):
            return strand, None
        name, is_whole = self._key or new_name(), history.items == request.items
        # What any other request lacks is known from its history, whatever came before.
        if placed := self._by_history(history) or (self._by_request(request) if is_whole else None):
            return placed
        return (
            (Strand(name, request), None)
            if is_whole
            else (first_strand(name, request, history), history.messages)
        )

    def _by_history(self, history: Reading) -> _Placed | None:
        extended = [strand for strand in self._sorter if strand.history and history.extends(strand.history)]
        for strand in extended or islice(self._sorter, _COMPARED):
            if (context := strand.continued_by(history)) is not None:
                return strand, context
        return None

    def _by_request(self, request: Reading) -> _Placed | None:
        if placed := self._sorter.place(request):
            strand, change = placed
            reply = strand.reply if change == "compaction" else ()
            return strand, None if change == "goes on" else [*strand.request.messages, *reply]
        if self._key and any(call.is_certain for call in self._sorter.side_calls):
            alike = (s for s in self._sorter if are_alike(system_text(s.request), system_text(request)))
            return next(((strand, [*strand.request.messages, *strand.reply]) for strand in alike), None)
        return None

    def _shown(self, strand: Strand, compaction: Compaction) -> str | None:
        """What the summariser was sent for this compaction, if that is known."""
        waiting = list(self._sorter.side_calls)
        quoted = self._sorter.take_calls(strand, compaction.after)
        calls = [call for call in waiting if call in quoted or (call.is_certain and self._key)]
        for call in set(calls).difference(quoted):
            self._sorter.side_calls.remove(call)
        shown = (m.full_text for call in calls for m in (*call.request.system, *call.request.since(0)))
        return "\n".join(shown) if calls else None
