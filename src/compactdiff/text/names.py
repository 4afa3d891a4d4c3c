"""Names: what must be copied to be right, because knowing the language does not tell how it is spelt."""

import re
from collections.abc import Iterator

from compactdiff.text.terms import word_by_word

_RUN = re.compile(
    r"""(["'`=]?) (?<![\w@/~.-]) (?![A-Z]?[a-z]++(?![\w@/-]|[.:][\w/]))  # Most runs are plain words.
    ((?:[a-z]{2,10}://)? [\w@/~.-]{4,200}+) (?!\w)""",
    re.ASCII | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:[nt]|u[\da-f]{4})")
_HAS_AN_ENDING = re.compile(r"\w\w\.[a-z][a-z\d]{0,4}$|\d\.\d+\.\d")
_MAY_BE_ENGLISH = re.compile(r"(?:[A-Z]?[a-z]+|\d+)[-/][a-z]+|[A-Z]{4,5}")
"""Such as "read-only", "and/or" and "NOTE". These are names only where quoted or given as a value."""
_SHORTEST = 4
_LONGEST_NUMBER = 4
"""Digits. A longer number is an id rather than an amount."""


def names_in(text: str) -> list[str]:
    """Each once, in order: identifiers, ids, constants, flags, branches, hosts, addresses and paths."""
    return list(dict.fromkeys(_names(_ESCAPE.sub(" ", text) if "\\" in text else text)))


@word_by_word
def _names(text: str) -> Iterator[str]:
    for quote, run in _RUN.findall(text):
        run = run.rstrip("./-@").removeprefix("./").removeprefix("...").removeprefix("//")
        if not quote and _MAY_BE_ENGLISH.fullmatch(run):
            continue
        # A dot joins a file's name to its ending, but an object to a member that is a name by itself.
        is_one = "/" in run or "@" in run or _HAS_AN_ENDING.search(run)
        yield from filter(_is_name, [run] if is_one else run.split("."))


def _is_name(word: str) -> bool:
    if len(word) < _SHORTEST:
        return False
    if word.isdigit():
        return len(word) > _LONGEST_NUMBER
    if word.isalpha():
        return not (word.islower() or word.istitle())
    return any(map(str.isalpha, word)) or word.count(".") > 1
