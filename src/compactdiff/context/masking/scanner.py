"""Find rare things in much text, by trying a pattern only where its cue stands."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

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
