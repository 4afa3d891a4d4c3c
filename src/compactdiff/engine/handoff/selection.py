"""Choose the notes that give the most for the tokens there are."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache

from msgspec import Struct

from compactdiff.context.tokens import TokenCounter
from compactdiff.engine.handoff.notes import FILE_LISTS, SECTIONS, Note

_REFERENCES = frozenset(SECTIONS["references"])
_LABEL_TOKENS = 7
_SOURCE_TOKENS = 6
_SHARED_BY = 3
"""A heading comes to serve about so many pieces, so the first is not charged all of it."""

_ADJOINING = 1.2
"""A piece that carries on from a chosen one reads better than one that leaves a gap."""
_GAP_TOKENS = {"excerpt": 8, "name": 0}
_GIVE_UP_AFTER = 40
_SCRAPS = 0.005
"""Of the room. To fill so little, all the notes are not weighed again."""
_AN_OUTCOME = 12
"""Terms. So many tell half of what came of a turn."""


class _Entry(Struct, eq=False, gc=False):
    """What is written under one label."""

    is_open: bool = False
    adjoining: frozenset[tuple[int, int]] = frozenset()
    """The places beside the chosen pieces."""


class _Candidate(Struct, eq=False, gc=False):
    """A note, with what is asked of it again and again."""

    note: Note
    covers: tuple[str, ...]
    weight: float
    size: int
    entry: _Entry
    label: int
    """An estimate. The text is measured once it is written."""
    further_label: int
    """Where its entry is open already."""


class Coverage:
    """What it adds to tell each term, name or line. Told once, it keeps the share `fade` of that.

    A reply gains `outcome` times more while nothing says what came of its turn.
    """

    def __init__(
        self, worth: Mapping[str, float], *, base: float = 0, fade: float = 0, outcome: float = 0
    ) -> None:
        self._worth = defaultdict(float, worth)
        self._worth_of = self._worth.__getitem__
        self._base, self._fade, self._outcome = base, fade, outcome
        self._untold: dict[int, float] = {}
        self._gains: dict[_Candidate, float] = {}

    def gain(self, each: _Candidate) -> float:
        if each in self._gains:
            return self._gains[each]
        gain = each.note.value * (self._base + math.fsum(map(self._worth_of, each.covers)))
        if each.note.kind == "answer":
            gain *= 1 + self._untold.get(each.note.turn, self._outcome)
        gain = self._gains[each] = each.weight * gain
        return gain

    def tell(self, note: Note) -> None:
        self._gains.clear()
        for key in note.covers:
            self._worth[key] *= self._fade
        if note.kind == "answer":
            untold = self._untold.get(note.turn, self._outcome)
            self._untold[note.turn] = untold / 2 ** (len(note.covers) / _AN_OUTCOME)


class Selection:
    def __init__(self, room: int, count: TokenCounter, weigh: Callable[[Note], float]) -> None:
        self.left = room
        self.scraps = room * _SCRAPS
        self.weight = cache(weigh)
        self._count = cache(count)
        self._candidates: dict[Note, _Candidate] = {}
        self._needs: dict[tuple[Note, ...], list[_Candidate]] = {}
        self._entries: dict[Hashable, _Entry] = defaultdict(_Entry)
        self._taken: dict[Note, None] = {}
        self._dates = {""}
        self._names: dict[str, Note] = {}

    @property
    def chosen(self) -> list[Note]:
        """In the order of choosing, so each comes after those that it needs."""
        return list(self._taken)

    def price(self, notes: Iterable[Note]) -> int:
        """Of notes with all that they need, each label counted once."""
        needed = self._with_needs(notes)
        labels = {each.entry: self._label(each) for each in needed}
        return sum([each.size for each in needed]) + sum(labels.values())

    def take(self, notes: Iterable[Note], coverage: Coverage | None = None) -> list[_Candidate]:
        for each in (new := self._with_needs(notes)):
            note = each.note
            self.left -= each.size + self._label(each)
            if note.kind == "excerpt":  # A name that now stands in its context need not be listed too.
                for listed in filter(None, (self._names.pop(key, None) for key in note.covers)):
                    del self._taken[listed]
                    self.left += self._candidate(listed).size
            elif note.kind == "name":
                self._names[note.text] = note
            self._taken[note], each.entry.is_open = None, True
            self._dates.add(note.date)
            each.entry.adjoining = each.entry.adjoining.union(_beside(note))
            if coverage:
                coverage.tell(note)
        return new

    def take_by_value(self, notes: Iterable[Note], limit: float) -> None:
        """Whatever their length: a rule is no less binding for being long."""
        floor = max(self.left - limit, 0)
        for note in sorted(notes, key=lambda note: -note.value * self.weight(note)):
            if self.left - floor < _LABEL_TOKENS:
                break
            if note.value * self.weight(note) > 0 and self.left - self.price([note]) >= floor:
                self.take([note])

    def take_in_order(self, notes: Iterable[Note], limit: float) -> None:
        floor = max(self.left - limit, 0)
        for note in notes:
            if self.left - self.price([note]) < floor:
                break
            self.take([note])

    def take_by_gain(self, notes: Sequence[Note], limit: float, coverage: Coverage, least: float = 0) -> None:
        """Greedy by gain per token, down to `least`. The head of the queue is brought up to date."""
        floor, misses = max(self.left - limit, 0), 0
        if self.left <= max(floor, self.scraps):
            return
        notes = [n for n in notes if n not in self._taken and n.value > 0 and self.weight(n) > 0]
        candidates = list(map(self._candidate, notes))
        places = {note.order: place for place, note in enumerate(notes)}
        waiting: dict[Note | _Entry, list[int]] = defaultdict(list)
        for place, each in enumerate(candidates):
            waiting[each.entry].append(place)
            for needed in each.note.needs:
                waiting[needed].append(place)
        heap = [(-self._density(each, coverage), place) for place, each in enumerate(candidates)]
        heapq.heapify(heap)
        while heap and -heap[0][0] > least and misses < _GIVE_UP_AFTER:
            place = heapq.heappop(heap)[1]
            density = self._density(candidates[place], coverage)
            if density <= least:
                continue
            if heap and density < -heap[0][0]:
                heapq.heappush(heap, (-density, place))
            elif self.left - self.price([notes[place]]) < floor:
                misses += 1
            else:
                cheaper: set[int] = set()
                for new in self.take([notes[place]], coverage):
                    cheaper.update(waiting.pop(new.note, ()), waiting.pop(new.entry, ()))
                    cheaper.update([places[order] for order in _beside(new.note) if order in places])
                for other in cheaper:
                    heapq.heappush(heap, (-self._density(candidates[other], coverage), other))

    def _density(self, candidate: _Candidate, coverage: Coverage) -> float:
        if (note := candidate.note) in self._taken:
            return 0
        gain, label = coverage.gain(candidate), self._label(candidate)
        if note.kind in _REFERENCES:
            cost = candidate.size + label / (_SHARED_BY if note.text else 1)
        else:
            cost = candidate.size + label
            if (needs := self._needs.get(note.needs)) is None:
                needs = self._needs[note.needs] = self._with_needs(note.needs)
            for each in needs:
                if each.note not in self._taken:
                    gain += coverage.gain(each)
                    cost += (
                        each.size if each.note.order[0] == note.order[0] else each.size + self._label(each)
                    )
        if note.order in candidate.entry.adjoining:
            return gain * _ADJOINING / cost
        return gain / (cost + _GAP_TOKENS.get(note.kind, 1))

    def _with_needs(self, notes: Iterable[Note]) -> list[_Candidate]:
        needed: dict[Note, None] = {}
        waiting = list(notes)
        while waiting:
            note = waiting.pop()
            if note not in self._taken and note not in needed:
                needed[note] = None
                waiting += note.needs
        return list(map(self._candidate, reversed(needed)))

    def _candidate(self, note: Note) -> _Candidate:
        return self._candidates.get(note) or self._candidates.setdefault(note, self._measured(note))

    def _measured(self, note: Note) -> _Candidate:
        size = self._count(f" {note.text}") if note.kind == "name" else self._count(note.text) + 1
        source, is_listed = self._count(note.source), note.kind in FILE_LISTS
        if note.kind in _REFERENCES:
            entry, label = self._entries[note.source], source + _SOURCE_TOKENS
        else:
            entry = self._entries[note.kind, 0 if is_listed else note.order[0]]
            label = _LABEL_TOKENS + (source + 2 if note.source else 0)
        return _Candidate(note, tuple(note.covers), self.weight(note), size, entry, label, source * is_listed)

    def _label(self, each: _Candidate) -> int:
        if each.entry.is_open:
            return each.further_label
        return each.label if each.note.date in self._dates else each.label + self._count(each.note.date) + 2


def _beside(note: Note) -> tuple[tuple[int, int], ...]:
    entry, place = note.order
    return (entry, place - 1), (entry, place + 1)
