"""Choose the notes that give the most for the tokens there are."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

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


class Coverage:
    """What it adds to tell each term, name or line. Told once, it keeps the share `fade` of that.

    A reply gains `outcome` times more while nothing says what came of its turn.
    """

    def __init__(
        self, worth: Mapping[str, float], *, base: float = 0, fade: float = 0, outcome: float = 0
    ) -> None:
        self._worth = defaultdict(float, worth)
        self._base, self._fade = base, fade
        self._untold: dict[int, float] = defaultdict(lambda: outcome)
        self._gains: dict[Note, float] = {}

    def gain(self, note: Note) -> float:
        if note not in self._gains:
            gain = note.value * (self._base + math.fsum(map(self._worth.__getitem__, note.covers)))
            self._gains[note] = gain * (1 + self._untold[note.turn]) if note.kind == "answer" else gain
        return self._gains[note]

    def tell(self, note: Note) -> None:
        self._gains.clear()
        for key in note.covers:
            self._worth[key] *= self._fade
        if note.kind == "answer":
            self._untold[note.turn] /= 2 ** (len(note.covers) / _AN_OUTCOME)


class Selection:
    def __init__(self, room: int, count: TokenCounter, weigh: Callable[[Note], float]) -> None:
        self.left = room
        self.scraps = room * _SCRAPS
        self.weight = cache(weigh)
        self._count = cache(count)
        self._size = cache(self._tokens)
        self._taken: dict[Note, None] = {}
        self._places: set[tuple[object, int]] = set()
        self._entries: set[object] = set()
        self._names: dict[str, Note] = {}

    @property
    def chosen(self) -> list[Note]:
        """In the order of choosing, so each comes after those that it needs."""
        return list(self._taken)

    def price(self, notes: Iterable[Note]) -> int:
        """Of notes with all that they need, each label counted once."""
        needed = self._with_needs(notes)
        labels = {_entry(note): self._label(note) for note in needed}
        return sum(map(self._size, needed)) + sum(labels.values())

    def take(self, notes: Iterable[Note], coverage: Coverage | None = None) -> None:
        for note in self._with_needs(notes):
            self.left -= self._size(note) + self._label(note)
            if note.kind == "excerpt":  # A name that now stands in its context need not be listed too.
                for listed in filter(None, (self._names.pop(key, None) for key in note.covers)):
                    del self._taken[listed]
                    self.left += self._size(listed)
            elif note.kind == "name":
                self._names[note.text] = note
            self._taken[note] = None
            self._entries.update((_entry(note), note.date))
            self._places.add((_entry(note), note.order[0] * 2**20 + note.order[1]))
            if coverage:
                coverage.tell(note)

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
        notes = [
            note for note in notes if note not in self._taken and note.value > 0 and self.weight(note) > 0
        ]
        waiting: dict[object, list[int]] = defaultdict(list)
        for place, note in enumerate(notes):
            for key in (
                _entry(note),
                *note.needs,
                (note.order[0], note.order[1] + 1),
                (note.order[0], note.order[1] - 1),
            ):
                waiting[key].append(place)
        heap = [(-self._density(note, coverage), place) for place, note in enumerate(notes)]
        heapq.heapify(heap)
        while heap and -heap[0][0] > least and misses < _GIVE_UP_AFTER:
            place = heapq.heappop(heap)[1]
            density = self._density(note := notes[place], coverage)
            if density <= least:
                continue
            if heap and density < -heap[0][0]:
                heapq.heappush(heap, (-density, place))
            elif self.left - self.price([note]) < floor:
                misses += 1
            else:
                taken = self._with_needs([note])
                self.take(taken, coverage)
                cheaper = (waiting.pop(key, ()) for new in taken for key in (_entry(new), new, new.order))
                for other in set().union(*cheaper):
                    heapq.heappush(heap, (-self._density(notes[other], coverage), other))

    def _density(self, note: Note, coverage: Coverage) -> float:
        if note in self._taken:
            return 0
        gain, cost = self.weight(note) * coverage.gain(note), float(self._size(note))
        if note.kind in _REFERENCES:
            cost += self._label(note) / (_SHARED_BY if note.text else 1)
        else:
            cost += self._label(note)
            for needed in self._with_needs(note.needs) if note.needs else ():
                gain += self.weight(needed) * coverage.gain(needed)
                cost += self._size(needed) + self._label(needed) * (needed.order[0] != note.order[0])
        entry, place = _entry(note), note.order[0] * 2**20 + note.order[1]
        if (entry, place - 1) in self._places or (entry, place + 1) in self._places:
            return gain * _ADJOINING / cost
        return gain / (cost + _GAP_TOKENS.get(note.kind, 1))

    def _with_needs(self, notes: Iterable[Note]) -> list[Note]:
        needed: dict[Note, None] = {}
        waiting = list(notes)
        while waiting:
            note = waiting.pop()
            if note not in self._taken and note not in needed:
                needed[note] = None
                waiting += note.needs
        return list(reversed(needed))

    def _tokens(self, note: Note) -> int:
        return self._count(f" {note.text}") if note.kind == "name" else self._count(note.text) + 1

    def _label(self, note: Note) -> int:
        """An estimate. The text is measured once it is written."""
        if _entry(note) in self._entries:
            return self._count(note.source) if note.kind in FILE_LISTS else 0
        date = self._count(note.date) + 2 if note.date and note.date not in self._entries else 0
        if note.kind in _REFERENCES:
            return self._count(note.source) + _SOURCE_TOKENS
        return date + _LABEL_TOKENS + (self._count(note.source) + 2 if note.source else 0)


def _entry(note: Note) -> object:
    if note.kind in FILE_LISTS:
        return note.kind
    return note.source if note.kind in _REFERENCES else (note.kind, note.order[0])
