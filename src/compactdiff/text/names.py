"""Names: what must be copied to be right, because knowing the language does not tell how it is spelt."""

import re
from collections.abc import Iterator

from compactdiff.context.text import deferred
from compactdiff.text.terms import WordByWord

_RUN = deferred(
    r"""(["'`=]?) (?<![\w@/~.-]) (?![A-Z]?[a-z]++(?![\w@/-]|[.:][\w/]))  # Most runs are plain words.
    ((?:[a-z]{2,10}://)? [\w@/~.-]{4,200}+) (?!\w)""",
    re.ASCII | re.VERBOSE,
)
_ESCAPE = deferred(r"\\(?:[nt]|u[\da-f]{4})")
_HAS_AN_ENDING = deferred(r"\w\w\.[a-z][a-z\d]{0,4}$|\d\.\d+\.\d")
_MAY_BE_ENGLISH = deferred(r"(?:[A-Z]?[a-z]+|\d+)[-/][a-z]+|[A-Z]{4,5}")
"""Such as "read-only", "and/or" and "NOTE". These are names only where quoted or given as a value."""
_ID = deferred(
    r"""\#\d+ | [A-Z]{2,10}-\d{2,}[\w-]* | [\w.+-]+@[\w-]+\.[\w.]+ | \d{1,3}(?:\.\d{1,3}){3}
    | (?=.*\d)(?=.*[a-f])[0-9a-f-]{7,64}
    | (?=.*\d)(?=.*[A-Z].*[A-Z])(?!\d+[A-Z]+$)[A-Z0-9]{5,24} | [A-Z]\d{4,}
    | [A-Za-z][\w-]*[_-][A-Za-z]*\d[\w-]*""",
    re.VERBOSE | re.ASCII,
)
_IDENTIFIER = deferred(
    r"""\w*[A-Za-z]_[\w./-]+ | [a-z]{2,}[A-Z]\w+ | [A-Z][a-z0-9]+(?:[A-Z][a-z0-9]+){2,}
    | [\w.~/-]*\w\w\.[a-zA-Z]\w+ | (?:feat|feature|fix|bugfix|hotfix|release|chore|origin)/[\w./-]+
    | [.~]?/[\w.-]+/[\w./-]+""",
    re.VERBOSE | re.ASCII,
)
_TICKET = deferred(r"(?<![\w./@#-])#\d{2,7}\b", re.ASCII)
_SHORTEST, _LONGEST = 4, 120
_LONGEST_NUMBER = 4
"""Digits. A longer number is an id rather than an amount."""


def names_in(text: str) -> list[str]:
    """Each once, in order: identifiers, ids, constants, flags, branches, hosts, addresses and paths."""
    return list(dict.fromkeys(_names(_ESCAPE.sub(" ", text) if "\\" in text else text)))


def name_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the names stand whose form alone marks them as code, a file or an id. They are kept whole."""
    for run in _RUN.finditer(text):
        word = run[2].rstrip("./-@")
        if is_id(word) or (_SHORTEST <= len(word) <= _LONGEST and _IDENTIFIER.fullmatch(word)):
            yield run.start(2), run.start(2) + len(word)
    yield from (ticket.span() for ticket in _TICKET.finditer(text))


def is_id(word: str) -> bool:
    """Whether it is a name that could not be guessed again: a ticket, hash, booking code or address."""
    return 3 <= len(word) <= 80 and _ID.fullmatch(word) is not None


@WordByWord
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
