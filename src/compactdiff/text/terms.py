"""What a text is about: the stems of its words, and pairs of Chinese characters."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from compactdiff.context.text import HAN, by_script, deferred

_RUN = by_script(rf"[{HAN}]+|[^\W_{HAN}]+")
# "HTTPServer" parts before its last capital, but the plural "URLs" stays whole.
_PART = deferred(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_LONGEST_WORD = 64
"""Anything longer is encoded data, whose parts mean nothing."""
_MOST_REMEMBERED = 2**16
_GRAMMAR = """
    a about after again all also am an and any are as at be because been before being both but by can could d
    did didn do does doesn doing don each for from had has have having he her here hers him his how i if in
    into is isn it its just let ll m may me might more most much must my no nor not now of off on once one
    only or other our out over own re s same shall she should so some such t than that the their them then
    there these they this those through to too under until up us ve very was wasn we were what when where
    which while who whom why will with won would you your
"""
_GRAMMAR_WORDS = frozenset(_GRAMMAR.split())
_GRAMMAR_CHARACTERS = deferred("[的了吗呢吧啊呀嘛哦我你您他她它们这那是和与或也都就还很]")

# A Snowball stemmer keeps the word in hand in its own fields.
_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    """In order, without the words that only carry grammar. `getUserById` gives its parts."""
    return list(_terms(text))


def word_parts(name: str) -> list[str]:
    """In lower case, as they stand: "parse", "http" and "date" for `parseHTTPDate` or `parse_http_date`."""
    return [part.lower() for part in _PART.findall(name)]


def character_pairs(run: str) -> list[str]:
    """Chinese has no spaces, and most of its words have two characters. A single one stays as it is."""
    return [run[at : at + 2] for at in range(len(run) - 1)] or [run]


class WordByWord(dict[str, tuple[str, ...]]):
    """Applies `read` to what stands between spaces. Words recur, and a look-up is quicker than a pattern."""

    def __init__(self, read: Callable[[str], Iterable[str]]) -> None:
        self._read = read

    def __call__(self, text: str) -> Iterator[str]:
        return chain.from_iterable(map(self.__getitem__, text.split()))

    def __missing__(self, word: str) -> tuple[str, ...]:
        found = tuple(self._read(word))
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        return self.setdefault(word, found) if len(word) <= _LONGEST_WORD else found


@WordByWord
def _terms(text: str) -> list[str]:
    return [term for run in _RUN(text).findall(text) for term in _terms_of(run)]


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """The same for the forms of a lower-case English word, such as "painted" and "painting"."""
    with _stemming:
        stemmed: str = _stemmer().stemWord(word)
    return stemmed


@lru_cache(maxsize=2**16)
def _terms_of(run: str) -> tuple[str, ...]:
    if "\u3400" <= run[0] <= "\ufaff":
        parts = filter(None, _GRAMMAR_CHARACTERS.split(run))
        return tuple(chain.from_iterable(map(character_pairs, parts)))
    if len(run) > _LONGEST_WORD:
        return ()
    if run.isdecimal():
        return (run,)
    words = word_parts(run) if run.isascii() else [run.lower()]
    return tuple(stem(word) for word in words if word not in _GRAMMAR_WORDS)


@cache
def _stemmer() -> Any:
    import snowballstemmer  # Without PyStemmer beside it, it loads every language.

    return snowballstemmer.stemmer("english")
