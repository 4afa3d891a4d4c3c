"""Text of any size, by line or by character, with the shape of a document or a source file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import ClassVar, NamedTuple, TypeVar

from compactdiff.context.errors import InputError, MissingExtraError
from compactdiff.context.text import lowered
from compactdiff.curate.code.syntax import detect_language, outline
from compactdiff.curate.content.base import Piece, Reader, Request, Span, parse_spans
from compactdiff.curate.cuts import REACH, Uncut, preview
from compactdiff.curate.result import Fitted, counted, first_few

LARGEST_PARSED = 8 * 1024**2
"""Characters. Parsed, a text takes ten to twenty times its size."""

_SEGMENT = 400
_HEADINGS_SHOWN, _DEFINITIONS_SHOWN = 15, 12
_Item = TypeVar("_Item")
_HEADING = re.compile(r"#{1,6} \S")
_SENTENCES = re.compile(r".{30,}?(?:[.!?](?= )|[。！？])")
_LEAD = 200


class Line(NamedTuple):
    number: int
    text: str
    """As the file has it, to search in. What is shown comes from `part`."""
    block: Uncut
    start: int
    """In the block."""
    offset: int
    """In the file."""

    def part(self, start: int, end: int) -> str:
        return self.block.part(self.start + start, self.start + min(end, len(self.text)))


class TextReader(Reader):
    options: ClassVar[tuple[str, ...]] = ("lines", "region", "keyword", "summary")

    @cached_property
    def whole(self) -> str | None:
        """None if it is too large to hold."""
        return self.file.text(LARGEST_PARSED)

    def card(self) -> list[str]:
        lines = characters = 0
        block = Uncut("\n")
        for _, block in self._blocks():
            lines += block.text.count("\n")
            characters += len(block.text)
            self.note(block, lines)
        lines += not block.text.endswith("\n")
        return [f"{counted(lines, 'line')}, {counted(characters, 'character')}", *self.structure()]

    def note(self, block: Uncut, lines: int) -> None:
        """Called with each block as a card is made, and the number of lines up to its end."""

    def structure(self) -> list[str]:
        lines = Uncut(self.whole or self.file.opening, self.masking).part().split("\n")
        found = list(_headings(lines))
        if len(found) < 2:
            filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
            return [f"{number}: {preview(line)}" for number, line in islice(filled, 3)]
        # The highest levels, which still span the whole document.
        shown = sorted(sorted(found, key=lambda heading: heading[1].index(" "))[:_HEADINGS_SHOWN])
        more = [f"and {counted(len(found) - len(shown), 'more heading')}"] * (len(found) > len(shown))
        return [*(f"{number}: {preview(line, 80)}" for number, line in shown), *more]

    def summary(self, budget: int | None) -> str:
        if self.whole is None:
            raise InputError(f"{self.file.name} is too large to summarise; give lines or a keyword")
        return _section_leads(Uncut(self.whole, self.masking).part(), budget and max(budget // 50, 1))

    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        wanted = lowered(keyword or "")
        for line in self.lines(span, wanted):
            yield from _excerpts(line, wanted) if wanted else _segments(line)

    def region(self, region: str) -> Iterator[Piece]:
        """A range of characters, for text whose lines are too long to go by."""
        (first, last), *others = parse_spans(region, "characters")
        if others:
            raise InputError("a region of text is one range of characters; give one, as in region=1-500")
        total = 0
        for offset, block in self._blocks():
            total = offset + len(block.text)
            for start, text in block.parts(max(first - 1 - offset, 0), min(last, total) - offset, _SEGMENT):
                rest = f"region={offset + start + 1}-{last if last < Span().last else ''}"
                yield Piece(text, rest, joined=True)
            if total >= last:
                return
        if first > total:
            raise InputError(f"{self.file.name} has {counted(total, 'character')}; give a region within them")

    def lines(self, span: Span, wanted: str = "") -> Iterator[Line]:
        """The lines in the span that hold `wanted`. A block without it is never split."""
        number, block = 1, Uncut("\n")
        for offset, block in self._blocks():
            count = block.text.count("\n")
            if number + count >= span.first and (not wanted or wanted in lowered(block.text)):
                start = 0
                for place, text in enumerate(block.text.removesuffix("\n").split("\n"), number):
                    if span.first <= place <= span.last and (not wanted or wanted in lowered(text)):
                        yield Line(place, text, block, start, offset + start)
                    start += len(text) + 1
            number += count
            if number > span.last:
                return
        total = number - block.text.endswith("\n")
        if span.first > max(total, 1):
            raise self.past_the_end(total)

    def _blocks(self) -> Iterator[tuple[int, Uncut]]:
        """Each with the number of characters before it. Only one that a part is taken from is searched."""
        offset, before = 0, ""
        for text, following in pairwise(chain(self.file.blocks(), [""])):
            yield offset, Uncut(text, self.masking, before, following[:REACH])
            offset, before = offset + len(text), (before + text[-REACH:])[-REACH:]


def _segments(line: Line) -> Iterator[Piece]:
    """A long line in parts, so that a budget can end inside it."""
    parts = line.block.parts(line.start, line.start + len(line.text), _SEGMENT)
    _, opening = next(parts, (0, ""))
    yield Piece(f"{line.number}\t{opening}", f"lines={line.number}-")
    for start, text in parts:
        yield Piece(text, f"region={line.offset + start - line.start + 1}-", joined=True)


def _excerpts(line: Line, wanted: str) -> Iterator[Piece]:
    if len(line.text) <= _SEGMENT:
        yield from _segments(line)
        return
    lower, end = lowered(line.text), 0
    while (at := lower.find(wanted, end)) >= 0:
        start, end = max(at - _SEGMENT // 2, 0), at + len(wanted) + _SEGMENT // 2
        place = line.offset + start + 1
        yield Piece(f"{line.number}\t[from character {place}] {line.part(start, end)}", f"region={place}-")
        end -= len(wanted)


def _headings(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Markdown headings with their line numbers."""
    in_code = False
    for number, line in enumerate(lines, 1):
        in_code ^= line.startswith("```")
        if not in_code and _HEADING.match(line):
            yield number, line.strip()


