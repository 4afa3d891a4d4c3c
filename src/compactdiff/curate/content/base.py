"""What every filter is asked, and what every reader offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from compactdiff.context.errors import InputError
from compactdiff.context.masking import Masking
from compactdiff.curate.files import File
from compactdiff.text.ranking import rank

HtmlMode = Literal["text", "links", "tree"]

MATCH = 0.75
"""From this share of the best score, a text counts as a match."""
_RANGE = re.compile(r"(\d{1,15})?(?:\s*([-:–])\s*(\d{1,15})?)?", re.ASCII)


@dataclass(frozen=True)
class Request:
    """What a filter is asked."""

    name: str
    budget: int | None = None
    query: str | None = None
    fields: Sequence[str] = ()
    html: HtmlMode = "text"
    outline: bool = False
    safe: bool = False
    warnings: dict[str, str] = field(default_factory=dict)
    """A filter adds to them, as a reader does to its file's."""


def relevance(query: str, texts: Sequence[str]) -> list[float]:
    """How well each of many short texts answers a query, as a share of the best score."""
    scores = {hit.index: hit.score for hit in rank(query, texts)}
    best = max(scores.values(), default=0) or 1
    return [scores.get(index, 0) / best for index in range(len(texts))]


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


@dataclass
class Reader(ABC):
    """It masks by itself, as a part no longer shows the label or heading that marks a secret.

    Beyond a card, it is asked only for what its `options` name.
    """

    file: File
    masking: Masking
    sheet: str | None = None
    options: ClassVar[tuple[str, ...]]
    """The arguments of `peek` that apply, with the unit of its ranges first."""

    def __post_init__(self) -> None:  # noqa: B027
        """Open the file, if its kind needs that."""

    @abstractmethod
    def card(self) -> list[str]:
        """Its structure, the most telling line first."""

    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        """Read only as far as the caller goes."""
        raise NotImplementedError

    def summary(self, budget: int | None) -> str:
        """Drawn from the text: no model is called."""
        raise NotImplementedError

    def region(self, region: str) -> Iterator[Piece]:
        raise NotImplementedError

    def picture(self, pages: str) -> tuple[Any, float]:
        """An image, and its pixels to a unit of a region."""
        raise NotImplementedError

    def past_the_end(self, total: int) -> InputError:
        unit = self.options[0]
        return InputError(f"the {unit} of {self.file.name} end at {total:,}; give {unit} up to that")


def parse_spans(text: str, unit: str) -> list[Span]:
    spans = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip()) if part.strip() else None
        first = int(match[1] or 1) if match else 0
        last = int(match[3] or Span().last) if match and match[2] else first
        if not 1 <= first <= last:
            raise InputError(f"{text!r} is not a range of {unit}; count from 1, as in 3, 3-7, 3- or 1-2,9")
        spans.append(Span(first, last))
    return spans
