"""What every judge is given, indexed for search, and what it answers."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import accumulate, chain
from math import log
from typing import NamedTuple, Protocol

from compactdiff.context.fact import Fact, Judgement
from compactdiff.context.message import Message
from compactdiff.context.text import deferred, has_chinese, lowered, remembered
from compactdiff.facts.wording.lexicon import lexicon
from compactdiff.facts.wording.statement import Statement
from compactdiff.facts.wording.terms import Term, flatten, terms
from compactdiff.formats.agents.resumption import is_reminder
from compactdiff.text.ranking import rarity
from compactdiff.text.sentences import LIST_ITEM, sentence_spans
from compactdiff.text.terms import WordByWord
from compactdiff.text.terms import terms as stems

# Look for a name, file, value or keyword anywhere in a context.

_WORD = deferred(r"[a-z0-9_]+")
_words_in = WordByWord(_WORD.findall)
_GOES_ON = deferred(r"[a-z0-9_]|(?<=\d)[.,]\d|-[a-z0-9]")
_WENT_BEFORE = deferred(r"(?<=[a-z0-9_])|(?<=\d[.,])\d")
_IN_A_FOLDER = deferred(r"(?<=[a-z0-9_-])|(?<=\w[/.])")
_ESCAPED_CHARACTER = deferred(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
# Many projects have several files of these names, so the name alone does not say which is meant.
_COMMON_FILE = deferred(r"(?:index|main|mod|lib|__init__|utils?|types|config|readme|package|page|route)\.\w+")


class Literals:
    """Everything that the model is sent, with tool output and call arguments."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages

    def find(self, text: str, *, joined: re.Pattern[str] = _WENT_BEFORE) -> str | None:
        """`text` as the context spells it, if it is there in any case and not inside a longer word."""
        wanted = _folded(text.strip())
        if not wanted or not self._words.issuperset(_WORD.findall(wanted)):
            return None
        start = -1
        while (start := self._folded.find(wanted, start + 1)) >= 0:
            end = start + len(wanted)
            joined_left = _WORD.match(wanted) and joined.match(self._folded, start)
            joined_right = _WORD.match(wanted[-1]) and _GOES_ON.match(self._folded, end)
            if not joined_left and not joined_right:
                return self._text[start:end]
        return None

    def find_tail(self, path: str) -> str | None:
        """The longest end of a path that is there and still tells the file from others."""
        parts = path.replace("\\", "/").strip("/").split("/")[-8:]
        name = parts[-1].lower()
        longest = None
        for count in range(2, len(parts) + 1):
            if not (found := self.find("/".join(parts[-count:]))):
                break
            longest = found
        if longest or "." not in name or _COMMON_FILE.fullmatch(name):
            return longest
        return self.find(name, joined=_IN_A_FOLDER)  # in another folder it is another file

    @cached_property
    def _text(self) -> str:
        pieces = []
        for message in self._messages:
            pieces.append(message.text)
            pieces += (_ESCAPED_CHARACTER.sub(_unescaped, call.arguments) for call in message.calls)
        return "\n".join(pieces)

    @cached_property
    def _folded(self) -> str:
        return _folded(self._text)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(_words_in(self._folded))


def _folded(text: str) -> str:
    """Lower case with every character in its place; JSON's escaped line breaks end a word as real ones do."""
    return lowered(text).replace("\\n", "  ").replace("\\t", "  ")


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16))


# The prose of a context, cut into sentences and indexed for search.

_LONGEST_PASSAGE = 600
_MOST_POSTINGS = 500
_FENCE = deferred(r"^[ \t]*```(\w*)", re.MULTILINE)
_PROSE_FENCES = ("", "md", "markdown", "text", "txt", "xml", "json", "yaml")
_HEADING = deferred(r"#{1,6} .*|.*[:：][*_ ]*|[-\d.* ]*\*\*[^*]*\*\*|【[^】]*】")


class Passage(NamedTuple):
    """A sentence, or a run of them, in a message."""

    message: Message
    start: int
    end: int
    heading: str
    """The line that introduces its list or section."""

    @property
    def text(self) -> str:
        return self.message.text[self.start : self.end]


