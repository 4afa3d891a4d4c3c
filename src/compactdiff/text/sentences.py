"""Cut English and Chinese text into sentences, and a run-on sentence into clauses that can stand alone."""

import re
from collections.abc import Iterator

from compactdiff.context.text import HAN, by_script, deferred, has_chinese
from compactdiff.text.cues import DONT

LIST_ITEM = deferred(r"(\s*)(?:[-*+•]\s|\(?\d{1,3}(?:[)、）]|\.(?!\d)))")
"""The start of a line in a list. Its group is the indentation."""
_LINE = deferred(r"[^\n]+")
_BULLET = by_script(
    r"\s*(?:(?:[-*+•>]|#{1,6}|\d{1,3}[.)]|\[[ xX]\])\s+|\d{1,3}、|[（(]\d{1,2}[)）]\s*"
    rf"|\d{{1,2}}[.．](?=[{HAN}]))*"
)
_CODE_OR_END = by_script(
    r"[`。！？；.!?]"  # A pattern that opens with a set is searched for several times faster.
    r"(?:(?<=`)[^`]{1,200}`|(?P<end>(?<=[。！？；])[。！？；]*[”」』）]*"
    r"|(?<=[.!?])(?<![.!?].)[.!?]{0,8}[\"')*]{0,3}(?=\s)"
    rf"|(?<=[{HAN}][!?])[!?]{{0,8}}(?=[{HAN}])))"
)
_ABBREVIATION = deferred(r"(?:\b(?:e\.g|i\.e|vs|cf|Mr|Mrs|Ms|Dr|St|approx)|\s[A-Z])\.$")
_BRACKETED_OR_JOINT = deferred(
    r'`[^`]{1,200}`|"[^"]{1,200}"|“[^”]{1,200}”|\([^()]{1,200}\)|（[^（）]{1,200}）'
    # A comma inside a list of things, or before a relative clause, joins no clauses.
    r"|(?P<joint>[,;] +(?!(?:or|which|including|such as) |\w+(?: \w+)?, )"
    r"|，\s*|,(?=[^\x00-\x7f])| [-–—] +|(?<=[^\x00-\x7f]) (?=[^\x00-\x7f])"
    rf"| (?:and|but) (?=(?:{DONT}|never|always|please|make sure|keep)\b))"
)
# A condition or a time belongs to the clause that follows it.
_DEPENDENT = deferred(
    r"(?:(?:and|but|so|also) )?(?:if|when(?:ever)?|unless|until|once|before|after|while|for|instead|rather"
    r"|every time|from now|going forward|in)\b"
    r"|.{0,3}(?:如果|要是|假如|除非|只要|只有|无论|不管|每次|凡是|遇到|一旦)|.{0,40}(?:的话|时候?|[之以]?[前后])$",
    re.IGNORECASE,
)
# An exception or a contrast belongs to the clause before it.
_QUALIFIER = deferred(r"(?:except|unless|not|instead|rather|without|otherwise)\b|除非|除了|否则|不然|而?不是")
_CHINESE_DENSITY = 3
"""About how many English characters it takes to say what one Chinese character does."""
_SHORTEST_CLAUSE = 12


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence, without its bullet. A line break always ends one."""
    bullet, code_or_end = _BULLET(text), _CODE_OR_END(text)
    for line in _LINE.finditer(text):
        start = bullet.match(text, line.start(), line.end()).end()  # type: ignore[union-attr]
        ends = [start]
        for mark in code_or_end.finditer(text, start, line.end()):
            if mark.lastgroup and not _ABBREVIATION.search(text, max(ends[-1], mark.end() - 8), mark.end()):
                ends.append(mark.end())
        for end in (*ends[1:], line.end()):
            if stripped := (piece := text[start:end]).strip():
                first = start + piece.index(stripped[0])
                yield first, first + len(stripped)
            start = end


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def opening_clause(text: str) -> str:
    return re.split("[,，;；]", text, maxsplit=1)[0]


def length(text: str) -> int:
    """How much a text says, in English characters."""
    if not has_chinese(text):
        return len(text)
    return len(text) + (_CHINESE_DENSITY - 1) * sum(not character.isascii() for character in text)


def clause_spans(sentence: str) -> Iterator[tuple[int, int]]:
    """The start and end of each clause, without the punctuation between them."""
    start = 0
    for mark in _BRACKETED_OR_JOINT.finditer(sentence):
        if mark["joint"] and _stands_alone(sentence[start : mark.start()], sentence[mark.end() :][:12]):
            yield start, mark.start()
            start = mark.end()
    yield start, len(sentence)


def _stands_alone(clause: str, following: str) -> bool:
    if min(length(clause), length(following)) < _SHORTEST_CLAUSE or _QUALIFIER.match(following):
        return False
    # A second comma ends the main clause that the condition was waiting for.
    return not _DEPENDENT.match(clause) or "," in clause or "，" in clause
