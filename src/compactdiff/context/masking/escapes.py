"""Search a text as its reader will see it: without colour codes, and with its escapes spelled out."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from compactdiff.context.masking.scanner import Span, merged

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
_MOST_LAYERS = 3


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
