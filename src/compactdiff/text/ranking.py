"""Rank texts by how much of a query their best passage holds, with rare words counting most."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from compactdiff.context.masking.scanner import Span as Span
from compactdiff.context.masking.scanner import merged
from compactdiff.context.text import HAN, deferred, has_chinese, lowered
from compactdiff.text.terms import character_pairs, stem, terms

# Chinese ranges are slow to compile, so these wait until they are used.
_RUN = rf"[{HAN}]+|[^\W_{HAN}]+(?:_+[^\W_{HAN}]+)*"
_LETTER = rf"[^\W_{HAN}]"
# A word also starts inside a name such as getUserById or ORD48213, and after a JSON escape.
_WORD = (
    rf"(?:(?<!{_LETTER})|(?<=\\[nrt])|(?<=[a-z0-9])(?=[A-Z])|(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d{{3}}))"
    rf"(?:[A-Z]+(?![a-z])|[A-Z]?(?:(?![A-Z\d]){_LETTER})+|\d+)"
)
_CHANGING_END = deferred(r"(?<=..)(?:[ei]|(?<=b)l)$")  # As in hope(ing), happi(y) and possibl(ility).
_ASKING = deferred("为什么|什么时候|什么|怎么样?|哪[里儿个些]|多少|如何|是否|有没有")
_MOST_WORDS, _MOST_MARKS = 96, 32
_SENTENCE = 4
"""Chinese characters from which a run is more than one word."""
_WEAK, _STARTS_SO, _ELSEWHERE = 0.3, 0.5, 0.3
_WINDOW, _AROUND = 320, 240


class Word(NamedTuple):
    """One word of a query, in lower case, or a pair of Chinese characters. Grammar weighs nothing."""

    text: str
    weight: float = 1

    @property
    def stem(self) -> str:
        return stem(self.text) if self.text.isascii() and self.text.isalpha() else self.text

    @property
    def root(self) -> str:
        """What its forms begin with."""
        root = _CHANGING_END.sub("", self.stem)
        return root if self.text.startswith(root) else self.text


class Mark(NamedTuple):
    """Where a text has a word of the query. A longer word that only starts so has less credit."""

    start: int
    end: int
    word: Word
    credit: float


class Query:
    """Plain words, never syntax. `typed` has every one; `words` has those that texts are ranked by."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.typed = _words(self.text)
        asked = _words(_ASKING.sub(" ", self.text), with_characters=True)
        self.words = [word for word in asked if word.weight] or [Word(word.text) for word in self.typed]
        self._forms = [(word, word.root, word.stem, has_chinese(word.text)) for word in self.words]
        pieces = lowered(self.text).split()
        self._phrase = re.compile(r"\s+".join(map(re.escape, pieces)) or "(?!)")

    def weights(self, holders: Mapping[Word, int], texts: int) -> dict[Word, float]:
        """Each word's share of the query, given how many of the texts hold it."""
        worth = {word: word.weight * rarity(holders.get(word, 0), texts) for word in self.words}
        total = sum(worth.values())
        return {word: value / total for word, value in worth.items()}

    def find(self, text: str) -> tuple[list[Mark], Span | None]:
        """Where the text has the words, in order, and where it first has the query as a phrase."""
        lower, marks = lowered(text), list[Mark]()
        for form in self._forms:
            if form[1] in lower:
                marks += islice(_marks(text, lower, *form), _MOST_MARKS)
        phrases = (found.span() for found in self._phrase.finditer(lower))
        return sorted(marks), next((span for span in phrases if _may_start(text, span[0])), None)

    def anywhere(self, text: str) -> Span | None:
        """Where the text first has the query as a phrase, even in the middle of a word."""
        found = self._phrase.search(lowered(text))
        return found.span() if found else None

    def spans(self, text: str) -> tuple[Span, ...]:
        """What to highlight, in order and never overlapping."""
        marks, phrase = self.find(text)
        spans = [(mark.start, mark.end) for mark in marks if mark.word.weight == 1]
        return tuple(merged([*spans, phrase] if phrase else spans))


@dataclass(frozen=True)
class Hit:
    """The text at `index`, and the span of it in which the query's words stand closest."""

    index: int
    score: float
    """The share of the query that it covers, and 1 more if it has the query as a phrase."""
    span: Span | None = None
    own: float = 0
    """Its score without what its neighbours lent."""
    is_phrase: bool = False


def rarity(holders: float, texts: int) -> float:
    """What it says of a text that it has a term, which `holders` of so many texts have."""
    return math.log(1 + max(texts, 1) / max(holders, 1))


def distinctness(texts: Sequence[Iterable[str]]) -> dict[str, float]:
    """For each of the texts' terms, 1 if a single text has it, and nearly 0 if all do."""
    holders = Counter(chain.from_iterable(texts))
    return {term: 1 - math.log(count, len(texts) + 1) for term, count in holders.items()}


def rank(query: str, texts: Sequence[str]) -> list[Hit]:
    """The texts that hold any of the query, best first."""
    return rank_among(Query(query), dict(enumerate(texts)))


