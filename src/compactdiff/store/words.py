"""The words under which a text is indexed. Both databases take them as they are, so both find the same.

A query's word matches the start of an indexed one. That finds `migrations` by `migration` and a commit by
its short hash; indexing `getUserById` under `userbyid` and `byid` too finds it by any run of its parts.
These words are a stored format. A store is asked for the start that all of a word's forms share.
"""

import json
import re
from functools import lru_cache
from operator import add

from compactdiff.context.text import HAN
from compactdiff.text.ranking import Word
from compactdiff.text.terms import stem

_LONGEST = 24
_LONGEST_NAME = 64  # Anything longer is encoded data, whose parts mean nothing.
_PUNCTUATION_TO_SPACE = bytes(b if b > 127 or b == ord("\\") or chr(b).isalnum() else 32 for b in range(256))
_BUT_FOR_UNDERSCORES = bytes(b if b == ord("_") else to for b, to in enumerate(_PUNCTUATION_TO_SPACE))
_LETTERS = re.compile(rf"[^\W_{HAN}]+")
_NAME = rf"[^\W{HAN}]+"
_CHINESE = re.compile(f"[{HAN}]+")
_INNER_PART = re.compile(r"(?<=[a-z0-9])[A-Z]|(?<=[A-Z])[A-Z](?=[a-z])|(?<=[A-Za-z])\d(?=\d\d)")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_ESCAPED_CHARACTERS = re.compile(r"\\\\|(?:\\u[0-9a-fA-F]{4})++")


def searchable(text: str) -> str:
    r"""Spell out JSON's `\uXXXX`, which is how Chinese often stands in tool arguments and results."""
    if "\\u" not in text:
        return text
    return _ESCAPED_CHARACTERS.sub(
        lambda run: run[0] if run[0] == "\\\\" else json.loads(f'"{run[0]}"'), text
    )


class Indexer:
    """Remembers the pieces that it has met, since one conversation's texts share most of theirs.

    With `in_full` it adds stems and names with underscores, so that the index alone can count matches.
    """

    def __init__(self, *, in_full: bool = False) -> None:
        self._words_of = lru_cache(maxsize=2**17)(_all_words_of if in_full else _words_of)
        self._table = _BUT_FOR_UNDERSCORES if in_full else _PUNCTUATION_TO_SPACE

    def __call__(self, text: str) -> str:
        """The words with spaces between. None holds a character that is syntax to a database."""
        pieces = searchable(text).encode(errors="replace").translate(self._table).split()
        return " ".join(map(self._words_of, set(pieces)))


def lookup_words(term: str) -> list[str]:
    """The words that a text must be indexed under if it holds this term of a query."""
    return [word[:_LONGEST] for word in term.split("_")[:_LONGEST] if word]


def full_lookup(word: Word) -> str:
    """The FTS5 query for a word, in an index that was made `in_full`."""
    start = f'"{word.text[:_LONGEST]}"' + "*" * (len(word.text) > 1 or not word.text.isascii())
    return f'({start} OR "{word.stem[:_LONGEST]}")'


def _all_words_of(piece: bytes) -> str:
    words = set(_words_of(piece).split())
    words |= {stem(word) for word in words if word.isascii() and word.isalpha()}
    if b"_" in piece:
        text = piece.decode().lower()
        for name in {*re.findall(_NAME, text), *re.findall(_NAME, _ESCAPED_SPACE.sub(" ", text))}:
            parts = name.split("_")[:_LONGEST]
            words.update("_".join(parts[at:])[:_LONGEST] for at in range(len(parts) - 1))
    return " ".join(words)


def _words_of(piece: bytes) -> str:
    text = piece.decode()
    if piece.isdigit() or (piece.isalpha() and piece.islower()):
        return text[:_LONGEST]
    # In JSON `\name` is a line break and `ame`; in a Windows path it is `name`.
    words = {*_LETTERS.findall(text), *_LETTERS.findall(_ESCAPED_SPACE.sub(" ", text))}
    for name in [word for word in words if len(word) <= _LONGEST_NAME]:
        words.update(name[part.start() :] for part in _INNER_PART.finditer(name))
    for run in _CHINESE.findall(text):
        words.update(map(add, run, run[1:]), run[-1])
    return " ".join(word.lower()[:_LONGEST] for word in words)
