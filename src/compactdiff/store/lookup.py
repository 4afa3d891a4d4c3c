"""The store as an archive to search: its index names the likeliest originals, and its batches their order."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.store.database import Database, Reading
from compactdiff.store.originals import Original, Place, read_message, read_originals, read_places
from compactdiff.store.search import MOST_SPOKEN, STRIDE, Archive, Candidates, Found, Sql, likeliest
from compactdiff.store.words import lookup_words
from compactdiff.text.ranking import Query, Word, excerpt

Read = Callable[[], AbstractContextManager[tuple[Reading, str]]]

_MOST_CANDIDATES = 2_000
_ORIGINALS = "(SELECT key, precedence, length(message) AS size, key AS time FROM originals) stored"


class Match(Struct, frozen=True):
    """An original, and the passage of it that starts at about character `start` of its `full_text`."""

    original: Original
    passage: str
    start: int
    score: float
    """Above 1 if the query stands there as a phrase; otherwise the share of it that the passage covers."""


class StoredArchive(Archive):
    """One conversation's originals, or all. Each step reads anew, so that no writer waits for a model."""

    def __init__(self, database: Database, reading: Read, scope: str) -> None:
        self._database, self._reading, self._scope = database, reading, scope
        self._orders: dict[int, list[tuple[Place, float]]] = {}
        self._places: dict[int, int] = {}

    def candidates(self, query: Query) -> Candidates:
        likely = likeliest(self._database.run, query, self._holding, _ORIGINALS, _MOST_CANDIDATES)
        return likely._replace(places=self._placed(likely.places))

    def read(self, places: Iterable[int]) -> dict[int, Message]:
        wanted = {place: entry[0] for place in places if (entry := self._entry(place))}
        with self._reading() as (reading, _):
            query, keys = "SELECT key, message FROM originals WHERE key IN", [k for k, *_ in wanted.values()]
            stored = {key: read_message(data) for key, data in reading.run_for_each(query, among=keys)}
        return {
            place: replace(stored[key], time=time, line=line)
            for place, (key, time, line) in wanted.items()
            if key in stored
        }

    def spoken(self, conversation: int | None) -> Sequence[int]:
        scope = self._scope if conversation is None else f"conversation = {conversation:d}"
        query = f"SELECT key FROM originals WHERE {scope} AND precedence < 2 ORDER BY key DESC LIMIT ?"
        keys = {key for (key,) in self._database.run(query, MOST_SPOKEN)}
        # Every "yes" is one original, and answers something else each time.
        orders = [(owner, self._orders[owner]) for owner in {at // STRIDE for at in self._placed(list(keys))}]
        return [
            owner * STRIDE + position
            for owner, order in orders
            for position, ((key, *_), _) in enumerate(order)
            if key in keys
        ][-MOST_SPOKEN:]

    def saved(self, place: int) -> float:
        """When the message was stored."""
        return self._orders[place // STRIDE][place % STRIDE][1]

    def matches(self, found: Sequence[Found]) -> dict[int, Match]:
        """By place. One that was deleted meanwhile is left out."""
        keys = {each.place: entry[0][0] for each in found if (entry := self._entry(each.place))}
        with self._reading() as (reading, _):
            originals = read_originals(reading, list(keys.values()))
        return {
            each.place: Match(
                replace(originals[keys[each.place]], message=each.message),
                excerpt(each.text, each.passage),
                each.passage[0],
                each.score,
            )
            for each in found
            if keys[each.place] in originals
        }

    def _holding(self, word: Word | None) -> Sql:
        # A single letter starts too many words to tell anything.
        lookups = [
            self._database.holders(part, as_prefix=len(part) > 1 or not part.isascii())
            for part in lookup_words(word.root if word else "")
        ]
        conditions = " AND ".join([self._scope, *(f"key IN ({sql})" for sql, _ in lookups)])
        return f"SELECT key FROM originals WHERE {conditions}", [part for _, part in lookups]

    def _placed(self, keys: Sequence[int]) -> list[int]:
        """Where each original last stood."""
        with self._reading() as (reading, _):
            rows = reading.run_for_each("SELECT conversation FROM originals WHERE key IN", among=keys)
            for owner in {owner for (owner,) in rows} - self._orders.keys():
                batches = read_places(reading, f"conversation = {owner:d}")
                self._orders[owner] = order = [(each, time) for time, _, batch in batches for each in batch]
                self._places |= {key: owner * STRIDE + at for at, ((key, *_), _) in enumerate(order)}
        return [self._places[key] for key in keys if key in self._places]

    def _entry(self, place: int) -> tuple[Place, float] | None:
        order = self._orders.get(place // STRIDE, ())
        return order[place % STRIDE] if place % STRIDE < len(order) else None
