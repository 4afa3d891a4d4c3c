"""Find rare things in much text, by trying a pattern only where its cue stands.

A text is also searched as its reader will see it: without colour codes, and with its escapes spelled out.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from compactdiff.context.text import lowered

Span = tuple[int, int]
Locate = Callable[[re.Match[str]], Span | None]

# Text may lie in a JSON string, or in one within another, so these hold however often it was escaped.
START = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt]))"
"""The start of a word. Unlike `\\b`, it holds after a Chinese character."""
GAP = r"(?:[ \t\xa0\u3000]|\\++t){0,48}+"
LINE_BREAK = r"(?:\r?\n|(?:\\++r)?\\++n)"
QUOTE = r"""(?:\\*+["'`])"""
OPENING_QUOTE = r"""(?:\\*+["'](?![\s,:;)\]}+]))?"""
"""A quote before a value, if there is one; but not the quote that ends a JSON string."""

_RARE = "_kxzwyg-:@bfhulpc"
"""Few characters, rare in code and prose, of which nearly every cue holds one."""
_SHORT = _LOOKED_AT_AGAIN = 200

_INVISIBLE = "\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_ENTITIES = {"quot": '"', "apos": "'", "amp": "&", "lt": "<", "gt": ">", "nbsp": " "}
_TERMINAL_CODE = r"(?:\[[\d;:?]{0,40}+(?:[mK]|(?P<moves>[A-Za-z]))|\(B)"
_WIDE = r"u(?:[1-9a-cefA-CEF][\da-fA-F]|[dD][0-7])[\da-fA-F]{2}"
"""JSON spells out every Chinese character so. A run of them is taken in one step."""
# By their first character, as one fixed character is found many times faster than any of several.
_ESCAPES = {
    "\x1b": _TERMINAL_CODE,
    "\\": rf"(?<!\\\\)(?P<depth>\\*+)(?:(?:u001[bB]|x1[bB]|033|e){_TERMINAL_CODE}"
    rf"|(?P<run>{_WIDE}(?:\\(?P=depth){_WIDE})++)"
    r"|(?P<hex>u[\da-fA-F]{4}|x[2-7][\da-fA-F])|(?P<itself>/))",
    "%": r"(?P<hex>[2-7][\da-fA-F])",
    "&": rf"(?:(?P<entity>{'|'.join(_ENTITIES)})|\#(?P<decimal>\d{{2,5}})|\#(?P<hex>x[\da-fA-F]{{2,4}}));",
    **dict.fromkeys(_INVISIBLE, ""),
}
_FIRST_CHARACTERS = frozenset(_ESCAPES)
_MOST_LAYERS = 3


def _value(match: re.Match[str]) -> Span | None:
    return match.span(match.lastindex or 0)


class Shape:
    """A pattern that begins with one of its cues, which are written in lower case.

    `locate` gives the part of a match to hide, if any: by default its last group, or else all of it.
    """

    def __init__(self, cues: str, pattern: str, locate: Locate = _value) -> None:
        self.cues = cues.split()
        self._source = pattern
        self._locate = locate

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._source, re.ASCII)

    def read(self, match: re.Match[str]) -> tuple[list[Span], int]:
        """What to hide, and where to go on."""
        span = self._locate(match)
        # A value that is no secret may hold the label of one. Going back only so far keeps the time linear.
        return ([span], match.end()) if span else ([], match.end() - _LOOKED_AT_AGAIN)


class Scanner:
    """Many shapes at once. Cues that share a rare character are found in one pass, which stops only there."""

    def __init__(self, *shapes: Shape) -> None:
        self._shapes: dict[str, list[Shape]] = {}
        for shape in shapes:
            for cue in shape.cues:
                self._shapes.setdefault(cue, []).append(shape)

    @cached_property
    def _passes(self) -> list[tuple[str, re.Pattern[str], list[tuple[str, int]]]]:
        groups: dict[str, list[str]] = {}
        for cue in self._shapes:
            groups.setdefault(min(cue, key=(_RARE + cue).index), []).append(cue)
        passes = []
        for rare, cues in groups.items():
            ends = (f"{re.escape(cue.partition(rare)[2])}(?<={re.escape(cue)})" for cue in cues)
            pattern = re.compile(f"{re.escape(rare)}(?={'|'.join(ends)})")
            passes.append((rare, pattern, [(cue, cue.index(rare)) for cue in cues]))
        return passes

    @cached_property
    def _any_cue(self) -> re.Pattern[str]:
        return re.compile("|".join(pattern.pattern for _, pattern, _ in self._passes))

    def spans(self, text: str) -> Iterator[Span]:
        lower = lowered(text)
        if len(text) < _SHORT and not self._any_cue.search(lower):  # There, one pass is quicker than many.
            return
        found = [
            (start, cue)
            for rare, pattern, cues in self._passes
            if rare in lower
            for stop in pattern.finditer(lower)
            for cue, offset in cues
            if lower.startswith(cue, start := stop.start() - offset)
        ]
        done: dict[Shape, int] = {}
        for start, cue in sorted(found):
            for shape in self._shapes[cue]:
                if start >= done.get(shape, 0) and (match := shape.pattern.match(text, start)):
                    spans, done[shape] = shape.read(match)
                    yield from spans


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


class _Piece(NamedTuple):
    shown: str
    start: int
    end: int
    width: int = 1
    """How many characters are written for each that is shown; 0 if they are all one escape."""


def find_as_shown(find: Callable[[str], Iterable[Span]], text: str, layers: int = _MOST_LAYERS) -> list[Span]:
    """Where `find` finds anything, in the text as written or as shown. No span splits an escape.

    Both are searched, as decoding also hides things: "%20" in a password becomes the space that ends it.
    """
    spans = list(find(text))
    if layers and (pieces := _pieces(text)):
        found = find_as_shown(find, "".join(piece.shown for piece in pieces), layers - 1)
        starts = list(accumulate((len(piece.shown) for piece in pieces), initial=0)) if found else []

        def written(place: int) -> Span:
            number = bisect_right(starts, place) - 1
            _, start, end, width = pieces[number]
            at = start + (place - starts[number]) * width
            return (at, at + width) if width else (start, end)

        spans += ((written(start)[0], written(end - 1)[1]) for start, end in found)
    return merged(spans) if spans else spans


def as_shown(text: str) -> str:
    return "".join(piece.shown for piece in _pieces(text)) or text


def _pieces(text: str) -> list[_Piece]:
    """Empty if the text is shown as it is written."""
    if len(text) < _SHORT and _FIRST_CHARACTERS.isdisjoint(text):
        return []
    escapes = [escape for first in _ESCAPES if first in text for escape in _pattern(first).finditer(text)]
    if not escapes:
        return []
    pieces: list[_Piece] = []
    position = 0
    for escape in sorted(escapes, key=re.Match.start):
        start, end = escape.span()
        shown = _decoded(escape)
        width = (end - start) // len(shown) if escape.lastgroup == "run" else 0
        pieces += _Piece(text[position:start], position, start), _Piece(shown, start, end, width)
        position = end
    return [*pieces, _Piece(text[position:], position, len(text))]


@cache
def _pattern(first: str) -> re.Pattern[str]:
    return re.compile(re.escape(first) + _ESCAPES[first], re.ASCII)


def _decoded(escape: re.Match[str]) -> str:
    form = escape.lastgroup
    if form is None or form == "depth":
        return ""
    code = escape[form]
    if form == "run":
        return bytes.fromhex(code.replace("\\", "").replace("u", "")).decode("utf-16-be")
    if form in ("hex", "decimal"):
        character = chr(int(code.lstrip("ux"), 16 if form == "hex" else 10))
    else:
        character = _ENTITIES.get(code, "/" if form == "itself" else " ")
    # These two stay escaped, so as not to pass for the end of the JSON string that they are in.
    return f"\\{character}" if character in '"\\' else character
