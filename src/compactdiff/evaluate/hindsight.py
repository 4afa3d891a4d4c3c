"""What the rest of a session shows to have been needed, found without the fact finders.

The engine chooses by those finders, so a score that rested on them would flatter it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

from msgspec import Struct

from compactdiff.context.message import Message
from compactdiff.context.text import one_line
from compactdiff.text.terms import terms

_Item = TypeVar("_Item")

_WORD = re.compile(r"[\w-]{1,80}+(?:\.[a-z]{1,4}\b)?", re.ASCII)
_UNGUESSABLE = re.compile(r"\w[_.-]\w|[a-z][A-Z]|\d")
_SHORTEST_NAME = 6
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n")
_SHORTEST_SENTENCE = 15  # bytes
_MOST_SENTENCES = 2000
_FEWEST_TERMS, _MOST_TERMS = 3, 2 / 3


class Survival(Struct, frozen=True):
    kept: int
    total: int

    @property
    def share(self) -> float | None:
        return self.kept / self.total if self.total else None


class Hindsight:
    def __init__(self, before: Sequence[Message], later: Sequence[Message]) -> None:
        self._names = _names_needed(before, later)
        said = list(
            dict.fromkeys(sentence for message in before for sentence in _sentences(message.user_words))
        )
        self._sentences = _sample(said)
        answered = (frozenset(terms(piece)) for text in _answers(before) for piece in _sentences(text))
        self._answers = _sample([words for words in dict.fromkeys(answered) if len(words) >= _FEWEST_TERMS])

    def names(self, context: Sequence[Message]) -> Survival:
        """Of the names that later tool calls used before anything showed them again."""
        held = {name for message in context for name in _names(message)}
        return Survival(len(self._names & held), len(self._names))

    def sentences(self, context: Sequence[Message]) -> Survival:
        """Of the user's sentences, word for word; in a huge session, of an even sample of them."""
        text = one_line("\n".join(message.text for message in context))
        return Survival(sum(sentence in text for sentence in self._sentences), len(self._sentences))

    def answers(self, context: Sequence[Message]) -> Survival:
        """Of the sentences in the agent's answers: kept if one line holds most of a sentence's terms."""
        lines = {line for message in context if message.role != "tool" for line in message.text.split("\n")}
        holders: dict[str, set[int]] = defaultdict(set)
        for number, line in enumerate(lines):
            for term in terms(line):
                holders[term].add(number)

        def is_kept(words: frozenset[str]) -> bool:
            shared = Counter(chain.from_iterable(holders[term] for term in words))
            return max(shared.values(), default=0) >= _MOST_TERMS * len(words)

        return Survival(sum(map(is_kept, self._answers)), len(self._answers))


def _sample(items: list[_Item]) -> list[_Item]:
    return items[:: len(items) // _MOST_SENTENCES + 1]


def _answers(messages: Sequence[Message]) -> Iterator[str]:
    """What the agent said when it handed the turn back, as against its remarks between tool calls."""
    spoken = [m for m in messages if m.user_words or (m.role == "assistant" and m.voice == "own")]
    for message, following in zip_longest(spoken, spoken[1:]):
        if message.role == "assistant" and not message.calls and (not following or following.user_words):
            yield message.text


def _names_needed(before: Sequence[Message], later: Sequence[Message]) -> set[str]:
    unseen = {name for message in before if message.role != "system" for name in _names(message)}
    needed: set[str] = set()
    for message in later:
        needed |= unseen.intersection(_in_calls(message))
        if message.role != "assistant":
            unseen.difference_update(_names(message))
    return needed


def _names(message: Message) -> Collection[str]:
    return {*_unguessable(message.text), *_in_calls(message)}


def _in_calls(message: Message) -> Iterator[str]:
    """Keys such as "file_path" come from the tool's definition, and not from the context."""
    for call in message.calls:
        yield from _unguessable(_ESCAPE.sub(" ", re.sub(r'(?<!\\)"\w{1,80}" ?:', " ", call.arguments)))


def _unguessable(text: str) -> Iterator[str]:
    """Identifiers, file names and ids."""
    words = (word.strip("-") for word in set(_WORD.findall(text)))
    return (word for word in words if len(word) >= _SHORTEST_NAME and _UNGUESSABLE.search(word))


def _sentences(text: str) -> Iterator[str]:
    pieces = map(one_line, _SENTENCE_END.split(text))
    return (piece for piece in pieces if len(piece.encode("utf-8", "replace")) >= _SHORTEST_SENTENCE)