class Passages:
    """Tool output and code are left out: words that happen to be there do not carry an instruction."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.sentences = [passage for message in messages for passage in _sentences(message)]
        self._runs: dict[tuple[str, int], set[int]] = {}
        """Where those runs of so many sentences start that hold a stem."""

    def quoting(self, text: str) -> Iterator[Passage]:
        """The passages that hold `text` word for word, apart from case, spacing and markup."""
        words = flatten(text)
        flat, starts = self._flat
        position = flat.find(" " + words) if words else -1
        while position >= 0:
            first, last = (bisect_right(starts, at) - 1 for at in (position, position + len(words) - 1))
            if passage := self._run(first, last):
                yield passage
            position = flat.find(" " + words, position + len(words))

    def nearest(self, statement: Statement, count: int) -> list[Passage]:
        """The sentences that share the most with `statement`, rare terms counting for more."""
        scores: dict[int, float] = defaultdict(float)
        for mention in statement.mentions:
            term = mention.term
            places = self._places((*term.senses, *term.parts, *lexicon().opposites.get(term.key, ())))
            score = mention.weight * rarity(len(places), len(self.sentences))
            for place in places:
                scores[place] += score
        return [self.sentences[place] for place in nlargest(count, sorted(scores), key=scores.__getitem__)]

    def share_of(self, said: set[str], reach: int | None = 3) -> float:
        """The most of these stems that so many sentences in a row hold; with no `reach`, all together."""
        held = said & self._stems.keys()
        if reach is None:
            return len(held) / len(said)
        for stem in held:
            if (stem, reach) not in self._runs:
                self._runs[stem, reach] = {at - n for at in self._stems[stem] for n in range(reach)}
        runs = Counter(chain.from_iterable(self._runs[stem, reach] for stem in held))
        return max(runs.values(), default=0) / len(said)

    def is_foreign_to(self, text: str) -> bool:
        """Whether the summary is written in the other language, so that it may say the same unseen."""
        return self._is_chinese is not None and self._is_chinese != has_chinese(text)

    def summary_first(self) -> list[Passage]:
        return sorted(self.sentences, key=lambda passage: passage.message.voice != "summary")

    def surprise(self, term: Term) -> float:
        """How much it says of a sentence that it holds `term`: nothing if they all do."""
        return log(len(self.sentences) / (len(self._places(term.senses[:2])) or 1))

    def _places(self, senses: Iterable[str]) -> set[int]:
        return {place for sense in senses for place in self._index.get(sense, ())[:_MOST_POSTINGS]}

    def _run(self, first: int, last: int) -> Passage | None:
        opening, closing = self.sentences[first], self.sentences[last]
        return opening._replace(end=closing.end) if opening.message is closing.message else None

    @cached_property
    def _is_chinese(self) -> bool | None:
        told = [passage.text for passage in self.sentences if passage.message.voice == "summary"]
        return 3 * sum(map(has_chinese, told)) > len(told) if told else None

    @cached_property
    def _stems(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for place, passage in enumerate(self.sentences):
            for stem in set(stems(passage.text)):
                index[stem].append(place)
        return index

    @cached_property
    def _flat(self) -> tuple[str, list[int]]:
        pieces = [flatten(passage.text) for passage in self.sentences]
        return " " + "".join(pieces), list(accumulate(map(len, pieces), initial=0))

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for place, passage in enumerate(self.sentences):
            for sense in {sense for term in terms(passage.text) for sense in term.senses + term.parts}:
                index[sense].append(place)
        return index


def _sentences(message: Message) -> Iterator[Passage]:
    for at, block_end in _prose(message):
        for start, end, heading in _headed_spans(message.text[at:block_end]):
            yield Passage(message, at + start, at + end, heading)


@remembered
def _headed_spans(prose: str) -> list[tuple[int, int, str]]:
    spans, heading, position = [], "", 0
    for line in prose.split("\n"):
        for start, end in sentence_spans(line):
            for cut in range(position + start, position + end, _LONGEST_PASSAGE):
                spans.append((cut, min(cut + _LONGEST_PASSAGE, position + end), heading))
        position += len(line) + 1
        bare = line.strip()
        if len(bare) <= 80 and _HEADING.fullmatch(bare):
            heading = bare
        elif bare and not LIST_ITEM.match(bare) and not heading.startswith("#"):
            heading = ""
    return spans


def _prose(message: Message) -> Iterator[tuple[int, int]]:
    """The spans of a message that somebody wrote to be read."""
    is_output = message.voice == "injected" or (message.role == "tool" and message.voice == "own")
    if is_output and not is_reminder(message):
        if message.typed and (start := message.text.find(message.typed)) >= 0:
            yield start, start + len(message.typed)
        return
    start, fences = 0, _FENCE.finditer(message.text)
    for opening in fences:
        closing = next(fences, None)
        if closing and opening[1].lower() not in _PROSE_FENCES:
            yield start, opening.start()
            start = closing.end()
    yield start, len(message.text)


@dataclass
class Sides:
    """The two contexts of one compaction."""

    before: Sequence[Message]
    after: Sequence[Message]
    history: Sequence[Message]
    """All that was said in the session, where a fact's `message` points."""

    def around(self, fact: Fact, reach: int) -> str:
        """The fact where it was said, with so many characters on each side."""
        source = self.history[fact.message].text if 0 <= fact.message < len(self.history) else ""
        start = source.find(fact.text)
        return source[max(0, start - reach) : start + len(fact.text) + reach] if start >= 0 else ""

    @cached_property
    def passages(self) -> Passages:
        """The prose of `after`, indexed once for all judges."""
        return Passages(self.after)

    @cached_property
    def literals(self) -> Literals:
        return Literals(self.after)


class Judge(Protocol):
    """Gives one judgement for each fact, in order: `unknown` where it cannot decide."""

    name: str

    def judge(self, facts: Sequence[Fact], sides: Sides) -> list[Judgement]: ...