def lead(text: str) -> str:
    """The first sentence that says something."""
    start = preview(text, _LEAD)
    sentence = _SENTENCES.match(start)
    return sentence[0] if sentence else start


def _section_leads(text: str, most: int | None) -> str:
    """How each section begins, or each paragraph if there are no headings."""
    lines = text.split("\n")
    starts = [number for number, _ in _headings(lines)]
    if len(starts) < 2:
        apart = "\n\n" in text
        follows_text = [False, *(apart and bool(line.strip()) for line in lines)]
        starts = [n for n, line in enumerate(lines, 1) if line.strip() and not follows_text[n - 1]]
    sections = list(pairwise([*starts, len(lines) + 1]))
    leads = []
    for start, end in evenly(sections, most or len(starts)):
        first, *rest = lines[start - 1 : min(end - 1, start + 10)]
        if _HEADING.match(first):
            said = f"{preview(first, 100)} | {lead(' '.join(rest))}"
        else:
            said = lead(" ".join([first, *rest]))
        leads.append(f"{start}: {said.removesuffix(' | ')}")
    return "\n".join(leads)


def evenly(items: Sequence[_Item], most: int) -> list[_Item]:
    """At most `most`, from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[place * (len(items) - 1) // max(most - 1, 1)] for place in range(most)]


class CodeReader(TextReader):
    """A source file, whose structure is its outline."""

    @cached_property
    def _outline(self) -> str:
        with suppress(MissingExtraError):  # Its first lines make a card too.
            return _outline_of(self.whole or "", self.file.name)
        return ""

    def structure(self) -> list[str]:
        top = [preview(line, 100) for line in self._outline.splitlines() if not line.startswith(" ")]
        return first_few(top, _DEFINITIONS_SHOWN, "definition") or super().structure()

    def summary(self, budget: int | None) -> str:
        return self._outline or super().summary(budget)


def filter_code(text: str, request: Request) -> Fitted:
    signatures = _outline_of(text, request.name) if request.outline else ""
    return Fitted(signatures, ("everything but the signatures",)) if signatures else Fitted(text)


def _outline_of(text: str, name: str) -> str:
    """Empty if the language has no grammar, or the text defines nothing."""
    language = detect_language(name, text)
    return outline(text, language) if language else ""
