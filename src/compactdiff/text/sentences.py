"""Cut English and Chinese text into sentences."""

import re
from collections.abc import Iterator

from compactdiff.context.text import HAN

_LINE = re.compile(r"[^\n]+")
_BULLET = re.compile(
    r"\s*(?:(?:[-*+•>]|#{1,6}|\d{1,3}[.)]|\[[ xX]\])\s+|\d{1,3}、|[（(]\d{1,2}[)）]\s*"
    rf"|\d{{1,2}}[.．](?=[{HAN}]))*"
)
_CODE_OR_END = re.compile(
    r"`[^`]{1,200}`|(?P<end>[。！？；]+[”」』）]*|(?<![.!?])[.!?]{1,9}[\"')*]{0,3}(?=\s)"
    rf"|(?<=[{HAN}])[!?]{{1,9}}(?=[{HAN}]))"
)
_ABBREVIATION = re.compile(r"(?:\b(?:e\.g|i\.e|vs|cf|Mr|Mrs|Ms|Dr|St|approx)|\s[A-Z])\.$")


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence, without its bullet. A line break always ends one."""
    for line in _LINE.finditer(text):
        start = _BULLET.match(text, line.start(), line.end()).end()  # type: ignore[union-attr]
        for mark in _CODE_OR_END.finditer(text, start, line.end()):
            if mark["end"] and not _ABBREVIATION.search(text, max(start, mark.end() - 8), mark.end()):
                yield from _trimmed(text, start, mark.end())
                start = mark.end()
        yield from _trimmed(text, start, line.end())


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _trimmed(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    piece = text[start:end]
    if stripped := piece.strip():
        start += len(piece) - len(piece.lstrip())
        yield start, start + len(stripped)
