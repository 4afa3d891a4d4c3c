"""What every reader offers, and the ranges that it is asked for."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from compactdiff.context.errors import InputError
from compactdiff.context.masking import Masking
from compactdiff.curate.files import File

_RANGE = re.compile(r"(\d{1,15})?(?:\s*([-:–])\s*(\d{1,15})?)?", re.ASCII)


class Span(NamedTuple):
    """From 1, with both ends included."""

    first: int = 1
    last: int = 2**62


class Piece(NamedTuple):
    text: str
    resume: str
    """The argument that loads from this piece on, such as "pages=7-"."""
    joined: bool = False
    """Whether it goes on from the piece before, with no line break."""
    heading: str = ""
    """What it needs in order to be understood, shown once for all the pieces that share it."""


class Reader(ABC):
    options: tuple[str, ...]
    """The arguments of `peek` that apply, with the unit of its ranges first."""

    def __init__(self, file: File, masking: Masking) -> None:
        """A reader masks by itself, as a part no longer shows the label or heading that marks a secret."""
        self.file = file
        self.masking = masking
        self.masks = masking != "none"

    @abstractmethod
    def card(self) -> list[str]:
        """Its structure, the most telling line first."""

    @abstractmethod
    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        """Read only as far as the caller goes."""

    @abstractmethod
    def summary(self, budget: int | None) -> str:
        """Drawn from the text: no model is called."""

    def region(self, region: str) -> Iterator[Piece]:
        raise InputError(f"{self.file.name} has no regions; give {self.options[0]}")

    def past_the_end(self, total: int) -> InputError:
        unit = self.options[0]
        return InputError(f"the {unit} of {self.file.name} end at {total:,}; give {unit} up to that")


def parse_spans(text: str | int, unit: str) -> list[Span]:
    spans = []
    for part in str(text).split(","):
        match = _RANGE.fullmatch(part.strip())
        if match and part.strip():
            first = int(match[1] or 1)
            spans.append(Span(first, int(match[3] or Span().last) if match[2] else first))
        if not (match and part.strip() and 1 <= spans[-1].first <= spans[-1].last):
            raise InputError(f"{text!r} is not a range of {unit}; count from 1, as in 3, 3-7, 3- or 1-2,9")
    return spans


def keyword_pattern(keyword: str) -> re.Pattern[str]:
    """In any case, and across the line breaks that a PDF puts anywhere, even inside a Chinese word."""
    words = (("" if word.isascii() else r"\s?").join(map(re.escape, word)) for word in keyword.split())
    return re.compile(r"\s+".join(words), re.IGNORECASE)
