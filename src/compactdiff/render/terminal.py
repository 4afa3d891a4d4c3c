"""Lay out text for a terminal: harmless, wrapped by display width, and coloured only when wanted."""

import os
import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TextIO

from compactdiff.context.text import HAN, by_script, one_line

Style = Literal["plain", "strong", "faint", "bad", "doubt", "good", "accent"]
Span = tuple[Style, str]

_CODES = {"strong": "1", "faint": "2", "bad": "1;31", "doubt": "33", "good": "32", "accent": "1;36"}
_WIDEST, _USUAL, _NARROWEST = 120, 100, 40
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
"""Control characters, and the marks that reorder text so that it reads as something else."""
_BREAKABLE = by_script(rf"[“（]?[{HAN}][，。、；：！？”）]* *|[^ {HAN}]+ *| +")


def harmless(text: str) -> str:
    """Spell out control characters, so that a log cannot move the cursor or retitle the window."""
    return UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def display_width(text: str) -> int:
    """Columns, by Unicode's own tables: wcwidth takes longer to import than a log takes to read."""
    return len(text) if text.isascii() else sum(map(_columns, text))


def clip(text: str, width: int) -> str:
    """One harmless line of at most `width` columns."""
    line = harmless(one_line(text[: width * 8]))
    return line if display_width(line) <= width else _prefix(line, width - 1).rstrip() + "…"


def clip_start(text: str, width: int) -> str:
    """Like `clip`, but keeps the end: the part of a path that tells most."""
    line = harmless(one_line(text))
    return line if display_width(line) <= width else "…" + _prefix(line[::-1], width - 1)[::-1]


def pad(text: str, width: int) -> str:
    return text + " " * (width - display_width(text))


class Screen(NamedTuple):
    """Where text is going."""

    width: int = _USUAL
    colour: bool = False

    @classmethod
    def of(cls, stream: TextIO) -> "Screen":
        is_terminal = stream.isatty()
        colour = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        columns = shutil.get_terminal_size().columns if is_terminal or "COLUMNS" in os.environ else _USUAL
        return cls(max(_NARROWEST, min(columns, _WIDEST)), colour)

    def paint(self, style: Style, text: str) -> str:
        text = harmless(text)
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.colour and style in _CODES and text else text

    def paragraph(self, spans: Sequence[Span], label: Span = ("plain", ""), indent: int = 0) -> str:
        """Wrap spans in a column that starts at `indent`, with `label` in the margin of its first line."""
        margin = self.paint(*label) + " " * (indent - display_width(label[1]))
        rows = ("".join(self.paint(*span) for span in row) for row in _wrap(spans, self.width - indent))
        return (margin + f"\n{' ' * indent}".join(rows)).rstrip()


class Sheet:
    """Gathers the lines of a view. `column` is where the text of a row starts, after its label."""

    def __init__(self, screen: Screen, column: int = 0) -> None:
        self.screen, self.column, self.lines = screen, column, list[str]()

    def line(self, *spans: Span) -> None:
        """As it is, however long. With no spans, an empty line."""
        self.lines.append("".join(self.screen.paint(*span) for span in spans))

    def say(self, *spans: Span, indent: int = 0) -> None:
        self.lines.append(self.screen.paragraph(spans, indent=indent))

    def heading(self, title: str, about: str, style: Style = "strong") -> None:
        self.say((style, title), ("faint", f"  {about}"))

    def row(self, label: str, *spans: Span, style: Style = "strong", margin: str = "  ") -> None:
        self.lines.append(self.screen.paragraph(spans, (style, label and margin + label), self.column))

    def __str__(self) -> str:
        return "\n".join(self.lines) + "\n"


def _wrap(spans: Sequence[Span], width: int) -> Iterator[list[Span]]:
    row: list[Span] = []
    used = 0
    for style, text in spans:
        for word in _words(harmless(re.sub(r"[\n\t]", " ", text)), width):
            if row and used + display_width(word.rstrip()) > width:
                yield [*row[:-1], (row[-1][0], row[-1][1].rstrip())]
                row, used, word = [], 0, word.lstrip()
            if row and row[-1][0] == style:
                row[-1] = style, row[-1][1] + word
            else:
                row.append((style, word))
            used += display_width(word)
    yield row


def _words(text: str, width: int) -> Iterator[str]:
    for word in _BREAKABLE(text).findall(text):
        start, end = 0, len(word.rstrip())
        while display_width(word[start : min(start + width + 1, end)]) > width:
            piece = _prefix(word[start : start + width * 2], width) or word[start]
            yield piece
            start += len(piece)
        yield word[start:]


def _prefix(text: str, width: int) -> str:
    text = text[: width * 2]
    used = 0
    for index, character in enumerate(text):
        used += display_width(character)
        if used > width:
            return text[:index]
    return text


def _columns(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
