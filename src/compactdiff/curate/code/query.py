"""Read a question or a symbol as the terms to look for."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from compactdiff.context.errors import InputError
from compactdiff.context.text import has_chinese
from compactdiff.curate.code.index import Index
from compactdiff.curate.code.terms import WORD, parts, whole_term
from compactdiff.text.inflection import root, stem

Variants = dict[str, float]
"""The terms that can stand for one word of a query, each with how well it does."""

_FUNCTION_WORDS = frozenset(
    """a about an and are as at be been between by can do does during each for from how i if in into is it its
    of on or our s should that the their them then there these they this through to via was we what when where
    which while who why will with work works you across using used implemented defined""".split()  # noqa: SIM905
)
_CHINESE_FUNCTION_WORDS = re.compile("怎么样?|怎样|如何|为什么|什么|在?哪里|哪[个些儿]|[的了吗呢是]")
_SYMBOL = re.compile(r"\w+(?:(?:\.|::|#)\w+)*", re.ASCII)
_LOOKS_LIKE_CODE = re.compile(r"\w[A-Z_]|_\w|[.:#]")
_MOST_WORDS = 48
_SHORTEST_ROOT, _SHORTEST_CLIPPING = 4, 3
_KINDRED, _CLIPPED = 0.7, 0.5
_PERHAPS = 0.25


class Symbol(NamedTuple):
    """A name whose definition is wanted: `Session.send` is `send`, with the qualifier `Session`."""

    name: str
    qualifier: str
    certainty: float


class Query(NamedTuple):
    words: dict[str, Variants]
    compounds: dict[str, Variants]
    """Neighbouring words as one, as an identifier would have them."""
    symbols: list[Symbol]


def check_query(text: str) -> None:
    if not parts(text):
        raise InputError("the query has no words; give a question or the name of a symbol")


def read_query(text: str, index: Index) -> Query:
    every = (parts(_CHINESE_FUNCTION_WORDS.sub(" ", text)) or parts(text))[:_MOST_WORDS]
    telling = [word for word in every if word not in _FUNCTION_WORDS] or every
    identifiers = [word for word in WORD.findall(text) if len(parts(word)) > 1][:_MOST_WORDS]
    joined = [first + second for first, second in pairwise(every)] + identifiers
    words = {stem(word): _variants(word, index) for word in telling}
    compounds = {term: {term: 1.0} for term in map(whole_term, joined) if term.isascii()}
    return Query(words, compounds, list(_symbols(text)))


def _variants(word: str, index: Index) -> Variants:
    """A word, its kin ("validator" for "validation") and its clippings ("config" for "configuration")."""
    term = stem(word)
    if has_chinese(word):  # A single character is known only as the start of a pair.
        return dict.fromkeys(index.terms_starting(word), 1.0)
    clippings = (word[:end] for end in range(_SHORTEST_CLIPPING, len(word) - 1))
    variants = {part: _CLIPPED if len(part) > _SHORTEST_CLIPPING else _CLIPPED / 2 for part in clippings}
    family = _family(term)
    if len(family) >= _SHORTEST_ROOT:
        variants |= {other: _KINDRED for other in index.terms_starting(family) if _family(other) == family}
    return variants | {term: 1.0}


def _family(term: str) -> str:
    """What is left when no derivational ending remains: "format" and "formatter" come to the same."""
    while True:
        shorter = re.sub(r"(?<=...)(.)\1$|(?<=....)e$", r"\1", root(term))
        if shorter == term:
            return term
        term = shorter


def _symbols(text: str) -> Iterator[Symbol]:
    found = [match for match in _SYMBOL.finditer(text) if match[0].lower() not in _FUNCTION_WORDS]
    found = found or list(_SYMBOL.finditer(text))
    for match in found[:_MOST_WORDS]:
        *qualifiers, name = re.split(r"\W+", match[0])
        is_code = _LOOKS_LIKE_CODE.search(match[0]) or text[match.end() :].startswith(("`", "("))
        is_alone = len(found) == 1
        # A sentence opens with a capital anyway, and a lone plain word may be a topic.
        is_name = is_code or (name[0].isupper() and (is_alone or match.start() > 0))
        if is_name or is_alone:
            certainty = 1.0 if is_name and is_alone else _PERHAPS
            yield Symbol(name, qualifiers[-1] if qualifiers else "", certainty)