def rank_among(
    query: Query,
    texts: Mapping[int, str],
    *,
    size: int | None = None,
    holders: Mapping[Word, int] | None = None,
    nearby: Mapping[int, float] | None = None,
) -> list[Hit]:
    """Like `rank`, for texts that were picked from a collection of `size`, where `holders` have each word.

    With `nearby`, a text lends its words to those at these distances after it, at these shares of their
    credit. One that has only borrowed words is a hit with no span, even if it is not among `texts`.
    """
    found = {index: places for index, text in texts.items() if any(places := query.find(text))}
    if not found:
        inside = ((index, query.anywhere(text)) for index, text in texts.items())
        found = {index: ([], span) for index, span in inside if span}
    counted = Counter(word for marks, _ in found.values() for word in {mark.word for mark in marks})
    weights = query.weights(holders or counted, size or len(texts))
    own = {index: _best_passage(marks, phrase, weights) for index, (marks, phrase) in found.items()}
    credits = {index: dict(held) for index, (_, held) in own.items()}
    for index, (_, held) in own.items():
        for distance, share in nearby.items() if nearby and held else ():
            borrower = credits.setdefault(index + distance, {})
            for word, credit in held.items():
                borrower[word] = max(borrower.get(word, 0), credit * share)

    def hit(index: int) -> Hit:
        score = _share(credits[index], weights)
        if index not in own:
            return Hit(index, score)
        (span, held), is_phrase = own[index], found[index][1] is not None
        return Hit(index, score + is_phrase, span, _share(held, weights) + is_phrase, is_phrase)

    return sorted(map(hit, credits), key=lambda each: (-each.score, each.index))


def passage(text: str, span: Span | None, around: int = _AROUND) -> Span:
    """Widen a span by some context, to whole lines or else whole words. With none, the text's opening."""
    start, end = span or (0, 0)
    if len(text) <= end - start + 2.5 * around:
        return 0, len(text)
    left = max(min(start - around, len(text) - (end - start) - 2 * around), 0)
    right = min(left + (end - start) + 2 * around, len(text))
    if left:
        left = text.find("\n", left, start) + 1 or text.find(" ", left, start) + 1 or left
    if right < len(text):
        least = max(end, right - around)
        right = next((at for gap in "\n " if (at := text.rfind(gap, least, right)) >= 0), right)
    return left, right


def excerpt(text: str, span: Span) -> str:
    """That part of the text, with an ellipsis wherever it goes on."""
    start, end = span
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))


def _words(text: str, *, with_characters: bool = False) -> list[Word]:
    words: dict[str, float] = {}
    for run in re.findall(_RUN, lowered(text)):
        if not has_chinese(run):
            words[run] = float(bool(terms(run)) or len(run) > 24)
            continue
        # A pair with a character of grammar may still be a word, as 成都 is.
        for pair in character_pairs(run):
            words[pair] = 1 if terms(pair) == [pair] or run == pair else _WEAK * bool(terms(pair))
        if with_characters and len(run) >= _SENTENCE:
            words = {character: _WEAK for character in run if terms(character)} | words
    return sorted((Word(*word) for word in words.items()), key=lambda word: -word.weight)[:_MOST_WORDS]


def _marks(text: str, lower: str, word: Word, root: str, stemmed: str, is_chinese: bool) -> Iterator[Mark]:
    at, match = -1, re.compile(_WORD).match
    while (at := lower.find(root, at + 1)) >= 0:
        end = at + len(word.text)
        if is_chinese:
            yield Mark(at, end, word, 1)
        elif whole := match(text, at):
            if stem(lower[at : whole.end()]) == stemmed:
                yield Mark(at, whole.end(), word, 1)
            elif lower.startswith(word.text, at):
                if not lower[end : end + 1].isalnum() or _may_start(text, end):
                    yield Mark(at, end, word, 1)
                elif len(word.text) > 1:
                    yield Mark(at, end, word, _STARTS_SO)


def _may_start(text: str, at: int) -> bool:
    return not text[at].isalnum() or has_chinese(text[at]) or bool(re.compile(_WORD).match(text, at))


def _best_passage(
    marks: Sequence[Mark], phrase: Span | None, weights: Mapping[Word, float]
) -> tuple[Span, dict[Word, float]]:
    """The span that covers most, and each word's credit: less for one that stands only outside it."""
    everywhere = _credits(marks)
    if phrase:
        return phrase, everywhere
    best, most, utmost, last = marks, 0.0, _share(everywhere, weights), 0
    for first, mark in enumerate(marks):
        reached = last
        while last < len(marks) and (last == first or marks[last].end - mark.start <= _WINDOW):
            last += 1
        if last > reached:
            window = marks[first:last]
            if (share := _share(_credits(window), weights)) > most:
                best, most = window, share
                if most >= utmost:
                    break
    outside = {word: credit * _ELSEWHERE for word, credit in everywhere.items()}
    return (best[0].start, max(mark.end for mark in best)), outside | _credits(best)


def _share(credits: Mapping[Word, float], weights: Mapping[Word, float]) -> float:
    """A query of punctuation alone has no words to miss."""
    return sum(weights[word] * credit for word, credit in credits.items()) if weights else 1


def _credits(marks: Iterable[Mark]) -> dict[Word, float]:
    credits: dict[Word, float] = {}
    for _, _, word, credit in marks:
        if credit > credits.get(word, 0):
            credits[word] = credit
    return credits
